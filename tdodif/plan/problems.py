"""What can be found wrong with a run while Snakemake reads the workflow."""

import re
from collections.abc import Iterator
from dataclasses import replace
from functools import cache
from pathlib import Path

from tdodif.config import conflicts
from tdodif.data.manifest import Frame, Part, is_manifest
from tdodif.disk_cache import CACHE_FOLDER
from tdodif.files import is_file
from tdodif.flow import PDCNET_DOWNLOAD
from tdodif.footage.surveys import Surveys
from tdodif.hub import REVISIONS_FILE
from tdodif.jobs import FramesJob, Job
from tdodif.jobs.run import Run
from tdodif.plan.shelf import KEPT_FOLDER
from tdodif.preflight import data_problems, weight_problems
from tdodif.records import RUN_FILE

_OTHER_OUTPUTS = KEPT_FOLDER, CACHE_FOLDER, "logs", "variants", RUN_FILE, REVISIONS_FILE.name


def problems_of(run: Run, surveys: Surveys) -> list[str]:
    """The instant checks. If one fails, the `frames` rule's too, so that all come together."""
    listed = [problem for listing in run.data.listings.values() for problem in listing.problems]
    absent = list(_absent_weights(run))
    problems = [
        *conflicts(run.config),
        *listed,
        *absent,
        *_overlaps(run),
        *_subset(run),
        *_unlabelled(run),
    ]
    return [*problems, *_slower_problems(run, surveys, with_weights=not absent)] if problems else []


def _absent_weights(run: Run) -> Iterator[str]:
    checkpoint, flow = run.config.model.checkpoint, run.config.flow_network
    if checkpoint and not is_file(checkpoint):
        yield f"model.checkpoint: no file at {Path(checkpoint).resolve()}. Check the path."
    if flow and not is_file(flow.weights or ""):
        missing = f"no file at {Path(flow.weights).resolve()}" if flow.weights else "is not set"
        if flow.method == "pdcnet":
            yield f"flow.weights: {missing}. {PDCNET_DOWNLOAD}"
        elif flow.weights:
            yield f"flow.weights: {missing}. Check the path."


@cache
def _written() -> re.Pattern[str]:
    """The names in a run's folder that the run writes to."""
    tops = {
        path.removeprefix("{run}").split("/")[0] for k in Job.kinds.values() for path in k.paths
    }
    names = map(re.escape, [*tops - {"{model}"}, *_OTHER_OUTPUTS])
    return re.compile("|".join(names).replace(re.escape("{n}"), r"\d+"))


def _overlaps(run: Run) -> Iterator[str]:
    """Inputs that the run would write to."""
    config, here = run.config, Path.cwd().resolve()

    def is_written(path: Path) -> bool:
        inside = path.relative_to(here).parts if path.is_relative_to(here) else ()
        return bool(inside and _written().fullmatch(inside[0]))

    inputs = [
        ("model.checkpoint", config.model.checkpoint),
        ("model.name", config.model.name.partition(":")[0]),
        ("flow.weights", config.flow.weights),
    ]
    for key, data in config.datasets.items():
        folders = data.images, data.labels, data.right, data.depth.folder
        for folder in (Path(name).resolve() for name in folders if name):
            if here.is_relative_to(folder) or is_written(folder):
                yield (
                    f"{key}: the run in {here} would write to the input folder {folder}. "
                    "Give a copy of that folder, or choose another --directory."
                )
        names = [data.manifest, data.bonnet_mask, data.depth.camera, data.depth.model]
        if data.manifest:
            frames = run.data.listings[key].frames
            names += {path.rpartition("/")[0] for f in frames for path in (f.image, f.label)}
        inputs += [(key, name) for name in names]
    harmed = [(key, Path(name)) for key, name in inputs if name and Path(name).exists()]
    harmed = [(key, path) for key, path in harmed if is_written(path.resolve())]
    for key, path in harmed:
        yield (
            f"{key}: {path} is an input, but the run in {here} would replace it. "
            "Give a copy under another name, or choose another --directory."
        )
    manifest = Path(FramesJob.paths[0].format(run=run.folder))
    if not harmed and manifest.exists() and not is_manifest(manifest):
        yield f"{manifest.resolve()} is not tdodif's, and the run would replace it. Rename it."


def _unlabelled(run: Run) -> Iterator[str]:
    config, frames = run.config, run.data.frames(Part("source"))
    labelled = {frame.dataset for frame in frames if frame.label}  # their listings name any gaps
    lacking = [frame for frame in frames if frame.dataset not in labelled]
    if lacking and config.recipe != "recommended":
        need = f"`recipe: {config.recipe}` needs them. Set `labels`"
    elif lacking and not (run.source_has_labels or config.model.is_trained):
        need = "Round 0 is trained on them. Set `labels`, or a trained `model.checkpoint`"
    else:
        return
    key, image = lacking[0].dataset, lacking[0].image
    yield f"{key}: no label file for {len(lacking)} images, such as {image}. {need}."


def _subset(run: Run) -> Iterator[str]:
    frames = run.data.frames(Part("target"))
    known = {frame.split for frame in frames} | {frame.sequence for frame in frames}
    for name in run.config.subset.first_round:
        if frames and name not in known:
            yield f"subset.first_round: the target has no split or sequence `{name}`. Correct it."
    if frames and not run.data.frames(run.target(1)):
        yield "subset.first_round: leaves round 1 no frames. Let some start there."


def _slower_problems(run: Run, surveys: Surveys, with_weights: bool) -> Iterator[str]:
    config = run.config

    def is_whole(frame: Frame) -> bool:
        files = frame.video or frame.image, frame.label, frame.right, frame.camera
        return all(map(is_file, filter(None, files)))

    listings = {
        key: replace(listing, frames=list(filter(is_whole, listing.frames)))
        for key, listing in run.data.listings.items()
    }
    yield from data_problems(
        listings, config.datasets, run.classes, config.allow_test_in_target, surveys
    )
    conflicted = any(problem.startswith("model.") for problem in conflicts(config))
    if with_weights:
        yield from weight_problems(
            None if conflicted else config.given_model, config.flow_network, run.classes
        )
