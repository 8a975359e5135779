"""Choosing the pixels that the temporal loss (Eq. 15) compares."""

from typing import NamedTuple

import numpy as np

from tdodif.data.classes import IGNORE
from tdodif.labels.temporal import NO_MATCH
from tdodif.training.views import View

POSITIVES = 20  # per crop, each with one negative
_CANDIDATES = 4096  # of the trusted pixels, evenly spread: enough to choose from


class Correspondences(NamedTuple):
    """(POSITIVES, 2) float32 points (y, x), as shares of the crop that they lie in."""

    anchors: np.ndarray  # far crop
    positives: np.ndarray  # near crop
    negatives: np.ndarray  # far crop, on another predicted class than their anchor
    valid: np.ndarray  # (POSITIVES,) bool; the other rows are padding


def choose_correspondences(
    rng: np.random.Generator, matches: np.ndarray, predicted: np.ndarray, far: View
) -> tuple[Correspondences, View]:
    """The points, and the view of the near frame that shows what the `far` view shows.

    `matches` and `predicted` are the far frame's (H, W) maps.
    """
    seen, classes = far.of_map(matches, NO_MATCH).ravel(), far.of_map(predicted, IGNORE).ravel()
    anchors = np.flatnonzero((seen != NO_MATCH) & (classes != IGNORE))
    anchors = anchors[:: 1 + len(anchors) // _CANDIDATES]
    targets = _centres(seen[anchors], matches.shape)
    near = far.centred_on(np.median(targets, axis=0)) if len(anchors) else far
    positives = near.of_points(targets)
    inside = np.flatnonzero(((positives > 0) & (positives < 1)).all(axis=1))

    points = np.zeros((3, POSITIVES, 2), np.float32)
    valid = np.zeros(POSITIVES, bool)
    pool = rng.integers(len(classes), size=_CANDIDATES)
    for row, match in enumerate(rng.permutation(inside)[:POSITIVES]):
        others = pool[(classes[pool] != classes[anchors[match]]) & (classes[pool] != IGNORE)]
        if len(others):
            anchor, negative = _centres(np.array([anchors[match], rng.choice(others)]), far.crop)
            points[:, row] = anchor, positives[match], negative
            valid[row] = True
    return Correspondences(points[0], points[1], points[2], valid), near


def _centres(pixels: np.ndarray, size: tuple[int, ...]) -> np.ndarray:
    return (np.column_stack(np.unravel_index(pixels, size)) + 0.5) / size
