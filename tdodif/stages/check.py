"""Find everything that is cheap to find wrong, before any long job starts."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from tdodif.config.datasets import Dataset
from tdodif.config.settings import Flow, Model
from tdodif.data.checks import file_problems, leaks
from tdodif.data.classes import Classes
from tdodif.data.images import read_image
from tdodif.data.layouts import list_frames
from tdodif.data.manifest import Frame
from tdodif.errors import UserError
from tdodif.files import write_table
from tdodif.parallel import Workers


def check(
    out: Path,
    *,
    workers: Workers,
    datasets: dict[str, Dataset],
    with_depth: list[str],
    classes: Classes,
    model: Model | None,
    flow: Flow | None,
    allow_test_in_target: bool,
    fingerprint: str = "",
) -> None:
    listed = {key: list_frames(data, key, 1, key in with_depth) for key, data in datasets.items()}
    frames = [frame for listing in listed.values() for frame in listing.frames]
    problems = [
        *data_problems(frames, classes, allow_test_in_target, workers),
        *weight_problems(model, flow, classes),
    ]
    if problems:
        raise UserError(*problems)
    if mask := datasets["target"].bonnet_mask:
        read_image(mask)
    write_table(out, ["dataset", "frames"], ((key, len(v.frames)) for key, v in listed.items()))


def data_problems(
    frames: Sequence[Frame], classes: Classes, allow_test_in_target: bool, workers: Workers
) -> Iterator[str]:
    yield from file_problems(frames, classes, workers)
    yield from leaks(frames, ["source"] if allow_test_in_target else ["source", "target"])


def weight_problems(model: Model | None, flow: Flow | None, classes: Classes) -> Iterator[str]:
    """Load whatever weights the user gave. With none, torch is not imported."""
    try:
        if model:
            from tdodif.models.model_file import initial_model

            initial_model(model, classes)
    except UserError as error:
        yield from error.problems
    try:
        if flow:
            from tdodif.stages.flow import network_estimator

            network_estimator(flow.method, flow.weights)
    except UserError as error:
        yield from error.problems
