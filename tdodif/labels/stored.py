"""A round's predictions and thresholds, between the stages that make and use them."""

import math
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from tdodif.data.bonnet import Hide
from tdodif.data.classes import IGNORE
from tdodif.data.manifest import Frame
from tdodif.files import read_table, write_table
from tdodif.labels.prediction import LEVELS, Prediction, decode, level_of, log_odds
from tdodif.store import PREDICTIONS

_COLUMNS = ("class", "threshold", "pixels_predicted", "pixels_kept", "log_odds")


def read_prediction(store: Path, frame: Frame, hide: Hide) -> Prediction:
    prediction = decode(*PREDICTIONS.read(store, frame))
    hide(frame, prediction.classes, IGNORE)
    return prediction


def write_thresholds(
    path: Path, names: Sequence[str], histogram: np.ndarray, levels: np.ndarray
) -> None:
    rows = []
    for name, pixels, level in zip(names, histogram, levels, strict=True):
        odds = float(log_odds(level)) if level < LEVELS else None
        probability = None if odds is None else 1 / (1 + math.exp(-odds))
        rows.append((name, probability, pixels.sum(), pixels[level:].sum(), odds))
    write_table(path, _COLUMNS, rows)


def read_thresholds(path: Path) -> np.ndarray:
    cells = [row["log_odds"] for row in read_table(path)]
    return np.array([level_of(float(cell)) if cell else LEVELS for cell in cells])
