"""The contract of optical flow: pairs of frames in, matches and their confidence out.

Importing this package does not import torch; only `pdcnet` and `raft` do.
"""

from collections.abc import Callable, Iterable, Iterator

import numpy as np

from tdodif.data.maps import Flow

FramePair = tuple[np.ndarray, np.ndarray]
"""(far, near), each (h, w, 3) uint8 RGB."""

FlowEstimator = Callable[[Iterable[FramePair]], Iterator[Flow]]
"""Lazily yields one `Flow` per pair, in order, at the pair's own size.

When a pair's far frame is the very array that was the previous pair's near frame, work on it may
be reused.
"""

PDCNET_DOWNLOAD = (
    "Download PDCNet_megadepth.pth.tar from "
    "https://drive.google.com/file/d/1nOpC0MFWNV8N6ue0csed4I2K_ffX64BL "
    "or PDCNet_plus_megadepth.pth.tar from "
    "https://drive.google.com/file/d/151X9ovbOG35tbPjioV5CYk_5GKQ8FErw "
    "(both listed at https://github.com/PruneTruong/DenseMatching), and do not unpack it. "
    "The weights have no licence of their own and the network includes GOCor "
    "(CC BY-NC-SA 4.0), so treat them as for non-commercial research only."
)
