"""The checks that open the user's files, which run before any long job."""

from collections.abc import Iterator, Sequence

from tdodif.config.model import Model
from tdodif.config.settings import Flow
from tdodif.data.checks import file_problems, leaks
from tdodif.data.classes import Classes
from tdodif.data.manifest import Frame
from tdodif.errors import UserError
from tdodif.parallel import Workers


def data_problems(
    listed: Sequence[Frame], classes: Classes, allow_test_in_target: bool, workers: Workers
) -> Iterator[str]:
    yield from file_problems([frame for frame in listed if not frame.origin], classes, workers)
    yield from leaks(listed, ["source"] if allow_test_in_target else ["source", "target"])


def weight_problems(model: Model | None, flow: Flow | None, classes: Classes) -> Iterator[str]:
    """Load whatever weights the user gave. With none, torch is not imported."""
    try:
        if model:
            from tdodif.models.initial import initial_model

            initial_model(model, classes)
    except UserError as error:
        yield from error.problems
    try:
        if flow:
            from tdodif.flow.networks import network_estimator

            network_estimator(flow.method, flow.weights)
    except UserError as error:
        yield from error.problems
