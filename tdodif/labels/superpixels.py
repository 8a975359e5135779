"""SLIC superpixels (Achanta et al., 2012), clustered on a thumbnail and drawn at full size."""

import cv2
import numpy as np
from numba import njit

from tdodif.config.settings import MAX_SUPERPIXELS

COMPACTNESS = 10.0  # the CIELAB distance that counts as much as one grid step
THUMBNAIL_STEP = 6  # pixels between centres while clustering
ITERATIONS = 5


def slic(image: np.ndarray, count: int) -> np.ndarray:
    """Split a uint8 RGB image (H, W, 3) into about `count` connected regions of similar colour.

    Returns uint16 (H, W) ids, numbered from 0 without gaps.
    """
    if not 1 <= count <= MAX_SUPERPIXELS:
        raise ValueError(f"count must be between 1 and {MAX_SUPERPIXELS}, not {count}")
    height, width = image.shape[:2]
    step = max(1.0, (height * width / count) ** 0.5)
    rows = min(max(round(height / step), 1), count)
    columns = min(max(round(count / rows), 1), width)

    lab = cv2.cvtColor(cv2.GaussianBlur(image, (5, 5), 1), cv2.COLOR_RGB2Lab)
    small = (min(width, columns * THUMBNAIL_STEP), min(height, rows * THUMBNAIL_STEP))
    thumbnail = _planes(cv2.resize(lab, small, interpolation=cv2.INTER_AREA))
    centres = np.zeros((rows * columns, 5), np.float32)  # L, a, b, then y and x in grid cells
    ids = _grid(small[1], small[0], rows, columns)
    for _ in range(ITERATIONS):
        _move_centres(thumbnail, ids, centres, rows, columns)
        _assign(thumbnail, ids, centres, rows, columns)
    _move_centres(thumbnail, ids, centres, rows, columns)

    ids = _grid(height, width, rows, columns)
    _assign(_planes(lab), ids, centres, rows, columns)
    return _connect(ids, centres[:, :3].copy(), height * width / (3 * count))


def _planes(image: np.ndarray) -> np.ndarray:
    return np.stack(cv2.split(image))


def _grid(height: int, width: int, rows: int, columns: int) -> np.ndarray:
    row, column = np.arange(height) * rows // height, np.arange(width) * columns // width
    return (row * columns).astype(np.int32)[:, None] + column.astype(np.int32)


@njit(cache=True, nogil=True)
def _move_centres(
    lab: np.ndarray, ids: np.ndarray, centres: np.ndarray, rows: int, columns: int
) -> None:
    """Move each centre to the mean of its pixels. A centre without any stays where it is."""
    height, width = ids.shape
    sums = np.zeros((len(centres), 6))
    for y in range(height):
        for x in range(width):
            k = ids[y, x]
            for channel in range(3):
                sums[k, channel] += lab[channel, y, x]
            sums[k, 3] += (y + 0.5) * rows / height
            sums[k, 4] += (x + 0.5) * columns / width
            sums[k, 5] += 1
    for k in range(len(centres)):
        if sums[k, 5]:
            for field in range(5):
                centres[k, field] = sums[k, field] / sums[k, 5]


@njit(cache=True, nogil=True)
def _assign(lab: np.ndarray, ids: np.ndarray, centres: np.ndarray, rows: int, columns: int) -> None:
    """Give each pixel to the closest centre within one grid cell, if there is one."""
    height, width = ids.shape
    best = np.full((height, width), np.inf, np.float32)
    ys = ((np.arange(height) + 0.5) * rows / height).astype(np.float32)
    xs = ((np.arange(width) + 0.5) * columns / width).astype(np.float32)
    spatial = np.float32(COMPACTNESS**2)
    lightness = np.float32((100 / 255) ** 2)  # OpenCV stretches L from 0..100 to 0..255
    for k in range(len(centres)):
        cl, ca, cb, cy, cx = centres[k]
        left, right = np.searchsorted(xs, cx - 1), np.searchsorted(xs, cx + 1)
        for y in range(np.searchsorted(ys, cy - 1), np.searchsorted(ys, cy + 1)):
            vertical = (ys[y] - cy) ** 2
            # Unsigned indices cannot wrap around, which lets the compiler vectorise the loop.
            for x in range(np.uint64(left), np.uint64(right)):
                distance = (
                    lightness * (lab[0, y, x] - cl) ** 2
                    + (lab[1, y, x] - ca) ** 2
                    + (lab[2, y, x] - cb) ** 2
                    + spatial * (vertical + (xs[x] - cx) ** 2)
                )
                ids[y, x] = k if distance < best[y, x] else ids[y, x]
                best[y, x] = min(distance, best[y, x])


def _connect(ids: np.ndarray, colours: np.ndarray, smallest: float) -> np.ndarray:
    """Number the connected pieces of `ids`, merging those under `smallest` pixels into others.

    It works on horizontal runs of one id, which are far fewer than the pixels.
    """
    width = ids.shape[1]
    changes = np.ones(ids.shape, bool)
    changes[:, 1:] = ids[:, 1:] != ids[:, :-1]
    starts = np.flatnonzero(changes)
    lengths = np.diff(starts, append=ids.size)
    clusters = ids.ravel()[starts]

    pairs = _touching_runs(starts, lengths, width)
    pieces = _pieces(pairs, clusters)
    sizes = np.bincount(pieces, lengths, len(pieces))
    kept = sizes >= min(smallest, sizes.max())
    owners = _absorb(pieces[pairs], colours[clusters], np.where(kept, kept.cumsum() - 1, -1))
    return owners[pieces].astype(np.uint16).repeat(lengths).reshape(ids.shape)


@njit(cache=True, nogil=True)
def _touching_runs(starts: np.ndarray, lengths: np.ndarray, width: int) -> np.ndarray:
    """The pairs (P, 2) of runs that share an edge."""
    pairs = np.empty((3 * len(starts), 2), np.int32)
    found = above = 0
    for run, start in enumerate(starts):
        if start % width:
            pairs[found] = run - 1, run
            found += 1
        end = start + lengths[run] - width
        while starts[above] < end:
            pairs[found] = above, run
            found += 1
            if starts[above] + lengths[above] > end:
                break
            above += 1
    return pairs[:found]


@njit(cache=True, nogil=True)
def _pieces(pairs: np.ndarray, clusters: np.ndarray) -> np.ndarray:
    """For each run, the first run of its connected piece (by union-find)."""
    parent = np.arange(len(clusters))
    for a, b in pairs:
        if clusters[a] == clusters[b]:
            while parent[a] != a:
                a = parent[a]
            while parent[b] != b:
                b = parent[b]
            parent[max(a, b)] = min(a, b)
    for run in range(len(parent)):
        parent[run] = parent[parent[run]]
    return parent


@njit(cache=True, nogil=True)
def _absorb(pairs: np.ndarray, colours: np.ndarray, owners: np.ndarray) -> np.ndarray:
    """Give each piece without an owner (-1) that of the touching piece nearest in colour."""
    growing = True
    while growing:
        growing = False
        settled = owners >= 0
        best = np.full(len(owners), np.inf)
        for a, b in pairs:
            if settled[a] != settled[b]:
                host, guest = (a, b) if settled[a] else (b, a)
                distance = 0.0
                for channel in range(3):
                    distance += (colours[a, channel] - colours[b, channel]) ** 2
                if distance < best[guest]:
                    best[guest], owners[guest], growing = distance, owners[host], True
    return owners
