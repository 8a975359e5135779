"""The contract of optical flow: pairs of frames in, matches and their confidence out.

Importing this package does not import torch; only `pdcnet` and `raft` do.
"""

import math
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

import numpy as np


class Flow(NamedTuple):
    """Where each pixel of the far (earlier) frame lies in the near (later) one.

    Attributes:
        vectors: (h, w, 2) float32, (dx, dy) in pixels, on the far frame's grid.
        confidence: (h, w) float32 in 0..1, on the same grid; 0 where the match leaves the image.
    """

    vectors: np.ndarray
    confidence: np.ndarray


FramePair = tuple[np.ndarray, np.ndarray]
"""(far, near), each (h, w, 3) uint8 RGB."""

FlowEstimator = Callable[[Iterable[FramePair]], Iterator[Flow]]
"""Lazily yields one `Flow` per pair, in order, at the pair's own size.

When a pair's far frame is the very array that was the previous pair's near frame, work on it may
be reused.
"""

PDCNET_MAX_CONFIDENCE = (1 - math.exp(-math.sqrt(2))) ** 2
"""0.573: PDC-Net's narrowest error distribution puts only this much within one pixel."""

PDCNET_DOWNLOAD = (
    "Download PDCNet_megadepth.pth.tar from "
    "https://drive.google.com/file/d/1nOpC0MFWNV8N6ue0csed4I2K_ffX64BL "
    "or PDCNet_plus_megadepth.pth.tar from "
    "https://drive.google.com/file/d/151X9ovbOG35tbPjioV5CYk_5GKQ8FErw "
    "(both listed at https://github.com/PruneTruong/DenseMatching), and do not unpack it. "
    "The weights have no licence of their own and the network includes GOCor "
    "(CC BY-NC-SA 4.0), so treat them as for non-commercial research only."
)
