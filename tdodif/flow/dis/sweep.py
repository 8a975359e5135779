"""Dense flow of a static scene: give each pixel the plane whose warp explains it best.

Warping before comparing undoes the zoom that defeats patch matching between distant frames.
Semi-global matching (Hirschmüller, PAMI 2008) carries the choice across areas without texture.
"""

import cv2
import numpy as np

from tdodif.flow.dis.appearance import NOISE, shrink

PIXELS = 45_000  # larger frames are shrunk for the sweep
OUTSIDE_COST = 0.6  # between a true match, near 0, and a false one, near 1
STEP_PENALTY = 0.25  # for neighbours on adjacent planes
JUMP_PENALTY = 2.0  # for neighbours further apart
PULL = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP


def sweep_flow(start: np.ndarray, end: np.ndarray, warps: np.ndarray) -> np.ndarray:
    """Flow (h, w, 2) float32 between (h, w) float32 grey frames, given `warps` (planes, 3, 3)."""
    height, width = start.shape
    (start, to_small), (end, _) = shrink(start, PIXELS), shrink(end, PIXELS)
    to_full = np.linalg.inv(to_small)

    costs = _costs(start, end, to_small @ warps @ to_full)
    plane = _aggregate(costs).argmin(axis=0).astype(np.float32)
    plane = cv2.blur(cv2.medianBlur(plane, 5), (3, 3))

    lower = np.minimum(plane.astype(int), len(warps) - 2)
    warp = warps[lower] + (plane - lower)[..., None, None] * np.diff(warps, axis=0)[lower]
    rows, columns = np.indices(plane.shape)
    origins = np.dstack([columns, rows, np.ones_like(rows)]) @ to_full.T
    targets = np.einsum("hwij,hwj->hwi", warp, origins)
    # The floor sends points that end up behind the camera far outside the image.
    vectors = targets[..., :2] / targets[..., 2:].clip(min=0.05) - origins[..., :2]
    return cv2.resize(vectors.astype(np.float32), (width, height))


def _costs(start: np.ndarray, end: np.ndarray, warps: np.ndarray) -> np.ndarray:
    """(planes, h, w) float32: how unlike each pixel's 3x3 patch is to its match on each plane."""
    size, everywhere = start.shape[::-1], np.ones(start.shape, np.uint8)
    own = _detail(start)
    costs = np.empty((len(warps), *start.shape), np.float32)
    for cost, warp in zip(costs, warps, strict=True):
        pulled = cv2.warpPerspective(end, warp, size, flags=PULL, borderMode=cv2.BORDER_REPLICATE)
        inside = cv2.warpPerspective(everywhere, warp, size, flags=cv2.WARP_INVERSE_MAP)
        other = _detail(pulled)
        energy = cv2.blur(own**2 + other**2, (3, 3)) + 0.1
        cost[:] = np.where(inside, cv2.blur((own - other) ** 2, (3, 3)) / energy, OUTSIDE_COST)
    return costs


def _detail(grey: np.ndarray) -> np.ndarray:
    """Like `texture`, but finer and cheaper, since every plane needs its own."""
    detail = grey - cv2.blur(grey, (7, 7))
    return detail / np.sqrt(cv2.blur(detail**2, (7, 7)) + NOISE**2)


def _aggregate(costs: np.ndarray) -> np.ndarray:
    """Sum, over four directions, the cheapest path that reaches each pixel on each plane."""
    total = np.zeros_like(costs)
    for axis in (1, 2):
        lines = np.ascontiguousarray(np.moveaxis(costs, axis, 0))
        total += np.moveaxis(_scan(lines) + _scan(lines[::-1])[::-1], 0, axis)
    return total


def _scan(lines: np.ndarray) -> np.ndarray:
    """The cheapest paths along the first axis of costs (steps, planes, paths)."""
    paths = lines.copy()
    for step in range(1, len(lines)):
        before = paths[step - 1] - paths[step - 1].min(axis=0)
        best = np.minimum(before, JUMP_PENALTY)
        best[1:] = np.minimum(best[1:], before[:-1] + STEP_PENALTY)
        best[:-1] = np.minimum(best[:-1], before[1:] + STEP_PENALTY)
        paths[step] += best
    return paths
