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
    vectors = cv2.resize(flow.vectors, (width, height))
    trusted = cv2.resize(flow.confidence, (width, height)) > threshold
    return _follow(vectors, trusted, width / columns, height / rows)


@njit(cache=True, nogil=True)
def _follow(vectors: np.ndarray, trusted: np.ndarray, scale_x: float, scale_y: float) -> np.ndarray:
    height, width = trusted.shape
    matches = np.full((height, width), NO_MATCH, np.int32)
    for y in range(height):
        for x in range(width):
            if trusted[y, x]:
                near_x = np.rint(x + scale_x * vectors[y, x, 0])
                near_y = np.rint(y + scale_y * vectors[y, x, 1])
                if 0 <= near_x < width and 0 <= near_y < height:
                    matches[y, x] = near_y * width + near_x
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
    warped = warp_labels(near_labels, matches)
    unlabelled = far_labels == IGNORE
    labels = np.where(unlabelled, warped, far_labels)  # Eq. 11
    both = np.flatnonzero(~unlabelled & (warped != IGNORE))
    np.put(labels, both, _fuse(far, near, both, matches.take(both)))
    return labels


def _fuse(far: Prediction, near: Prediction, here: np.ndarray, there: np.ndarray) -> np.ndarray:
    """Eq. 9 and 10: the likeliest class under the sum of both frames' probabilities."""
    fused = far.classes.take(here)
    # A class that wins in both frames wins their sum, so only the few disputes need it.
    disputed = fused != near.classes.take(there)
    total = probabilities_at(far.logits, far.classes.shape, here[disputed])
    total += probabilities_at(near.logits, near.classes.shape, there[disputed])
    fused[disputed] = total.argmax(axis=1)
    return fused
