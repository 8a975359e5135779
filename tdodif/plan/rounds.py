"""The jobs of round `n`, each with the settings and inputs that decide it."""

from tdodif.data.bonnet import Bonnet
from tdodif.files import stamp
from tdodif.plan import once
from tdodif.plan.inventory import Part
from tdodif.plan.once import select
from tdodif.plan.run import Arguments, Need, Run, writes

_LABELLED = ("image", "label", "encoding")


def _weights(run: Run, path: Need) -> Arguments:
    settings = run.config.model
    return {"path": path, "allow_import": settings.name if settings.family == "module" else None}


def model(run: Run, n: int) -> Arguments:
    return _weights(run, run.need(train, n=n) if n else run.need(pretrain))


def bonnet(run: Run) -> Bonnet:
    target = run.config.target
    return Bonnet(target.hidden_rows, target.bonnet_mask, stamp(target.bonnet_mask))


def _source(run: Run) -> Arguments | None:
    config = run.config
    if not config.source:
        return None
    foggy = config.sources if any(config.fog.densities) else {}
    return {
        "selection": select(run, Part("source"), *_LABELLED),
        "classes": config.class_set,
        "densities": config.fog.densities,
        "foggy": {key: run.need_shards(once.fog, Part(key), key=key) for key in foggy},
    }


def _how_to_train(run: Run) -> Arguments:
    compute = run.config.compute
    return {
        "source": _source(run),
        "augment": run.config.augment,
        "processes": compute.train_processes,
        "threads": compute.train_threads,
    }


@writes("round0/model.safetensors", version=2)
def pretrain(run: Run) -> Arguments:
    config = run.config
    start = {"model": config.model, "classes": config.class_set}
    if config.model.is_trained:
        return {**start, "fingerprint": once.weights_stamp(config.model)}
    return {**start, **_how_to_train(run), "settings": config.pretrain, "seed": config.seed}


def _rehearsal_steps(run: Run) -> int:
    config, steps = run.config, run.config.rehearse.steps
    return (config.pretrain.steps // 8 if steps is None else steps) if config.source else 0


@writes("round0/rehearsed/model.safetensors")
def rehearse(run: Run) -> Arguments:
    return {
        **_how_to_train(run),
        "model": model(run, 0),
        "target": select(run, run.target(1), "image"),
        "settings": run.config.rehearse.model_copy(update={"steps": _rehearsal_steps(run)}),
        "seed": run.config.seed,
    }


def _rehearsed(run: Run) -> Arguments:
    return _weights(run, run.need(rehearse)) if _rehearsal_steps(run) else model(run, 0)


@writes("round0/renormalised.safetensors")
def renormalise(run: Run) -> Arguments:
    target = select(run, run.target(1), "image")
    return {"model": _rehearsed(run), "target": target, "augment": run.config.augment}


def _start_of(run: Run, n: int) -> Arguments:
    if n > 1:
        return model(run, n - 1)
    renormalised = run.config.pseudo_labels.renormalise
    return _weights(run, run.need(renormalise)) if renormalised else _rehearsed(run)


@writes("round{n}/predictions/*.h5")
def predict(run: Run, n: int, shard: str | None = None) -> Arguments:
    return {
        "model": _start_of(run, n),
        "target": select(run, run.target(n, shard), "image", "shard"),
        "zooms": run.config.pseudo_labels.zooms,
    }


def _predicted(run: Run, n: int, shard: str | None, near: bool = False) -> Arguments:
    part = run.target(n, shard)
    return {
        "target": select(run, part),
        "predictions": run.need_shards(predict, part, near, n=n),
        "bonnet": bonnet(run),
    }


@writes("round{n}/histograms/*.h5")
def histogram(run: Run, n: int, shard: str | None = None) -> Arguments:
    return {**_predicted(run, n, shard), "class_count": len(run.config.class_set)}


@writes("round{n}/thresholds.csv")
def thresholds(run: Run, n: int) -> Arguments:
    return {
        "target": select(run, run.target(n)),
        "histograms": run.need_shards(histogram, run.target(n), n=n),
        "names": run.config.class_set.names,
        "portion": run.config.pseudo_labels.portion,
        "floor": run.config.pseudo_labels.floor,
    }


def _flow(run: Run, part: Part) -> Arguments:
    return {"flow": run.need_shards(once.flow, part), "flow_threshold": run.config.flow.threshold}


def _has_pairs(run: Run) -> bool:
    return bool(run.config.target.sequential)


@writes("round{n}/pseudo_labels/*.h5")
def diffuse(run: Run, n: int, shard: str | None = None) -> Arguments:
    steps, part = run.config.pseudo_labels.diffusion, run.target(n, shard)
    temporal = "temporal" in steps and _has_pairs(run)
    arguments = {
        **_predicted(run, n, shard, near=temporal),
        "thresholds": run.need(thresholds, n=n),
        "steps": steps,
        "floor": run.config.pseudo_labels.floor,
    }
    if "spatial" in steps:
        arguments["superpixels"] = run.need_shards(once.superpixels, part, temporal)
    return arguments | _flow(run, part) if temporal else arguments


@writes("round{n}/model.safetensors", version=2)
def train(run: Run, n: int) -> Arguments:
    config, settings, part = run.config, run.config.train, run.target(n)
    target = {"selection": select(run, part, "image"), "bonnet": bonnet(run)}
    depth = {}
    if settings.steps != 0:
        temporal = settings.temporal_weight and _has_pairs(run)
        if settings.target_weight or temporal:
            target["labels"] = run.need_shards(diffuse, part, n=n)
        if settings.spatial_weight:
            target["superpixels"] = run.need_shards(once.superpixels, part)
        if temporal:
            target |= _flow(run, part)
        if settings.depth_weight:
            keys = (*config.sources, "target")
            depth = {key: run.need_shards(once.depth, Part(key), key=key) for key in keys}
    return {
        **_how_to_train(run),
        "model": _start_of(run, n),
        "target": target,
        "depth": depth,
        "settings": settings,
        "seed": config.seed,
        "n": n,
    }


@writes("round{n}/eval.csv")
def evaluate(run: Run, n: int) -> Arguments:
    test = select(run, Part("test"), *_LABELLED)
    return {"model": model(run, n), "test": test, "classes": run.config.class_set}


def _labelled(run: Run, n: int, *columns: str) -> Arguments:
    return {
        "target": select(run, run.target(n), *columns),
        "labels": run.need_shards(diffuse, run.target(n), n=n),
        "classes": run.config.class_set,
    }


@writes("round{n}/label_quality.csv")
def label_quality(run: Run, n: int) -> Arguments:
    diffusion = run.config.pseudo_labels.diffusion
    return {**_labelled(run, n, "label", "encoding"), "diffusion": diffusion}


@writes("round{n}/labels")
def export_labels(run: Run, n: int) -> Arguments:
    return _labelled(run, n)
