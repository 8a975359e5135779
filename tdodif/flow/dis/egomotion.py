"""Recover the camera's motion from keypoints, or find that two frames show different scenes."""

from functools import lru_cache
from typing import NamedTuple

import cv2
import numpy as np

from tdodif.flow.dis.appearance import as_bytes, shrink, texture

PIXELS = 100_000  # larger frames are shrunk to find keypoints
KEYPOINTS = 2000
MIN_MATCHES = 20  # that fit one motion; different streets reach about 15 by chance
MIN_SHARE = 0.03  # of the keypoints, for a standing camera
# The left, top, right and bottom of the part of a frame that is free of captions, logos and bonnet.
MIDDLE = (0.15, 0.22, 0.85, 0.68)
STILL_PER_MIDDLE = 8  # still matches that each one in the middle vouches for; about 3 are usual
PLANES = 64
MAX_APPROACH = 0.7  # the share of a plane's distance that is driven: a zoom of 3.3


class Motion(NamedTuple):
    """How two frames relate.

    Attributes:
        same_scene: whether enough keypoints match to rule out a cut.
        plane_warps: homographies (PLANES, 3, 3) from the far frame to the near one, of planes that
            face the camera, from distant to close. None unless the camera has moved.
    """

    same_scene: bool
    plane_warps: np.ndarray | None = None


def estimate_motion(far: np.ndarray, near: np.ndarray) -> Motion:
    """Relate two (h, w) float32 grey frames in 0..255."""
    (far, to_small), (near, _) = shrink(far, PIXELS), shrink(near, PIXELS)
    start, end, keypoints = _match_keypoints(far, near)
    moved = np.linalg.norm(end - start, axis=1) > 1
    start, end, still = start[moved], end[moved], _count_still(start[~moved] / far.shape[::-1])

    # A guessed focal length serves: it only shapes the effect of rotation, which is small.
    (height, width), focal = far.shape, max(far.shape)
    camera = np.array([[focal, 0, width / 2], [0, focal, height / 2], [0, 0, 1]])
    essential, fits = None, np.zeros(len(start), bool)
    if len(start) >= MIN_MATCHES // 2:
        # MAGSAC weighs how well each match fits. Merely counting them can misplace the heading.
        essential, mask = cv2.findEssentialMat(start, end, camera, cv2.USAC_MAGSAC, threshold=1.0)
        if essential is not None:
            fits = mask.ravel() > 0

    # Among many more still matches, the moving ones are traffic before a standing camera.
    if essential is None or fits.sum() < max(MIN_MATCHES, still / 4):
        return Motion(still + int(fits.sum()) >= max(MIN_MATCHES, MIN_SHARE * keypoints))
    planes = _planes(essential, _rays(start[fits], camera), _rays(end[fits], camera))
    camera = np.linalg.inv(to_small) @ camera
    return Motion(True, camera @ planes @ np.linalg.inv(camera))


def _count_still(positions: np.ndarray) -> int:
    """How many of the still matches, at (n, 2) positions in 0..1, speak for a standing camera.

    A bonnet or a caption stays in place even across a cut, but only near the frame's edges.
    """
    in_middle = ((positions > MIDDLE[:2]) & (positions < MIDDLE[2:])).all(axis=1)
    return min(len(positions), STILL_PER_MIDDLE * int(in_middle.sum()))


def _match_keypoints(far: np.ndarray, near: np.ndarray) -> tuple[np.ndarray, np.ndarray, int]:
    """The (n, 2) positions in each frame of unambiguous matches, and how many there could be."""
    (start, start_codes), (end, end_codes) = _keypoints(far), _keypoints(near)
    keypoints = min(len(start), len(end))
    if keypoints < MIN_MATCHES:
        return np.empty((0, 2)), np.empty((0, 2)), keypoints
    # Squared distances. The codes are small integers, so no rounding can depend on the BLAS.
    distances = (-2 * start_codes) @ end_codes.T
    distances += np.square(start_codes).sum(1)[:, None]
    distances += np.square(end_codes).sum(1)
    each, partner = np.arange(len(start)), distances.argmin(axis=1)
    best, end = distances[each, partner], end[partner]
    mutual = best == distances.min(axis=0)[partner]
    distances[each, partner] = np.inf
    second = distances.min(axis=1)

    distinct = best < 0.8**2 * second
    upright = np.abs((start[:, 2] - end[:, 2] + 180) % 360 - 180) < 30
    # SIFT repeats a keypoint for each strong orientation.
    matches = np.unique(np.hstack([start[:, :2], end[:, :2]])[mutual & distinct & upright], axis=0)
    return matches[:, :2], matches[:, 2:], keypoints


def _keypoints(grey: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """SIFT keypoints as (n, 3) rows of x, y and degrees, and their (n, 128) descriptors."""
    return _sift(as_bytes(texture(grey)).tobytes(), len(grey))


@lru_cache(maxsize=16)  # one pair's near frame is the next pair's far frame
def _sift(pixels: bytes, rows: int) -> tuple[np.ndarray, np.ndarray]:
    sift = cv2.SIFT.create(KEYPOINTS, contrastThreshold=0.02)
    points, codes = sift.detectAndCompute(np.frombuffer(pixels, np.uint8).reshape(rows, -1), None)
    return np.array([(*point.pt, point.angle) for point in points]), codes


def _rays(points: np.ndarray, camera: np.ndarray) -> np.ndarray:
    return np.column_stack([points, np.ones(len(points))]) @ np.linalg.inv(camera).T


def _planes(essential: np.ndarray, start: np.ndarray, end: np.ndarray) -> np.ndarray:
    """Homographies between rays, for planes that span the depths of the matched rays (n, 3)."""
    first, second, direction = cv2.decomposeEssentialMat(essential)
    rotation = max(first, second, key=np.trace)  # the other one turns the camera upside down

    # The approach, distance driven over depth, turns each rotated start ray onto its end ray.
    normal = np.cross(end, direction.ravel())
    offset = np.cross(start @ rotation.T, end)
    approach = (offset * normal).sum(axis=1) / (np.square(normal).sum(axis=1) + 1e-12)
    sign = np.copysign(1, np.median(approach))  # the direction is known only up to its sign

    # Keypoints survive little zoom, so the closest surfaces are well before the closest matches.
    closest = min(3 * np.quantile(sign * approach, 0.95), MAX_APPROACH)
    # Starting beyond infinity allows for error, and for traffic that pulls away.
    steps = sign * closest * np.linspace(-0.1, 1, PLANES)
    return rotation + steps[:, None, None] * np.outer(direction, (0, 0, 1))
