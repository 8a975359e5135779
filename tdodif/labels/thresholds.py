"""Eq. 3: keep the most confident portion of each class's pixels, over the whole target set."""

import numpy as np
from numba import njit

from tdodif.data.classes import IGNORE
from tdodif.labels.prediction import LEVELS, Prediction


def empty_histogram(class_count: int) -> np.ndarray:
    """Pixels by predicted class and confidence level. Histograms merge by addition."""
    return np.zeros((class_count, LEVELS), np.int64)


def add_to_histogram(histogram: np.ndarray, prediction: Prediction) -> None:
    _count(histogram, prediction.classes.ravel(), prediction.confidence.ravel())


@njit(cache=True, nogil=True)
def _count(histogram: np.ndarray, classes: np.ndarray, confidence: np.ndarray) -> None:
    for pixel, predicted in enumerate(classes):
        if predicted < len(histogram):
            histogram[predicted, confidence[pixel]] += 1


def class_thresholds(histogram: np.ndarray, portion: float) -> np.ndarray:
    """(C,) the highest level that `portion` of each class's pixels reach.

    Pixels that tie with the last one kept are kept too. A class that is never predicted gets
    LEVELS, which no pixel reaches.
    """
    reaching = np.cumsum(histogram[:, ::-1], axis=1)[:, ::-1]
    wanted = np.ceil(np.round(portion * reaching[:, :1], 6))
    return np.where(wanted[:, 0] > 0, (reaching >= wanted).sum(axis=1) - 1, LEVELS)


def confident_labels(prediction: Prediction, thresholds: np.ndarray) -> np.ndarray:
    """Eq. 3: (H, W) uint8, the predicted class where it reaches its threshold, else IGNORE."""
    per_class = np.full(256, LEVELS, np.int32)
    per_class[: len(thresholds)] = thresholds
    classes, confidence = prediction.classes, prediction.confidence
    if classes.shape != confidence.shape:
        raise ValueError("a prediction's classes and confidence must have one shape")
    return _keep(classes.ravel(), confidence.ravel(), per_class).reshape(classes.shape)


@njit(cache=True, nogil=True)
def _keep(classes: np.ndarray, confidence: np.ndarray, thresholds: np.ndarray) -> np.ndarray:
    labels = np.empty_like(classes)
    for pixel in range(len(classes)):
        predicted = classes[pixel]
        labels[pixel] = predicted if confidence[pixel] >= thresholds[predicted] else IGNORE
    return labels
