"""A confidence for methods that have none: does the flow back return to where it started?"""

from collections.abc import Callable

import cv2
import numpy as np

TOLERANCE = 1.5  # pixels
RELATIVE_TOLERANCE = 0.1  # of the motion: what moves far also changes size and shape


def destinations(vectors: np.ndarray) -> np.ndarray:
    """Absolute (x, y) positions, (h, w, 2) float32, that flow `vectors` (h, w, 2) point to."""
    height, width = vectors.shape[:2]
    positions = vectors.copy()
    positions[..., 0] += np.arange(width, dtype=np.float32)
    positions[..., 1] += np.arange(height, dtype=np.float32)[:, None]
    return positions


def lands_inside(vectors: np.ndarray) -> np.ndarray:
    """(h, w) bool: whether the pixel nearest to each destination is part of the image."""
    height, width = vectors.shape[:2]
    x, y = np.rint(destinations(vectors)).transpose(2, 0, 1)
    return (x >= 0) & (x < width) & (y >= 0) & (y < height)


def warp(image: np.ndarray, vectors: np.ndarray) -> np.ndarray:
    """Sample `image` (h, w) or (h, w, c) bilinearly at the destinations of `vectors`."""
    return warper(vectors)(image)


def warper(vectors: np.ndarray) -> Callable[[np.ndarray], np.ndarray]:
    """`warp` for many images, which finds the destinations only once."""
    x, y = cv2.split(destinations(vectors))
    return lambda image: cv2.remap(image, x, y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)


def round_trip_confidence(forward: np.ndarray, backward: np.ndarray) -> np.ndarray:
    """(h, w) float32 in 0..1 from two opposite flows (h, w, 2); 0.5 at the tolerated miss."""
    miss = np.hypot(*cv2.split(forward + warp(backward, forward)))
    tolerated = TOLERANCE + RELATIVE_TOLERANCE * np.hypot(*cv2.split(forward))
    return tolerated / (tolerated + miss) * lands_inside(forward)
