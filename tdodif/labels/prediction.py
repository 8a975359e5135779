"""Eq. 2: from a network's coarse logits to a class and a confidence at every pixel."""

import math
from typing import NamedTuple

import numpy as np
from numba import njit

from tdodif.labels.exponentials import lifted_exp, lifted_log

# Confidence is the log-odds of the likeliest class, log(p / (1 - p)), because p itself rounds
# to 1 on most of a road. It is kept as a 16-bit level, so that histograms of it are exact.
LEVELS = 2**16
_LEVELS_PER_UNIT = 512
_LOWEST = -8  # 254 equally likely classes give -5.5


class Prediction(NamedTuple):
    logits: np.ndarray  # (C, h, w) float32
    classes: np.ndarray  # (H, W) uint8; IGNORE where a pixel must get no label
    confidence: np.ndarray  # (H, W) uint16 levels; see `log_odds`


def log_odds(level: np.ndarray) -> np.ndarray:
    """The least log-odds that reaches each confidence level."""
    return level / _LEVELS_PER_UNIT + _LOWEST


def level_of(odds: float) -> int:
    return int((odds - _LOWEST) * _LEVELS_PER_UNIT)


def level_of_probability(probability: float) -> int:
    return max(0, level_of(math.log(probability / (1 - probability)))) if probability else 0


def decode(logits: np.ndarray, size: tuple[int, int] | None = None) -> Prediction:
    """Enlarge (C, h, w) logits bilinearly to `size`, without ever holding the enlarged logits."""
    logits = np.ascontiguousarray(logits, np.float32)
    classes, confidence = (np.empty(size or logits.shape[1:], t) for t in (np.uint8, np.uint16))
    _decode(logits, logits.max(axis=0), classes, confidence)
    return Prediction(logits, classes, confidence)


def likeliest_classes(logits: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    """Just the `classes` that `decode` gives, at half of its cost."""
    logits, classes = np.ascontiguousarray(logits, np.float32), np.empty(size, np.uint8)
    _decode(logits, logits.max(axis=0), classes, None)
    return classes


@njit(cache=True, nogil=True, fastmath={"contract"})
def _decode(
    logits: np.ndarray, highest: np.ndarray, classes: np.ndarray, confidence: np.ndarray | None
) -> None:
    """Fill in the maps. The inner loops take one pixel from each gap between two cells of a row,
    so that they read neighbouring logits and compile to vector instructions."""
    (count, _, cells), (height, width) = logits.shape, classes.shape
    columns, weights = _pixels_by_gap(width, cells)
    row = np.empty((count, cells + 2), np.float32)
    for y in range(height):
        _blend_row(logits, highest, y, height, row)
        for turn in range(len(columns)):
            winners, levels = _rank(row, weights[turn], confidence)
            _scatter(winners, columns[turn], classes[y])
            if confidence is not None:
                _scatter(levels, columns[turn], confidence[y])


@njit(cache=True, nogil=True)
def _scatter(values: np.ndarray, columns: np.ndarray, pixels: np.ndarray) -> None:
    for gap in range(len(columns)):
        if columns[gap] < len(pixels):
            pixels[columns[gap]] = values[gap]


@njit(cache=True, nogil=True, fastmath={"contract"})
def _rank(
    row: np.ndarray, weights: np.ndarray, confidence: np.ndarray | None
) -> tuple[np.ndarray, np.ndarray]:
    """The class of one pixel in each gap of a row and, for any `confidence` map, its level."""
    gaps = len(weights)
    best, rivals = np.full(gaps, -np.inf, np.float32), np.zeros(gaps, np.float32)
    winners, levels = np.zeros(gaps, np.int32), np.empty(gaps, np.int32)
    for c in range(len(row)):
        left, right = row[c, :-1], row[c, 1:]
        for g in range(gaps):
            value, leader = _blend(left[g], right[g], weights[g]), best[g]
            # No store is conditional, which would be slow on AMD without AVX-512.
            winners[g] = max(winners[g], np.int32(c) if value > leader else np.int32(0))
            best[g] = max(value, leader)
            if confidence is not None:  # decided when it compiles
                rivals[g] += lifted_exp(min(value, leader))
    for g in range(0 if confidence is None else gaps):
        above_lowest = best[g] - lifted_log(rivals[g]) - np.float32(_LOWEST)
        steps = above_lowest * np.float32(_LEVELS_PER_UNIT)
        levels[g] = np.int32(min(max(steps, np.float32(0)), np.float32(LEVELS - 1)))
    return winners, levels


@njit(cache=True, nogil=True)
def _pixels_by_gap(width: int, cells: int) -> tuple[np.ndarray, np.ndarray]:
    """(turns, cells + 1): the pixels before, between and after a row's cells, with `width` where
    a gap has no more, and the weight of the cell that follows each."""
    turns = -(-width // cells)
    columns = np.full((turns, cells + 1), width, np.uint32)
    weights, taken = np.zeros(columns.shape, np.float32), np.zeros(cells + 1, np.int64)
    for x in range(width):
        gap, beyond = divmod((2 * x + 1) * cells + width, 2 * width)
        columns[taken[gap], gap], weights[taken[gap], gap] = x, beyond / (2 * width)
        taken[gap] += 1
    return columns, weights


@njit(cache=True, nogil=True, fastmath={"contract"})
def _blend_row(
    logits: np.ndarray, highest: np.ndarray, y: int, height: int, row: np.ndarray
) -> None:
    """Fill in `row` with the cells at a pixel's height, and with the outermost ones twice. They are
    lowered to at most 0, which softmax cannot tell."""
    count, rows, cells = logits.shape
    above, below, down = _between(y, height, rows)
    ceiling = highest[above] + down * (highest[below] - highest[above])
    for c in range(count):
        upper, lower, inner = logits[c, above], logits[c, below], row[c, 1:]
        for x in range(cells):
            inner[x] = _blend(upper[x], lower[x], down) - ceiling[x]
        row[c, 0], row[c, -1] = row[c, 1], row[c, -2]


@njit(cache=True, nogil=True)
def _between(pixel: int, pixels: int, cells: int) -> tuple[int, int, np.float32]:
    """The two cells around a pixel's centre, and the weight of the second."""
    position = max((pixel + 0.5) * cells / pixels - 0.5, 0.0)
    first = int(position)
    return first, min(first + 1, cells - 1), np.float32(position - first)


@njit(cache=True, nogil=True)
def _blend(first: np.float32, second: np.float32, weight: np.float32) -> np.float32:
    return first + weight * (second - first)


@njit(cache=True, nogil=True)
def probabilities_at(logits: np.ndarray, size: tuple[int, int], pixels: np.ndarray) -> np.ndarray:
    """(N, C) softmax of the logits enlarged to `size`, at N flat pixel indices."""
    count, rows, columns = logits.shape
    result = np.empty((len(pixels), count), np.float32)
    for n, pixel in enumerate(pixels):
        top, bottom, down = _between(pixel // size[1], size[0], rows)
        left, right, across = _between(pixel % size[1], size[1], columns)
        values = result[n]
        for c in range(count):
            upper = _blend(logits[c, top, left], logits[c, top, right], across)
            lower = _blend(logits[c, bottom, left], logits[c, bottom, right], across)
            values[c] = _blend(upper, lower, down)
        values -= values.max()
        np.exp(values, values)
        values /= values.sum()
    return result
