"""Giving a source frame a target frame's light, haze and colour, while its labels stay true."""

from functools import cache

import cv2
import numpy as np

from tdodif.data.images import Size, Window, fit_within, resize_image

MEASURED_SIDE = 480
_GRID = 64, 48  # columns and rows of the smooth fields
_REACH = 0.05, 0.2  # of their smoothing, as a share of the width
_MAX_NOISE = 3  # grey levels
_NOISE_SIDE = 1024
_PATCHES = 160, 48, 16  # across the image, at each scale
_MAX_MOTTLE = 1.4  # grey levels, at the finest
_QUALITY = 70, 100
_MAX_GAIN = 1.5  # more would turn a plain sky's noise into texture
_WHOLE = slice(None), slice(None)


def restyle(
    image: np.ndarray, example: np.ndarray, rng: np.random.Generator, window: Window = _WHOLE
) -> np.ndarray:
    """The `window` of `image`, as if recorded in `example`'s weather. All are (H, W, 3) uint8."""
    values = relight(image, example, rng.uniform(*_REACH), window)
    size = image.shape[0], image.shape[1]
    values += cv2.merge([_enlarged(_patches(size, rng), size, window)] * 3)
    return _recorded(values, rng)


def relight(
    image: np.ndarray, example: np.ndarray, reach: float, window: Window = _WHOLE
) -> np.ndarray:
    """`image` with the local mean colour and contrast that `example` has at the same place.

    Fog thickens towards the vanishing point in any driving frame, so place stands in for depth.
    Their sizes may differ. The result is float32, and may leave 0..255.
    """
    own_mean, own_contrast = _look(image, reach)
    mean, contrast = _look(example, reach)
    gain = np.minimum(contrast / own_contrast, _MAX_GAIN)[..., None].repeat(3, axis=2)
    size = image.shape[0], image.shape[1]
    gain, offset = (_enlarged(field, size, window) for field in (gain, mean - gain * own_mean))
    return image[window] * gain + offset


def _enlarged(field: np.ndarray, size: Size, window: Window) -> np.ndarray:
    """The `window` of a coarse field that is stretched to `size`."""
    (top, bottom, _), (left, right, _) = map(slice.indices, window, size, strict=True)
    down, across = np.divide(field.shape[:2], size)
    to_field = [[across, 0, (left + 0.5) * across - 0.5], [0, down, (top + 0.5) * down - 0.5]]
    options = {"flags": cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP, "borderMode": cv2.BORDER_REPLICATE}
    return cv2.warpAffine(field, np.array(to_field), (right - left, bottom - top), **options)  # type: ignore[call-overload]


def _patches(size: Size, rng: np.random.Generator) -> np.ndarray:
    """Real fog is patchy, and an encoder that never saw that takes it for trees or walls."""
    height, width = fit_within(size, MEASURED_SIDE)
    total = np.zeros((height, width), np.float32)
    for cells in _PATCHES:
        grain = rng.standard_normal((max(2, cells * height // width), cells), np.float32)
        strength = rng.uniform(0, _MAX_MOTTLE) * (_PATCHES[0] / cells) ** 0.5
        total += cv2.resize(strength * grain, (width, height), interpolation=cv2.INTER_CUBIC)
    return total


def _recorded(values: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """With a camera's noise and compression, which come after the fog and so do not fade in it."""
    noisy = with_noise(values, _MAX_NOISE, rng)
    quality = cv2.IMWRITE_JPEG_QUALITY, int(rng.integers(*_QUALITY))
    _, jpeg = cv2.imencode(".jpg", cv2.cvtColor(noisy, cv2.COLOR_RGB2BGR), quality)
    return cv2.cvtColor(np.asarray(cv2.imdecode(jpeg, cv2.IMREAD_COLOR)), cv2.COLOR_BGR2RGB)


def with_noise(
    values: np.ndarray, most: float, rng: np.random.Generator, gain: float = 1
) -> np.ndarray:
    """(H, W, 3) uint8: `gain` times the values, with noise of up to `most` grey levels."""
    strength = rng.uniform(0, most)
    return cv2.addWeighted(values, gain, _noise(values.shape, rng), strength, 0, dtype=cv2.CV_8U)


def _noise(shape: tuple[int, ...], rng: np.random.Generator) -> np.ndarray:
    """(H, W, 3) of standard normal values, cut from one sheet: drawing them takes far longer."""
    sheet = _sheet(_NOISE_SIDE * (1 + max(shape) // _NOISE_SIDE))
    top, left = rng.integers(len(sheet) - np.array(shape[:2]) + 1)
    return sheet[top : top + shape[0], left : left + shape[1]]


@cache
def _sheet(side: int) -> np.ndarray:
    return np.random.default_rng(0).standard_normal((side, side, 3), np.float32)


def measurable(image: np.ndarray) -> np.ndarray:
    """As much of an image as its look depends on."""
    size = fit_within((image.shape[0], image.shape[1]), MEASURED_SIDE)
    return resize_image(image, size)


def _look(image: np.ndarray, reach: float) -> tuple[np.ndarray, np.ndarray]:
    values = measurable(image).astype(np.float32)
    mean = _smooth(values, reach)
    detail = values - cv2.resize(mean, values.shape[1::-1])
    return mean, np.sqrt(_smooth(detail * detail, reach).mean(axis=2) + 1)


def _smooth(values: np.ndarray, reach: float) -> np.ndarray:
    coarse = cv2.resize(values, _GRID, interpolation=cv2.INTER_AREA)
    return cv2.GaussianBlur(coarse, (0, 0), _GRID[0] * reach)
