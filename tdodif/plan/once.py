"""The jobs that run once for all rounds, each with the settings and inputs that decide it."""

from pathlib import Path

from tdodif.config.settings import Model
from tdodif.files import digest, stamp
from tdodif.layouts import DEPTH_ENCODINGS
from tdodif.plan.inventory import FILE_COLUMNS, Part
from tdodif.plan.run import Arguments, Need, Run, to_json, writes

_FOR_DEPTH = ("image", "depth", "right", "camera")
_DEPTH_KEYS = {
    "files": {"encoding", "field_of_view", "baseline"},
    "stereo": {"field_of_view", "baseline"},
    "model": {"model"},
    "monocular": {"encoder", "pretrained", "steps", "size", "lr", "field_of_view"},
}


def select(run: Run, part: Part, *columns: str) -> Need:
    """Frames for a stage, which reruns when these `columns` of them, or their files, change."""
    manifest = run.path(frames)
    fingerprint = run.data.fingerprint(part, *columns)
    selection = {"manifest": manifest, **part._asdict(), "fingerprint": fingerprint}
    return Need(selection, [manifest, *run.data.origins(part)])


def weights_stamp(model: Model) -> str:
    folder = Path(model.name).glob("*") if model.family == "huggingface" else ()
    return digest([stamp(model.checkpoint), *map(stamp, sorted(folder))])


def uses_flow(run: Run) -> bool:
    config = run.config
    return "temporal" in config.pseudo_labels.diffusion or config.train.temporal_weight > 0


def given_weights(run: Run) -> Arguments:
    """The settings that name weights or code of the user's, which must be tried early."""
    model, flow = run.config.model, run.config.flow
    network = uses_flow(run) and flow.method != "dis"
    return {
        "model": model if model.is_trained or model.family == "module" else None,
        "flow": flow.model_dump(include={"method", "weights"}) if network else None,
    }


@writes("frames.csv")
def frames(run: Run) -> Arguments:
    config, parts = run.config, [Part(key) for key in run.config.datasets]
    arguments = {
        "datasets": config.datasets,
        "with_depth": [key for key in config.datasets if config.needs_depth(key)],
        "shard_size": config.compute.shard_size,
        "classes": config.class_set,
        "allow_test_in_target": config.allow_test_in_target,
        **given_weights(run),
    }
    columns = (*FILE_COLUMNS, "encoding", "sequence", "split", "near")
    files = [
        [run.data.fingerprint(part, *columns) for part in parts],
        [frame.image for part in parts for frame in run.data.frames(part)],
        [weights_stamp(config.model), stamp(config.flow.weights), stamp(config.target.bonnet_mask)],
    ]
    return {**arguments, "fingerprint": digest([to_json(arguments), files])}


@writes("rendered/{origin}")
def render(run: Run, origin: str) -> Arguments:
    listings = (listing for each in run.runs for listing in each.data.listings.values())
    return next(listing.origins[origin] for listing in listings if origin in listing.origins)


@writes("superpixels/*.h5")
def superpixels(run: Run, shard: str | None = None) -> Arguments:
    target = select(run, Part("target", shard), "image", "shard")
    return {"target": target, "count": run.config.superpixels.count}


@writes("flow/*.h5")
def flow(run: Run, shard: str | None = None) -> Arguments:
    settings = run.config.flow
    arguments = {
        "target": select(run, Part("target", shard), "image", "shard", "near"),
        "method": settings.method,
        "max_side": settings.max_side,
    }
    weights = {"weights": settings.weights, "fingerprint": stamp(settings.weights)}
    return arguments if settings.method == "dis" else arguments | weights


def _depth_settings(run: Run, key: str) -> Arguments:
    dataset = run.config.datasets[key]
    settings = dataset.depth.model_dump(include={"method"} | _DEPTH_KEYS[dataset.depth.method])
    if "encoding" in settings:
        settings["encoding"] = dataset.depth.encoding or DEPTH_ENCODINGS.get(dataset.layout)
    return settings


@writes("depth/{key}.safetensors")
def depth_model(run: Run, key: str) -> Arguments:
    return {
        "frames": select(run, Part(key), "image", "camera", "near"),
        "settings": _depth_settings(run, key),
        "threads": run.config.compute.train_threads,
    }


@writes("depth/*.h5")
def depth(run: Run, key: str, shard: str | None = None) -> Arguments:
    settings = _depth_settings(run, key)
    return {
        "frames": select(run, Part(key, shard), *_FOR_DEPTH, "shard"),
        "settings": settings,
        "network": run.need(depth_model, key=key) if settings["method"] == "monocular" else None,
    }


@writes("foggy/*")
def fog(run: Run, key: str, shard: str | None = None) -> Arguments:
    part = Part(key, shard)
    return {
        "source": select(run, part, "image", "camera", "shard"),
        "depth": run.need_shards(depth, part, key=key),
        "densities": sorted(set(filter(None, run.config.fog.densities))),
        "field_of_view": run.config.datasets[key].depth.field_of_view,
    }
