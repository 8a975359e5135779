"""What networks and matchers make of a frame, as the stores take it."""

from typing import NamedTuple

import numpy as np


class Logits(NamedTuple):
    values: np.ndarray  # (C, h, w) float32, at the network's own resolution
    size: tuple[int, int]  # of the frame


class Flow(NamedTuple):
    """Where each pixel of the far (earlier) frame lies in the near (later) one.

    Attributes:
        vectors: (h, w, 2) float32, (dx, dy) in pixels, on the far frame's grid.
        confidence: (h, w) float32 in 0..1, on the same grid; 0 where the match leaves the image.
    """

    vectors: np.ndarray
    confidence: np.ndarray
