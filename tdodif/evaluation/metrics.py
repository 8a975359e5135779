"""Intersection over union, as Cityscapes defines it."""

import numpy as np

from tdodif.data.classes import IGNORE


def confusion_matrix(truth: np.ndarray, predicted: np.ndarray, class_count: int) -> np.ndarray:
    """(C, C) pixels by true and predicted class, over the pixels that both maps label."""
    pairs = np.bincount((truth.astype(np.uint16) << 8 | predicted).ravel(), minlength=256 * 256)
    return pairs.reshape(256, 256)[:class_count, :class_count].copy()


def class_iou(confusion: np.ndarray) -> np.ndarray:
    """(..., C) percent; NaN for a class that is neither present nor predicted."""
    hits = np.diagonal(confusion, axis1=-2, axis2=-1)
    with np.errstate(invalid="ignore"):
        return 100 * hits / (confusion.sum(axis=-1) + confusion.sum(axis=-2) - hits)


def mean_iou(confusion: np.ndarray) -> np.ndarray:
    """Percent, over the classes in the ground truth, so predictions never change their number."""
    present = confusion.sum(axis=-1) > 0
    with np.errstate(invalid="ignore"):
        return np.where(present, class_iou(confusion), 0).sum(axis=-1) / present.sum(axis=-1)


def common_iou(confusion: np.ndarray, least_share: float) -> float:
    """Mean IoU between two models, without the classes so rare that theirs is chance."""
    return float(class_iou(confusion)[confusion.sum(1) > least_share * confusion.sum()].mean())


def coverage(labels: np.ndarray) -> float:
    """The share of pixels that have a label."""
    return np.count_nonzero(labels != IGNORE) / labels.size


def bootstrap_mean_iou(confusions: np.ndarray, draws: int = 1000) -> np.ndarray:
    """(draws,) mean IoU over resampled images, from one (C, C) matrix per image.

    The draws depend only on the number of images, so two models' results pair up.
    """
    images = len(confusions)
    counts = np.random.default_rng(0).multinomial(images, np.full(images, 1 / images), draws)
    return mean_iou(np.tensordot(counts.astype(float), confusions.astype(float), axes=1))
