"""Which stretches of mixed footage are in clear daylight."""

from collections.abc import Sequence

import numpy as np

# The middle value sorts the frames. Only frames beyond the outer two show that footage is mixed,
# so footage of one kind that wanders about the middle is left whole.
SURELY_FOG, CLEAR, SURELY_CLEAR = 0.36, 0.47, 0.57
SURELY_DARK, DAY, SURELY_DAY = 34, 39, 45

WINDOW = 9  # frames whose median is judged
FEWEST_FRAMES = 20
SMALL_SHARE = 0.02
LARGE_SHARE = 0.25  # more than tunnels, glare and lorries add up to
LASTING_FRAMES = 60


def clear_stretches(sequences: Sequence[np.ndarray]) -> list[np.ndarray]:
    """For each sequence of LOOKs, which frames are in clear daylight.

    None are, unless the footage as a whole holds both clear daylight and fog or darkness.
    """
    lengths = np.array([len(looks) for looks in sequences], int)
    if lengths.sum() < 2 * FEWEST_FRAMES:
        return [np.zeros(length, bool) for length in lengths]
    windows = _windows(lengths)
    contrast, blue_sky, daylight = (
        np.median(np.concatenate([looks[name] for looks in sequences])[windows], axis=1)
        for name in ("contrast", "blue_sky", "daylight")
    )
    # An open motorway has little contrast even in sunshine, but then its sky is blue.
    clarity = contrast + (blue_sky - 0.1).clip(0, 0.3) / 2
    clear = (clarity > CLEAR) & (daylight > DAY)

    dark = daylight < SURELY_DARK
    fog = (clarity < SURELY_FOG) & ~dark
    has_clear = _enough((clarity > SURELY_CLEAR) & (daylight > SURELY_DAY), SMALL_SHARE)
    has_fog = _enough(fog & _lasting(clear, lengths), SMALL_SHARE)
    mixed = has_clear and (has_fog or _enough(fog | dark, LARGE_SHARE))
    return np.split(clear & mixed, lengths.cumsum()[:-1])


def _enough(frames: np.ndarray, share: float) -> bool:
    return bool(frames.sum() >= max(FEWEST_FRAMES, share * len(frames)))


def _windows(lengths: np.ndarray) -> np.ndarray:
    """Each frame's neighbours in the joined sequences, mirrored at the ends of its own."""
    start = (lengths.cumsum() - lengths).repeat(lengths)[:, None]
    length = lengths.repeat(lengths)[:, None]
    around = np.arange(len(start))[:, None] + np.arange(WINDOW) - WINDOW // 2
    place = (around - start) % (2 * length)
    return start + np.minimum(place, 2 * length - 1 - place)


def _lasting(verdicts: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """Where a verdict holds for LASTING_FRAMES on end, or for most of a shorter sequence."""
    sequence = np.arange(len(lengths)).repeat(lengths)
    run = sequence + np.diff(verdicts, prepend=verdicts[0]).cumsum()
    return np.bincount(run)[run] >= np.minimum(LASTING_FRAMES, 0.75 * lengths[sequence])
