"""Giving a source frame a target frame's light, haze and colour, while its labels stay true."""

import cv2
import numpy as np

from tdodif.data.images import fit_within, resize_image

_MEASURED_SIDE = 480
_GRID = 64, 48  # columns and rows of the smooth fields
_REACH = 0.05 * _GRID[0]
_MAX_GAIN = 1.5  # more would turn a plain sky's noise into texture


def restyle(image: np.ndarray, example: np.ndarray) -> np.ndarray:
    """`image` with the local mean colour and contrast that `example` has at the same place.

    Fog thickens towards the vanishing point in any driving frame, so place stands in for depth.
    Both are (H, W, 3) uint8, of any sizes.
    """
    own_mean, own_contrast = _look(image)
    mean, contrast = _look(example)
    gain = np.minimum(contrast / own_contrast, _MAX_GAIN)[..., None].repeat(3, axis=2)
    gain, offset = (cv2.resize(x, image.shape[1::-1]) for x in (gain, mean - gain * own_mean))
    return (image * gain + offset).clip(0, 255).astype(np.uint8)


def _look(image: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    size = fit_within((image.shape[0], image.shape[1]), _MEASURED_SIDE)
    values = resize_image(image, size).astype(np.float32)
    mean = _smooth(values)
    detail = values - cv2.resize(mean, size[::-1])
    return mean, np.sqrt(_smooth(detail * detail).mean(axis=2) + 1)


def _smooth(values: np.ndarray) -> np.ndarray:
    return cv2.GaussianBlur(cv2.resize(values, _GRID, interpolation=cv2.INTER_AREA), (0, 0), _REACH)
