"""Casting a grid of rays at solids, from the origin."""

from itertools import product
from typing import NamedTuple

import numpy as np

from tdodif.data.camera import Camera
from tdodif.data.street.scene import Solids

NEAR = 0.5  # metres; nothing comes closer to the camera

Rays = tuple[np.ndarray, np.ndarray, np.ndarray]


class Hits(NamedTuple):
    """For each ray (H, W): the float32 depth z, and the solid's index. A miss is inf and -1."""

    depth: np.ndarray
    solid: np.ndarray


def directions(camera: Camera, size: tuple[int, int], axes: np.ndarray) -> Rays:
    """The rays' float32 x (1, W), y (H, 1) and z (1, W) in the street, scaled to unit depth.

    The rows of `axes` (3, 3) are the camera's right, down and forward. It may only turn about
    the vertical, so that each component depends on the row or the column alone.
    """
    right = (np.arange(size[1])[None] - camera.cx) / camera.fx
    down = (np.arange(size[0])[:, None] - camera.cy) / camera.fy
    x, y, z = right * axes[0, 0] + axes[2, 0], -down, right * axes[0, 2] + axes[2, 2]
    # A ray exactly parallel to a face would divide by zero.
    x, y, z = (np.where(part == 0, 1e-9, part).astype(np.float32) for part in (x, y, z))
    return x, y, z


def cast(solids: Solids, camera: Camera, size: tuple[int, int], axes: np.ndarray) -> Hits:
    """Find the first solid along each pixel's ray."""
    hits = Hits(np.full(size, np.inf, np.float32), np.full(size, -1))
    x, y, z = directions(camera, size, axes)
    shapes = np.stack([solids.centre.T, solids.half.T, solids.roundness.T], -1).tolist()
    for index, left, top, right, bottom in _windows(solids, camera, size, axes):
        rays = x[:, left:right], y[top:bottom], z[:, left:right]
        entry, leave = _crossing(rays, shapes[index])
        depth = hits.depth[top:bottom, left:right]
        first = (entry < np.minimum(leave, depth)) & (entry > 0)
        np.copyto(depth, entry, where=first)
        hits.solid[top:bottom, left:right][first] = index
    return hits


def _windows(
    solids: Solids, camera: Camera, size: tuple[int, int], axes: np.ndarray
) -> list[list[int]]:
    """The index, left, top, right and bottom of every solid that may show in the image."""
    signs = np.array(list(product((-1, 1), repeat=3)))[..., None]
    corners = axes @ (solids.centre + signs * solids.half)  # (8, 3, N)
    pixels = corners[:, :2] / corners[:, 2:].clip(min=NEAR)
    pixels = pixels * [[camera.fx], [camera.fy]] + [[camera.cx], [camera.cy]]
    limit = np.array([[size[1]], [size[0]]])
    start, stop = np.ceil(pixels.min(0)).clip(0, limit), np.ceil(pixels.max(0)).clip(0, limit)
    shown = (start < stop).all(0) & (corners[:, 2].max(0) > NEAR)
    return np.vstack([np.arange(len(shown)), start, stop]).T[shown].astype(int).tolist()


def _crossing(rays: Rays, shape: list[list[float]]) -> tuple[np.ndarray, np.ndarray]:
    """The depths at which rays enter and leave one solid. They miss unless entry < leave.

    `shape` holds the centre, half size and roundness along each axis.
    """
    entries, exits, slopes, offsets = [], [], [], []
    for ray, (centre, half, roundness) in zip(rays, shape, strict=True):
        middle, reach = centre / ray, half / abs(ray)
        entries.append(middle - reach)
        exits.append(middle + reach)
        slopes.append(ray * (roundness / half))
        offsets.append(centre * roundness / half)
    entry = np.maximum(np.maximum(entries[0], entries[2]), entries[1])
    leave = np.minimum(np.minimum(exits[0], exits[2]), exits[1])
    if not any(offsets):
        return entry, leave

    # The ellipsoid is |depth * slope - offset| = 1. Cross products keep its discriminant precise.
    (x, y, z), (a, b, c) = slopes, offsets
    square = x * x + z * z + y * y
    miss = (y * c - z * b) ** 2 + (z * a - x * c) ** 2 + (x * b - y * a) ** 2
    middle = (x * a + z * c + y * b) / square
    reach = np.sqrt(np.maximum(square - miss, 0)) / square
    return np.maximum(entry, middle - reach), np.minimum(leave, middle + reach)
