"""Merge the shards' histograms into one threshold per class."""

import math
from pathlib import Path

import numpy as np

from tdodif.files import read_table, write_table
from tdodif.labels.prediction import LEVELS, level_of, level_of_probability, log_odds
from tdodif.labels.thresholds import class_thresholds, empty_histogram
from tdodif.parallel import Workers, progress
from tdodif.stages.selection import Selection
from tdodif.store import read_counts

COLUMNS = ("class", "threshold", "pixels_predicted", "pixels_kept", "log_odds")


def thresholds(
    out: Path,
    *,
    workers: Workers,
    target: Selection,
    histograms: Path,
    names: list[str],
    portion: float,
    floor: float = 0,
) -> None:
    shards = {frame.shard for frame in target.frames()}
    counts = empty_histogram(len(names))
    for shard in progress(shards, len(shards), "thresholds"):
        counts += read_counts(histograms / f"{shard}.h5", "histogram")["pixels"]
    levels = class_thresholds(counts, portion).clip(min=level_of_probability(floor))
    rows = []
    for name, pixels, level in zip(names, counts, levels, strict=True):
        odds = float(log_odds(level)) if level < LEVELS else None
        probability = None if odds is None else 1 / (1 + math.exp(-odds))
        rows.append((name, probability, pixels.sum(), pixels[level:].sum(), odds))
    write_table(out, COLUMNS, rows)


def read_thresholds(path: Path) -> np.ndarray:
    cells = [row["log_odds"] for row in read_table(path)]
    return np.array([level_of(float(cell)) if cell else LEVELS for cell in cells])
