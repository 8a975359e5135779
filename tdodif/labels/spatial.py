"""Eq. 5: spread pseudo labels within superpixels."""

import numpy as np
from numba import njit

from tdodif.data.classes import IGNORE


def diffuse_spatial(
    labels: np.ndarray, predicted: np.ndarray, superpixels: np.ndarray
) -> np.ndarray:
    """An unlabelled pixel takes its predicted class if any pixel of its superpixel has that label.

    All three are (H, W): uint8 pseudo labels, uint8 predicted classes, and ids from 0.
    """
    if not labels.shape == predicted.shape == superpixels.shape:
        raise ValueError("labels, predictions and superpixels must have one shape")
    return _spread(labels.ravel(), predicted.ravel(), superpixels.ravel()).reshape(labels.shape)


@njit(cache=True, nogil=True)
def _spread(labels: np.ndarray, predicted: np.ndarray, superpixels: np.ndarray) -> np.ndarray:
    present = np.zeros((superpixels.max() + 1, 256), np.bool_)
    for pixel, label in enumerate(labels):
        present[superpixels[pixel], label] = True
    result = labels.copy()
    for pixel, label in enumerate(labels):
        if label == IGNORE and present[superpixels[pixel], predicted[pixel]]:
            result[pixel] = predicted[pixel]
    return result
