"""Eq. 2: from a network's coarse logits to a class and a confidence at every pixel."""

import math
from typing import NamedTuple

import cv2
import numpy as np
from numba import njit

# Confidence is the log-odds of the likeliest class, log(p / (1 - p)), because p itself rounds
# to 1 on most of a road. It is kept as a 16-bit level, so that histograms of it are exact.
LEVELS = 2**16
_LEVELS_PER_UNIT = 512
_LOWEST = -8  # 254 equally likely classes give -5.5

_ROWS_AT_ONCE = 8  # of all classes' logits: few enough to stay in the processor's cache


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
    count, rows, _ = logits.shape
    height, width = size or logits.shape[1:]
    # A ring of the rows that one strip needs, enlarged along x, for the kernel to blend along y.
    wide = np.empty((math.ceil(_ROWS_AT_ONCE * rows / height) + 2, count, width), np.float32)
    enlarged = 0

    classes = np.empty((height, width), np.uint8)
    confidence = np.empty((height, width), np.uint16)
    for start in range(0, height, _ROWS_AT_ONCE):
        strip = slice(start, start + _ROWS_AT_ONCE)
        _, lowest, _ = _between(min(strip.stop, height) - 1, height, rows)
        while enlarged <= lowest:
            cv2.resize(logits[:, enlarged], (width, count), wide[enlarged % len(wide)])
            enlarged += 1
        margin, rivals = _rank(wide, rows, start, height, classes[strip])
        odds = margin - np.log(np.exp(rivals, out=rivals).sum(axis=1))
        confidence[strip] = np.clip((odds - _LOWEST) * _LEVELS_PER_UNIT, 0, LEVELS - 1)
    return Prediction(logits, classes, confidence)


@njit(cache=True, nogil=True)
def _between(pixel: int, pixels: int, cells: int) -> tuple[int, int, np.float32]:
    """The two cells around a pixel's centre, and the weight of the second."""
    position = max((pixel + 0.5) * cells / pixels - 0.5, 0.0)
    first = int(position)
    return first, min(first + 1, cells - 1), np.float32(position - first)


@njit(cache=True, nogil=True)
def _rank(
    wide: np.ndarray, cells: int, start: int, height: int, classes: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Fill in a strip's `classes`. Return the winner's lead over the runner-up, and every logit
    less the runner-up's, with the winner's own out of the way."""
    ring, count, width = wide.shape
    negligible = np.float32(-30)  # and far above where exp() turns slow
    margin = np.empty(classes.shape, np.float32)
    rivals = np.empty((len(classes), count, width), np.float32)
    for y in range(len(classes)):
        above, below, weight = _between(start + y, height, cells)
        best = np.full(width, -np.inf, np.float32)
        second = best.copy()
        winner = np.zeros(width, np.int32)
        for c in range(count):
            upper, lower, row = wide[above % ring, c], wide[below % ring, c], rivals[y, c]
            for x in range(width):
                row[x] = upper[x] + weight * (lower[x] - upper[x])
            for x in range(width):
                value, leader = row[x], best[x]
                second[x] = max(second[x], min(value, leader))
                winner[x] = np.int32(c) if value > leader else winner[x]
                best[x] = max(value, leader)
        for c in range(count):
            row = rivals[y, c]
            for x in range(width):
                row[x] = negligible if winner[x] == c else max(row[x] - second[x], negligible)
        for x in range(width):
            classes[y, x] = winner[x]
            margin[y, x] = best[x] - second[x]
    return margin, rivals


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
            upper = logits[c, top, left] + across * (logits[c, top, right] - logits[c, top, left])
            lower = logits[c, bottom, left]
            lower += across * (logits[c, bottom, right] - lower)
            values[c] = upper + down * (lower - upper)
        values -= values.max()
        np.exp(values, values)
        values /= values.sum()
    return result
