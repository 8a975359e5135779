"""The few target frames that a report looks at, the same in every round."""

from collections.abc import Sequence

import numpy as np

from tdodif.data.manifest import Frame, spread

SAMPLED, SHOWN = 24, 4  # frames, for the signals and for the pictures
MAX_SIDE = 480
_POINTS = np.random.default_rng(0).random((150, 2))


def sample_of(frames: Sequence[Frame]) -> tuple[Sequence[Frame], Sequence[Frame]]:
    """The sampled frames, which have a near frame if any has, and those of them to show."""
    sampled = spread([frame for frame in frames if frame.near] or frames, SAMPLED)
    return sampled, spread(sampled, SHOWN)


def at_points(values: np.ndarray) -> np.ndarray:
    """An (h, w, ...) map of any resolution, at the same scattered places of the image."""
    rows, columns = (_POINTS * values.shape[:2]).astype(int).T
    return values[rows, columns]
