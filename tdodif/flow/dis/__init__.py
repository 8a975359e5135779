"""Flow that needs no weights: OpenCV's Dense Inverse Search, helped over large motion.

On its own, DIS loses whatever grows or moves much, which at one frame a second is most of a street.
So the camera's motion is found first (`egomotion`), the scene is matched along the lines that this
motion allows (`sweep`), and DIS only has to correct the rest.
"""

import cv2
import numpy as np

from tdodif.data.maps import Flow
from tdodif.flow.consistency import lands_inside, round_trip_confidence, warp
from tdodif.flow.dis.appearance import as_bytes, local_mean, mismatch, shrink, texture
from tdodif.flow.dis.egomotion import estimate_motion
from tdodif.flow.dis.sweep import sweep_flow

MIN_SIDE = 32  # DIS needs room for a pyramid of patches

# Larger frames are shrunk to these numbers of pixels.
SWEEP_PIXELS = 45_000
# The way back only has to expose gross errors, so it can be coarse.
BACKWARD_PIXELS = 45_000
BACKWARD_SWEEP_PIXELS = 11_000

# Choosing between the guided and the plain flow, in units of `mismatch`.
OUTSIDE_MISMATCH = 0.55  # between that of a true match and of a false one
GUIDED_ADVANTAGE = 0.05  # where the images cannot tell, the scene is more likely static

# The confidence. Each of the two tolerances halves it.
MISMATCH_TOLERANCE = 0.52
BRIGHTNESS_TOLERANCE = 26.0  # grey levels
# On plain road and in the sky, a match that slips still finds the right class.
ROUND_TRIP_EXPONENT = 1 / 6


def dis_flow(far: np.ndarray, near: np.ndarray) -> Flow:
    """Match two (h, w, 3) uint8 RGB frames. Thread-safe and deterministic.

    A confidence above 0.5 means that a label can be carried along the match, not that the match is
    exact. Frames that are not recognisably of one scene get no confidence at all, and that includes
    those too small or too plain for twenty keypoint matches.
    """
    a, b = (cv2.cvtColor(frame, cv2.COLOR_RGB2GRAY).astype(np.float32) for frame in (far, near))
    if min(a.shape) < MIN_SIDE or not (motion := estimate_motion(a, b)).same_scene:
        return Flow(np.zeros((*a.shape, 2), np.float32), np.zeros_like(a))

    forward = _one_way(a, b, motion.plane_warps, SWEEP_PIXELS)
    backward = _way_back(a, b, motion.plane_warps)

    own, matched = _aligned(a, b, forward)
    doubt = (mismatch(own, matched) / MISMATCH_TOLERANCE) ** 2
    doubt += ((own - matched) / BRIGHTNESS_TOLERANCE) ** 2
    round_trip = round_trip_confidence(forward, backward)
    return Flow(forward, np.exp2(-doubt) * round_trip**ROUND_TRIP_EXPONENT)


def _way_back(far: np.ndarray, near: np.ndarray, warps: np.ndarray | None) -> np.ndarray:
    """Coarse flow (h, w, 2) from the near frame to the far one, given the forward `warps`."""
    fewest = round(near.size * (MIN_SIDE / min(near.shape)) ** 2)
    pixels = max(BACKWARD_PIXELS, fewest)
    (start, to_small), (end, _) = shrink(near, pixels), shrink(far, pixels)
    if warps is not None:
        warps = to_small @ np.linalg.inv(to_small @ warps)
    vectors = _one_way(start, end, warps, BACKWARD_SWEEP_PIXELS)
    vectors /= to_small.diagonal()[:2]
    return cv2.resize(vectors, near.shape[::-1])


def _one_way(
    start: np.ndarray, end: np.ndarray, warps: np.ndarray | None, sweep_pixels: int
) -> np.ndarray:
    """Flow (h, w, 2) between grey frames: guided by the camera's motion where that fits better."""
    start_texture, end_texture = texture(start), texture(end)
    plain = _inverse_search(start_texture, end_texture)
    if warps is None:
        return plain
    guide = sweep_flow(start, end, warps, sweep_pixels)
    correction = _inverse_search(start_texture, warp(end_texture, guide))
    guided = correction + warp(guide, correction)

    def misfit(vectors: np.ndarray) -> np.ndarray:
        cost = mismatch(*_aligned(start, end, vectors))
        cost[~lands_inside(vectors)] = OUTSIDE_MISMATCH
        return local_mean(cost, 31)

    # Crossing traffic and the car's own bonnet do not follow the camera's motion.
    independent = misfit(plain) + GUIDED_ADVANTAGE < misfit(guided)
    return np.where(independent[..., None], plain, guided)


def _inverse_search(start: np.ndarray, end: np.ndarray) -> np.ndarray:
    # The object keeps state between calls, so threads must not share one.
    search = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_MEDIUM)
    # With the preset's denser patches and longer descent, no more labels are carried.
    search.setPatchStride(4)
    search.setGradientDescentIterations(12)
    return search.calc(as_bytes(start), as_bytes(end), None)  # type: ignore[call-overload]


def _aligned(
    start: np.ndarray, end: np.ndarray, vectors: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Both frames on the grid of `start`, smoothed so that noise does not count as a difference."""
    start, end = (cv2.GaussianBlur(frame, (0, 0), 1) for frame in (start, end))
    return start, warp(end, vectors)
