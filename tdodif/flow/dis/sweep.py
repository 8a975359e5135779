"""Dense flow of a static scene: give each pixel the plane whose warp explains it best.

Warping before comparing undoes the zoom that defeats patch matching between distant frames.
Semi-global matching (Hirschmüller, PAMI 2008) carries the choice across areas without texture.
"""

import cv2
import numpy as np
from numba import njit

from tdodif.flow.dis.appearance import NOISE, shrink

# Costs are whole numbers, which makes the scans several times faster. A true match is near 0.
UNRELATED = 100  # about what a false match costs; the worst one costs twice as much
OUTSIDE_COST = 60
STEP_PENALTY = 25  # for neighbours on adjacent planes
JUMP_PENALTY = 200  # for neighbours further apart
PULL = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP


def sweep_flow(start: np.ndarray, end: np.ndarray, warps: np.ndarray, pixels: int) -> np.ndarray:
    """Flow (h, w, 2) float32 between (h, w) float32 grey frames, given `warps` (planes, 3, 3).

    Frames of more than `pixels` are shrunk for the sweep.
    """
    height, width = start.shape
    (start, to_small), (end, _) = shrink(start, pixels), shrink(end, pixels)
    to_full = np.linalg.inv(to_small)

    costs = _costs(start, end, to_small @ warps @ to_full)
    cheapest = _aggregate(costs).argmin(axis=2).astype(np.float32)
    plane = cv2.blur(cv2.medianBlur(cheapest, 5), (3, 3))

    return cv2.resize(_follow_planes(plane, warps, to_full), (width, height))


@njit(cache=True, nogil=True)
def _follow_planes(plane: np.ndarray, warps: np.ndarray, to_full: np.ndarray) -> np.ndarray:
    """Flow (h, w, 2) in the full frame's pixels, from each small pixel's fractional plane."""
    vectors = np.empty((*plane.shape, 2), np.float32)
    for row, column in np.ndindex(plane.shape):
        x, y, _ = _transform(to_full, column, row)
        lower = min(int(plane[row, column]), len(warps) - 2)
        share = plane[row, column] - lower
        u0, v0, w0 = _transform(warps[lower], x, y)
        u1, v1, w1 = _transform(warps[lower + 1], x, y)
        # The floor sends points that end up behind the camera far outside the image.
        depth = max(w0 + share * (w1 - w0), 0.05)
        vectors[row, column, 0] = (u0 + share * (u1 - u0)) / depth - x
        vectors[row, column, 1] = (v0 + share * (v1 - v0)) / depth - y
    return vectors


@njit(cache=True, nogil=True)
def _transform(matrix: np.ndarray, x: float, y: float) -> tuple[float, float, float]:
    """A 3x3 matrix times (x, y, 1)."""
    return (
        matrix[0, 0] * x + matrix[0, 1] * y + matrix[0, 2],
        matrix[1, 0] * x + matrix[1, 1] * y + matrix[1, 2],
        matrix[2, 0] * x + matrix[2, 1] * y + matrix[2, 2],
    )


def _costs(start: np.ndarray, end: np.ndarray, warps: np.ndarray) -> np.ndarray:
    """(h, w, planes) uint8: how unlike each pixel's 3x3 patch is to its match on each plane."""
    size, everywhere = start.shape[::-1], np.ones(start.shape, np.uint8)
    own = _detail(start)
    own_energy = cv2.blur(own**2, (3, 3)) + 0.1
    costs = np.empty((len(warps), *start.shape), np.uint8)
    for cost, warp in zip(costs, warps, strict=True):
        pulled = cv2.warpPerspective(end, warp, size, flags=PULL, borderMode=cv2.BORDER_REPLICATE)
        inside = cv2.warpPerspective(everywhere, warp, size, flags=cv2.WARP_INVERSE_MAP)
        other = _detail(pulled)
        unlike = cv2.blur((own - other) ** 2, (3, 3)) / (own_energy + cv2.blur(other**2, (3, 3)))
        cost[:] = OUTSIDE_COST
        cv2.copyTo(cv2.convertScaleAbs(unlike, alpha=UNRELATED), inside, cost)
    return cv2.transpose(costs.reshape(len(warps), -1)).reshape(*start.shape, -1)


def _detail(grey: np.ndarray) -> np.ndarray:
    """Like `texture`, but finer and cheaper, since every plane needs its own."""
    detail = grey - cv2.blur(grey, (7, 7))
    return detail / np.sqrt(cv2.blur(detail**2, (7, 7)) + NOISE**2)


def _aggregate(costs: np.ndarray) -> np.ndarray:
    """Sum, over four directions, the cheapest path that reaches each pixel on each plane.

    The sums are exact but for a constant at each pixel.
    """
    height, width, planes = costs.shape
    total = np.zeros(costs.shape, np.int16)
    pixels = np.arange(height * width, dtype=np.uint32).reshape(height, width)
    for order in (pixels, pixels[::-1], pixels.T, pixels.T[::-1]):
        _scan(costs.reshape(-1, planes), order.copy(), total.reshape(-1, planes))
    return total


@njit(cache=True, nogil=True)
def _scan(costs: np.ndarray, order: np.ndarray, total: np.ndarray) -> None:
    """Add to `total` the cheapest paths through `costs` (pixels, planes).

    Each column of `order` holds the pixels of one line. All lines advance together.
    """
    steps, lines = order.shape
    planes = costs.shape[1]
    paths = np.empty(planes, np.int16)
    # How far each plane trails the best, with one at either end that is never worth a step.
    behind = np.full((lines, planes + 2), JUMP_PENALTY, np.int16)
    for step in range(steps):
        for line in range(lines):
            pixel = order[step, line]
            least = np.int16(2**15 - 1)  # the casts keep the vector lanes at 16 bits
            for p in range(planes):
                beside = np.int16(min(behind[line, p], behind[line, p + 2]) + STEP_PENALTY)
                cost = np.int16(costs[pixel, p] + min(behind[line, p + 1], beside))
                paths[p], least = cost, min(least, cost)
            for p in range(planes):
                total[pixel, p] += paths[p]
                behind[line, p + 1] = min(np.int16(paths[p] - least), np.int16(JUMP_PENALTY))
