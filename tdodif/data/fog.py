"""Homogeneous fog, as rendered for Foggy Cityscapes (Sakaridis et al., 2018).

`beta` is the attenuation per metre. Visibility is about 3 / beta metres.
"""

import cv2
import numpy as np
from scipy.ndimage import distance_transform_edt

from tdodif.data.camera import Camera
from tdodif.errors import UserError

# The published window radii are for images of this many pixels, and scale with the image's side.
REFERENCE_PIXELS = 2048 * 1024
GUIDE_RADIUS = 20
DARK_CHANNEL_RADIUS = 7
GUIDE_EPSILON = 1e-3


def transmittance(distance: np.ndarray, beta: float) -> np.ndarray:
    """The share of light, in 0..1, that survives `distance` metres (which may be infinite)."""
    return np.exp(-beta * distance) if beta else np.ones_like(distance)


def scatter(radiance: np.ndarray, transmitted: np.ndarray, light: np.ndarray) -> np.ndarray:
    """Koschmieder's law, I = t R + (1 - t) A, on arrays in 0..1 that broadcast together."""
    return transmitted * radiance + (1 - transmitted) * light


def render_fog(image: np.ndarray, depth: np.ndarray, camera: Camera, beta: float) -> np.ndarray:
    """Add fog to a clear uint8 RGB image (H, W, 3), and return the same kind of image.

    `depth` is float32 (H, W) in metres. Unknown (NaN) pixels take the nearest known depth.
    """
    radiance = image.astype(np.float32) / 255
    scale = (depth.size / REFERENCE_PIXELS) ** 0.5
    transmitted = transmittance(camera.distance(_fill_unknown(depth)), beta)
    transmitted = guided_filter(transmitted, radiance, max(1, round(GUIDE_RADIUS * scale)))
    light = atmospheric_light(radiance, max(1, round(DARK_CHANNEL_RADIUS * scale)))
    foggy = scatter(radiance, transmitted.clip(0, 1)[..., None], light)
    return np.rint(foggy * 255).astype(np.uint8)


def guided_filter(values: np.ndarray, guide: np.ndarray, radius: int) -> np.ndarray:
    """Move the edges of `values` (H, W) onto those of `guide` (H, W, 3), both float32 in 0..1.

    He et al.'s filter: a linear function of the guide's colour is fitted in every window, and
    each pixel averages the fits that cover it. Windows end at the image's border.
    """

    def total(array: np.ndarray) -> np.ndarray:
        window = (2 * radius + 1, 2 * radius + 1)
        flat = array.reshape(*values.shape, -1)
        sums = cv2.boxFilter(flat, -1, window, normalize=False, borderType=cv2.BORDER_CONSTANT)
        return sums.reshape(flat.shape)

    area = total(np.ones_like(values))

    def mean(array: np.ndarray) -> np.ndarray:
        return (total(array) / area).reshape(array.shape)

    def outer(colours: np.ndarray) -> np.ndarray:
        return colours[..., :, None] * colours[..., None, :]

    mean_guide, mean_values = mean(guide), mean(values)
    variance = mean(outer(guide)) - outer(mean_guide) + GUIDE_EPSILON * np.eye(3, dtype=np.float32)
    covariance = mean(guide * values[..., None]) - mean_guide * mean_values[..., None]
    slope = np.linalg.solve(variance, covariance[..., None])[..., 0]
    offset = mean_values - (slope * mean_guide).sum(-1)
    return (mean(slope) * guide).sum(-1) + mean(offset)


def atmospheric_light(radiance: np.ndarray, radius: int) -> np.ndarray:
    """The colour (3,) of the fog for a float32 RGB image (H, W, 3) in 0..1.

    Of the 0.1% of pixels with the brightest dark channel, it is the one of median grey level.
    """
    dark = cv2.erode(radiance.min(-1), np.ones((2 * radius + 1, 2 * radius + 1), np.uint8))
    count = dark.size // 1000 | 1  # odd, so that the median is one pixel
    brightest = radiance.reshape(-1, 3)[np.argpartition(dark.ravel(), -count)[-count:]]
    grey = brightest @ np.array([0.299, 0.587, 0.114])
    return brightest[np.argsort(grey)[count // 2]]


def _fill_unknown(depth: np.ndarray) -> np.ndarray:
    unknown = np.isnan(depth)
    if unknown.all():
        raise UserError("Fog cannot be rendered from a depth map that has no known pixel.")
    nearest = distance_transform_edt(unknown, return_distances=False, return_indices=True)
    return depth[tuple(nearest)]
