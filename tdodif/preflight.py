"""The checks that open the user's files, which run before any long job."""

from collections.abc import Iterator, Mapping
from itertools import product

from tdodif.checks import file_problems
from tdodif.config.datasets import Dataset
from tdodif.config.model import Model
from tdodif.config.settings import Flow
from tdodif.data.classes import Classes
from tdodif.errors import UserError
from tdodif.footage.leaks import leaks
from tdodif.footage.surveys import Surveys
from tdodif.layouts.walk import Listing


def data_problems(
    listings: Mapping[str, Listing],
    datasets: Mapping[str, Dataset],
    classes: Classes,
    allow_test_in_target: bool,
    surveys: Surveys,
) -> Iterator[str]:
    for key, listing in listings.items():
        found = file_problems(listing, classes, datasets[key].bonnet_rows, surveys.workers)
        yield from (f"{key}: {problem}" for problem in found)
    tests = [key for key in listings if key.startswith("test.")]
    trained = listings.keys() - tests - ({"target"} if allow_test_in_target else set())
    for test, other in product(tests, sorted(trained)):
        # Published splits are honest, even where a test frame is a second from a training frame.
        by_look = surveys.may_look and (datasets[test].is_own or datasets[other].is_own)
        yield from leaks(listings[test], listings[other], surveys, by_look)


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
