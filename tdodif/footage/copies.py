"""Finds frames that are the same picture, though encoded or sized differently."""

from collections.abc import Iterator

import cv2
import numpy as np

from tdodif.footage.looks import is_blank

BLOCK = 2048  # looks on each side of one matrix product
CANDIDATES = 4
LEAST_CORRELATION = 0.9
# A little more than mixing up video's range of 16..235 with the full range does.
RANGE_GAIN, RANGE_SHIFT = 1.22, 20
# Relative to the strength of a picture's shapes. A second's drive in dense fog changes them by
# 0.19 and 1.0 or more, and H.264 at crf 30 by up to 0.1 and 0.5.
TYPICAL_CHANGE, LARGEST_CHANGE = 0.15, 0.8


def find_copies(wanted: np.ndarray, among: np.ndarray) -> Iterator[tuple[int, int]]:
    """The index of each LOOK in `wanted` that has a copy in `among`, and that of the best one."""
    for start in range(0, len(wanted), BLOCK):
        block = wanted[start : start + BLOCK]
        correlations, candidates = _most_alike(block, among)
        for index in np.flatnonzero(~is_blank(block)):
            alike = candidates[index, correlations[index] > LEAST_CORRELATION]
            gaps = [(_gap(block[index], among[other]), int(other)) for other in alike]
            if gaps and min(gaps)[0] < 1:
                yield start + int(index), min(gaps)[1]


def _most_alike(wanted: np.ndarray, among: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The correlations and indices, both (len(wanted), CANDIDATES), of the closest sketches."""
    sketches = _sketches(wanted)
    best = np.full((len(wanted), CANDIDATES), LEAST_CORRELATION, np.float32)
    indices = np.zeros(best.shape, int)
    for start in range(0, len(among), BLOCK):
        correlations = sketches @ _sketches(among[start : start + BLOCK]).T
        rows = np.arange(len(wanted))
        # Few rows find anything better in a block, which makes this much faster than sorting.
        while len(rows):
            better = correlations.max(1) > best[rows].min(1)
            rows, correlations = rows[better], correlations[better]
            found = np.arange(len(rows)), correlations.argmax(1)
            worst = rows, best[rows].argmin(1)
            best[worst], indices[worst] = correlations[found], start + found[1]
            correlations[found] = -1
    return best, indices


def _sketches(looks: np.ndarray) -> np.ndarray:
    """Unit vectors of coarse steps from left to right, since all roads share their horizon."""
    stacked = looks["grey"].reshape(-1, 32).astype(np.float32)
    coarse = cv2.resize(stacked, (16, 6 * len(looks)), interpolation=cv2.INTER_AREA)
    steps = np.diff(coarse).reshape(len(looks), -1)
    return steps / (np.linalg.norm(steps, axis=1, keepdims=True) + 1e-6)


def _gap(one: np.ndarray, other: np.ndarray) -> float:
    """How much two LOOKs differ, where 1 is the most that encoding and resizing explain."""
    if abs(one["grey"].mean() - other["grey"].mean()) > RANGE_SHIFT:
        return np.inf
    shapes, other_shapes = _shapes(one["grey"]), _shapes(other["grey"])
    strength = shapes.std() + 1e-6
    gain = np.clip(strength / (other_shapes.std() + 1e-6), 1 / RANGE_GAIN, RANGE_GAIN)
    change = (shapes - gain * other_shapes) / strength
    # Grey pictures of fog are alike even a second apart. Colourful ones are not, and so may
    # differ by as much as compression does to a very small video.
    colour = min(_shapes(look["red"])[2:9].std() for look in (one, other)) / strength
    slack = np.interp(colour, (0.2, 0.25), (1, 1.7))
    return float(max(change.std() / TYPICAL_CHANGE, np.abs(change).max() / LARGEST_CHANGE) / slack)


def _shapes(thumbnail: np.ndarray) -> np.ndarray:
    """Without the finest grain, which resizing alters, or the shading that all roads share."""
    cells = thumbnail.astype(np.float32)
    return cv2.GaussianBlur(cells, (0, 0), 0.7) - cv2.GaussianBlur(cells, (0, 0), 2)
