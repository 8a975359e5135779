"""What can be found wrong with a run while Snakemake reads the workflow."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from tdodif.config import conflicts
from tdodif.files import stamp
from tdodif.flow import PDCNET_DOWNLOAD
from tdodif.plan.inventory import Part
from tdodif.plan.once import given_weights, uses_flow
from tdodif.plan.run import Run

_OUTPUT_FOLDER = re.compile(r"round\d+|rendered|superpixels|flow|depth|foggy|logs|variants")


def problems_of(run: Run) -> list[str]:
    """The instant checks. If one fails, the `frames` rule's too, so that all come together."""
    listed = [problem for listing in run.data.listings.values() for problem in listing.problems]
    absent = list(_absent_weights(run))
    problems = [*conflicts(run.config), *listed, *absent, *_overlaps(run), *_subset(run)]
    return [*problems, *_slower_problems(run, with_weights=not absent)] if problems else []


def _absent_weights(run: Run) -> Iterator[str]:
    checkpoint, flow = run.config.model.checkpoint, run.config.flow
    if checkpoint and not Path(checkpoint).is_file():
        yield f"model.checkpoint: no file at {Path(checkpoint).resolve()}. Check the path."
    if uses_flow(run) and flow.method != "dis" and not stamp(flow.weights):
        missing = f"no file at {Path(flow.weights).resolve()}" if flow.weights else "is not set"
        if flow.method == "pdcnet":
            yield f"flow.weights: {missing}. {PDCNET_DOWNLOAD}"
        elif flow.weights:
            yield f"flow.weights: {missing}. Check the path."


def _overlaps(run: Run) -> Iterator[str]:
    """Input folders that the run would write to."""
    here = Path.cwd().resolve()
    for key, data in run.config.datasets.items():
        for name in filter(None, (data.images, data.labels, data.right, data.depth.folder)):
            folder = Path(name).resolve()
            inside = folder.relative_to(here).parts if folder.is_relative_to(here) else ()
            if here.is_relative_to(folder) or (inside and _OUTPUT_FOLDER.fullmatch(inside[0])):
                yield (
                    f"{key}: the run in {here} would write to the input folder {folder}. "
                    "Choose another --directory."
                )


def _subset(run: Run) -> Iterator[str]:
    frames = run.data.frames(Part("target"))
    known = {frame.split for frame in frames} | {frame.sequence for frame in frames}
    for name in run.config.subset.first_round:
        if frames and name not in known:
            yield f"subset.first_round: the target has no split or sequence `{name}`. Correct it."
    if frames and not run.data.frames(run.target(1)):
        yield "subset.first_round: leaves round 1 no frames. Let some start there."


def _slower_problems(run: Run, with_weights: bool) -> Iterator[str]:
    from tdodif.config.settings import Flow
    from tdodif.parallel import Workers
    from tdodif.stages.frames import data_problems, weight_problems

    config = run.config
    frames = [
        frame
        for listing in run.data.listings.values()
        for frame in listing.frames
        if all(map(stamp, filter(None, (frame.image, frame.label, frame.right, frame.camera))))
    ]
    workers = Workers(min(4, os.cpu_count() or 1))
    yield from data_problems(frames, config.class_set, config.allow_test_in_target, workers)
    if with_weights:
        given = given_weights(run)
        yield from weight_problems(
            given["model"], given["flow"] and Flow(**given["flow"]), config.class_set
        )
