"""Giving a source frame a target frame's light, haze and colour, while its labels stay true."""

import io

import cv2
import numpy as np
from PIL import Image

from tdodif.data.images import fit_within, resize_image

_MEASURED_SIDE = 480
_GRID = 64, 48  # columns and rows of the smooth fields
_REACH = 0.05, 0.2  # of their smoothing, as a share of the width
_MAX_NOISE = 3  # grey levels
_PATCHES = 160, 48, 16  # across the image, at each scale
_MAX_MOTTLE = 1.4  # grey levels, at the finest
_QUALITY = 70, 100
_MAX_GAIN = 1.5  # more would turn a plain sky's noise into texture


def restyle(image: np.ndarray, example: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """`image` as if it were recorded in `example`'s weather. All are (H, W, 3) uint8."""
    return _recorded(_mottled(relight(image, example, rng.uniform(*_REACH)), rng), rng)


def relight(image: np.ndarray, example: np.ndarray, reach: float) -> np.ndarray:
    """`image` with the local mean colour and contrast that `example` has at the same place.

    Fog thickens towards the vanishing point in any driving frame, so place stands in for depth.
    Their sizes may differ. The result is float32, and may leave 0..255.
    """
    own_mean, own_contrast = _look(image, reach)
    mean, contrast = _look(example, reach)
    gain = np.minimum(contrast / own_contrast, _MAX_GAIN)[..., None].repeat(3, axis=2)
    gain, offset = (cv2.resize(x, image.shape[1::-1]) for x in (gain, mean - gain * own_mean))
    return image * gain + offset


def _mottled(values: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Real fog is patchy, and an encoder that never saw that takes it for trees or walls."""
    height, width = values.shape[:2]
    for cells in _PATCHES:
        grain = rng.standard_normal((max(2, cells * height // width), cells), np.float32)
        strength = rng.uniform(0, _MAX_MOTTLE) * (_PATCHES[0] / cells) ** 0.5
        values += (
            strength * cv2.resize(grain, (width, height), interpolation=cv2.INTER_CUBIC)[..., None]
        )
    return values


def _recorded(values: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """With a camera's noise and compression, which come after the fog and so do not fade in it."""
    noise = rng.uniform(0, _MAX_NOISE) * rng.standard_normal(values.shape, np.float32)
    picture, file = Image.fromarray((values + noise).clip(0, 255).astype(np.uint8)), io.BytesIO()
    picture.save(file, "JPEG", quality=int(rng.integers(*_QUALITY)))
    return np.array(Image.open(file))


def _look(image: np.ndarray, reach: float) -> tuple[np.ndarray, np.ndarray]:
    size = fit_within((image.shape[0], image.shape[1]), _MEASURED_SIDE)
    values = resize_image(image, size).astype(np.float32)
    mean = _smooth(values, reach)
    detail = values - cv2.resize(mean, size[::-1])
    return mean, np.sqrt(_smooth(detail * detail, reach).mean(axis=2) + 1)


def _smooth(values: np.ndarray, reach: float) -> np.ndarray:
    coarse = cv2.resize(values, _GRID, interpolation=cv2.INTER_AREA)
    return cv2.GaussianBlur(coarse, (0, 0), _GRID[0] * reach)
