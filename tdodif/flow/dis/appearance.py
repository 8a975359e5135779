"""Compare (h, w) float32 grey images in ways that fog, which lowers contrast, hardly affects."""

import cv2
import numpy as np

NOISE = 3.0  # grey levels; fainter texture is not amplified to full contrast
FLAT = 2.0  # grey levels; areas that vary less than this look alike


def local_mean(image: np.ndarray, window: int) -> np.ndarray:
    """The mean around each pixel, with weights that fall to zero at a distance of `window`."""
    return cv2.blur(cv2.blur(image, (window, window)), (window, window))


def local_deviation(image: np.ndarray, window: int) -> np.ndarray:
    """The standard deviation around each pixel, weighted as in `local_mean`."""
    variance = local_mean(image**2, window) - local_mean(image, window) ** 2
    return np.sqrt(variance.clip(min=0))


def texture(grey: np.ndarray) -> np.ndarray:
    """`grey` in 0..255 with local brightness and contrast taken out: mostly within -2..2."""
    detail = cv2.GaussianBlur(grey, (0, 0), 0.6) - local_mean(grey, 15)
    return detail / np.sqrt(local_mean(detail**2, 15) + NOISE**2)


def as_bytes(texture: np.ndarray) -> np.ndarray:
    """A texture as uint8, the only type that OpenCV's matchers take."""
    return (128 + 50 * texture).clip(0, 255).astype(np.uint8)


def mismatch(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """0 where two aligned grey images vary alike or not at all; about 0.7 where unrelated."""
    spread = local_deviation(a, 5) + local_deviation(b, 5)
    return local_deviation(a - b, 5) / (spread + FLAT)


def shrink(image: np.ndarray, pixels: int) -> tuple[np.ndarray, np.ndarray]:
    """`image` with about `pixels` at most, and the 3x3 matrix from old to new positions."""
    height, width = image.shape
    scale = min(1.0, (pixels / image.size) ** 0.5)
    size = round(width * scale), round(height * scale)
    small = cv2.resize(image, size, interpolation=cv2.INTER_AREA)
    x, y = size[0] / width, size[1] / height
    return small, np.array([[x, 0, (x - 1) / 2], [0, y, (y - 1) / 2], [0, 0, 1]])
