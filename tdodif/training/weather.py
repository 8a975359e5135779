"""Random bad weather for a clear crop, with no need of depth."""

import cv2
import numpy as np

from tdodif.data.fog import scatter, transmittance
from tdodif.training.restyle import with_noise

_LEVELS = np.linspace(0, 1, 256, dtype=np.float32)
_MAX_NOISE = 3.7  # grey levels


def degrade(image: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """(H, W, 3) uint8 RGB with patchy haze or darkness, then a colour cast, blur and noise."""
    kind = rng.choice(["haze", "dark", "neither"], p=[0.4, 0.4, 0.2])
    if kind == "haze":
        coarse = rng.uniform(0.3, 1, (3, 4)).astype(np.float32)
        distance = cv2.resize(coarse, image.shape[1::-1], interpolation=cv2.INTER_CUBIC)
        transmitted = cv2.merge([transmittance(distance, rng.uniform(0.5, 2.5))] * 3)
        light = np.array(rng.uniform(0.6, 0.9), np.float32)
        values = scatter(cv2.LUT(image, _LEVELS), transmitted, light)
    elif kind == "dark":
        values = cv2.LUT(image, _LEVELS ** rng.uniform(1, 2) * rng.uniform(0.25, 0.8))
    else:
        values = cv2.LUT(image, _LEVELS)

    # Saturation, contrast and colour cast are all linear, so one matrix does them.
    saturation, contrast = rng.uniform(0.4, 1.3), rng.uniform(0.7, 1.2)
    mixing = contrast * (saturation * np.eye(3) + (1 - saturation) / 3)
    offset = np.full((3, 1), (1 - contrast) * np.mean(cv2.mean(values)[:3]))
    values = cv2.transform(values, rng.uniform(0.9, 1.1, (3, 1)) * np.hstack([mixing, offset]))
    if rng.random() < 0.3:
        values = cv2.GaussianBlur(values, (0, 0), rng.uniform(0.5, 1.5))
    return with_noise(values, _MAX_NOISE, rng, gain=255)
