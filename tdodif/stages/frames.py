"""Find everything that is cheap to find wrong, and if nothing is, write the frame manifest."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from tdodif.config.datasets import Dataset
from tdodif.config.settings import Flow, Model
from tdodif.data.checks import file_problems, leaks
from tdodif.data.classes import Classes
from tdodif.data.images import read_image
from tdodif.data.manifest import Frame, write_manifest
from tdodif.errors import UserError
from tdodif.files import atomic
from tdodif.layouts import list_frames
from tdodif.parallel import Workers


def frames(
    out: Path,
    *,
    workers: Workers,
    datasets: dict[str, Dataset],
    with_depth: list[str],
    shard_size: int,
    classes: Classes,
    model: Model | None,
    flow: Flow | None,
    allow_test_in_target: bool,
    fingerprint: str,
) -> None:
    listings = [
        list_frames(data, key, shard_size, key in with_depth) for key, data in datasets.items()
    ]
    listed = [frame for listing in listings for frame in listing.frames]
    problems = [problem for listing in listings for problem in listing.problems] or [
        *data_problems(listed, classes, allow_test_in_target, workers),
        *weight_problems(model, flow, classes),
    ]
    if problems:
        raise UserError(*problems)
    if mask := datasets["target"].bonnet_mask:
        read_image(mask)
    write_manifest(out, listed)
    with atomic(fingerprint_file(out)) as partial:
        partial.write_text(fingerprint)


def fingerprint_file(manifest: Path) -> Path:
    """Says which inputs the manifest lists, and so which have passed their checks."""
    return manifest.parent / "logs" / "frames.fingerprint"


def data_problems(
    listed: Sequence[Frame], classes: Classes, allow_test_in_target: bool, workers: Workers
) -> Iterator[str]:
    yield from file_problems([frame for frame in listed if not frame.origin], classes, workers)
    yield from leaks(listed, ["source"] if allow_test_in_target else ["source", "target"])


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
