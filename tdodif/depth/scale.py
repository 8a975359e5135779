"""Plausible metres for depth that is known only up to scale."""

import numpy as np

# The lower half of a forward camera's view is mostly road, whose distance depends on the camera
# and hardly on the scene. This is about its median from 1.5 m up with a 42° vertical view.
LOWER_HALF_METRES = 8.0


def to_metres(inverse_depth: np.ndarray) -> np.ndarray:
    """Depth from float32 (H, W) inverse depth of any scale, in which 0 is infinitely far.

    The scale is chosen per image, so that its lower half has a median depth of 8 m. If that half
    shows nothing near, there is no scale and every pixel is unknown.
    """
    reference = float(np.median(inverse_depth[len(inverse_depth) // 2 :]))
    if reference <= 0:
        return np.full_like(inverse_depth, np.nan)
    with np.errstate(divide="ignore"):
        return np.where(inverse_depth <= 0, np.inf, LOWER_HALF_METRES * reference / inverse_depth)
