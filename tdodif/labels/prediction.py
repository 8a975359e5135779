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
_SERIES = tuple(np.float32(1 / (32**n * math.factorial(n))) for n in range(4))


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
    confidence = np.empty(size or logits.shape[1:], np.uint16)
    return Prediction(logits, _decoded(logits, confidence.shape, confidence), confidence)


def likeliest_classes(logits: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    """Just the `classes` that `decode` gives, at half of its cost."""
    return _decoded(np.ascontiguousarray(logits, np.float32), size, None)


def _decoded(
    logits: np.ndarray, size: tuple[int, ...], confidence: np.ndarray | None
) -> np.ndarray:
    """The classes. It also fills in any `confidence`."""
    (count, rows, _), (height, width) = logits.shape, size
    # A ring of the rows that one strip needs, enlarged along x, for the kernel to blend along y.
    wide = np.empty((math.ceil(_ROWS_AT_ONCE * rows / height) + 2, count, width), np.float32)
    enlarged = 0

    classes = np.empty((height, width), np.uint8)
    for start in range(0, height, _ROWS_AT_ONCE):
        strip = slice(start, start + _ROWS_AT_ONCE)
        _, lowest, _ = _between(min(strip.stop, height) - 1, height, rows)
        while enlarged <= lowest:
            cv2.resize(logits[:, enlarged], (width, count), wide[enlarged % len(wide)])
            enlarged += 1
        margin, rivals = _rank(wide, rows, start, height, classes[strip], confidence is not None)
        if confidence is not None:
            odds = margin - cv2.log(rivals)
            confidence[strip] = ((odds - _LOWEST) * _LEVELS_PER_UNIT).clip(0, LEVELS - 1)
    return classes


@njit(cache=True, nogil=True)
def _between(pixel: int, pixels: int, cells: int) -> tuple[int, int, np.float32]:
    """The two cells around a pixel's centre, and the weight of the second."""
    position = max((pixel + 0.5) * cells / pixels - 0.5, 0.0)
    first = int(position)
    return first, min(first + 1, cells - 1), np.float32(position - first)


@njit(cache=True, nogil=True, fastmath={"contract"})
def _rank(
    wide: np.ndarray, cells: int, start: int, height: int, classes: np.ndarray, with_rivals: bool
) -> tuple[np.ndarray, np.ndarray]:
    """Fill in a strip's `classes`. Return the winner's lead over the runner-up, and the summed
    probability of all its rivals as a multiple of the runner-up's."""
    ring, count, width = wide.shape
    margin = np.empty(classes.shape, np.float32)
    rivals = np.zeros(classes.shape, np.float32)
    for y in range(len(classes)):
        above, below, weight = _between(start + y, height, cells)
        upper, lower = wide[above % ring], wide[below % ring]
        best = np.full(width, -np.inf, np.float32)
        second = best.copy()
        winner = np.zeros(width, np.int32)
        for c in range(count):
            for x in range(width):
                value, leader = _blend(upper[c, x], lower[c, x], weight), best[x]
                # Written so that no store is conditional, which is slow on AMD without AVX-512.
                second[x] = min(leader, max(value, second[x]))
                winner[x] = max(winner[x], np.int32(c) if value > leader else np.int32(0))
                best[x] = max(value, leader)
        for c in range(count if with_rivals else 0):
            for x in range(width):
                rivals[y, x] += _exp_up_to_one(_blend(upper[c, x], lower[c, x], weight) - second[x])
        for x in range(width):
            classes[y, x] = winner[x]
            margin[y, x] = best[x] - second[x]
            rivals[y, x] = max(rivals[y, x] - 1, 1)  # the winner was counted as 1
    return margin, rivals


@njit(cache=True, nogil=True)
def _blend(first: np.float32, second: np.float32, weight: np.float32) -> np.float32:
    return first + weight * (second - first)


@njit(cache=True, nogil=True)
def _exp_up_to_one(power: np.float32) -> np.float32:
    """min(exp(power), 1) to within 1e-5, in arithmetic that compiles to vector instructions.

    It is the cubic Taylor series of exp(power / 32), raised to the 32nd power.
    """
    x = max(min(power, np.float32(0)), np.float32(-30))
    result = _SERIES[0] + x * (_SERIES[1] + x * (_SERIES[2] + x * _SERIES[3]))
    for _ in range(5):
        result *= result
    return result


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
