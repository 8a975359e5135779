"""Eq. 7 to 11: carry pseudo labels from the near (later) frame back to the far one."""

import cv2
import numpy as np
from numba import njit

from tdodif.data.classes import IGNORE
from tdodif.data.maps import Flow
from tdodif.labels.prediction import Prediction, probabilities_at

NO_MATCH = -1


def match_pixels(flow: Flow, threshold: float, size: tuple[int, int] | None = None) -> np.ndarray:
    """Eq. 7: (H, W) int32, each far pixel's flat index in the near frame, or NO_MATCH.

    The flow is enlarged to `size`. It is trusted where its confidence is above `threshold` and
    it stays inside the image.
    """
    rows, columns = flow.confidence.shape
    height, width = size or (rows, columns)
    dx, dy, confidence = (
        cv2.resize(plane, (width, height)) for plane in (*cv2.split(flow.vectors), flow.confidence)
    )
    scale_x, scale_y = np.float32(width / columns), np.float32(height / rows)
    return _follow(dx, dy, confidence > threshold, scale_x, scale_y)


@njit(cache=True, nogil=True)
def _follow(
    dx: np.ndarray, dy: np.ndarray, trusted: np.ndarray, scale_x: np.float32, scale_y: np.float32
) -> np.ndarray:
    height, width = trusted.shape
    bottom, right = np.float32(height), np.float32(width)
    matches = np.empty((height, width), np.int32)
    for y in range(height):
        for x in range(width):
            near_x = np.rint(np.float32(x) + scale_x * dx[y, x])
            near_y = np.rint(np.float32(y) + scale_y * dy[y, x])
            # With `&` rather than `and`, the loop has no branch and compiles to vector code.
            inside = (near_x >= 0) & (near_x < right) & (near_y >= 0) & (near_y < bottom)
            index = np.int32(near_y) * width + np.int32(near_x)
            matches[y, x] = index if trusted[y, x] & inside else NO_MATCH
    return matches


def warp_labels(near_labels: np.ndarray, matches: np.ndarray) -> np.ndarray:
    """Eq. 8: the near frame's labels on the far frame's grid; IGNORE where there is no match."""
    return np.append(near_labels, np.uint8(IGNORE)).take(matches)  # NO_MATCH is the last index


def diffuse_temporal(
    far_labels: np.ndarray,
    near_labels: np.ndarray,
    far: Prediction,
    near: Prediction,
    matches: np.ndarray,
) -> np.ndarray:
    """The far frame's (H, W) uint8 labels, with the near frame's copied in or fused with them."""
    if not far_labels.shape == far.classes.shape == matches.shape:
        raise ValueError("the far frame's labels, prediction and matches must have one shape")
    if near_labels.shape != near.classes.shape or matches.max() >= near_labels.size:
        raise ValueError("the near frame's labels must cover its prediction and every match")
    maps = far_labels, near_labels, far.classes, near.classes, matches
    labels, disputed = _carry(*(each.ravel() for each in maps))
    # Eq. 9 and 10: the likeliest class under the sum of both frames' probabilities.
    here = np.flatnonzero(disputed)
    total = probabilities_at(far.logits, far.classes.shape, here)
    total += probabilities_at(near.logits, near.classes.shape, matches.take(here))
    labels[here] = total.argmax(axis=1)
    return labels.reshape(far_labels.shape)


@njit(cache=True, nogil=True)
def _carry(
    far_labels: np.ndarray,
    near_labels: np.ndarray,
    far_classes: np.ndarray,
    near_classes: np.ndarray,
    matches: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """The flat labels as far as they need no probabilities, and where the frames are in dispute."""
    labels, disputed = far_labels.copy(), np.zeros(len(far_labels), np.bool_)
    for here in range(len(labels)):
        there = matches[here]
        if there == NO_MATCH or near_labels[there] == IGNORE:
            continue
        if labels[here] == IGNORE:
            labels[here] = near_labels[there]  # Eq. 11
        elif far_classes[here] == near_classes[there]:
            labels[here] = far_classes[here]  # a class that wins in both frames wins their sum
        else:
            disputed[here] = True
    return labels, disputed
