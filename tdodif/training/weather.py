"""Random bad weather for a clear crop, with no need of depth."""

import cv2
import numpy as np

from tdodif.data.fog import scatter, transmittance


def degrade(image: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """(H, W, 3) uint8 RGB with patchy haze or darkness, then a colour cast, blur and noise."""
    values: np.ndarray = image.astype(np.float32) / 255
    kind = rng.choice(["haze", "dark", "neither"], p=[0.4, 0.4, 0.2])
    if kind == "haze":
        coarse = rng.uniform(0.3, 1, (3, 4)).astype(np.float32)
        distance = cv2.resize(coarse, image.shape[1::-1], interpolation=cv2.INTER_CUBIC)
        transmitted = transmittance(distance, rng.uniform(0.5, 2.5))[..., None]
        values = scatter(values, transmitted, np.full(1, rng.uniform(0.6, 0.9), np.float32))
    elif kind == "dark":
        values = values ** rng.uniform(1, 2) * rng.uniform(0.25, 0.8)

    # Saturation, contrast and colour cast are all linear, so one matrix does them.
    saturation, contrast = rng.uniform(0.4, 1.3), rng.uniform(0.7, 1.2)
    mixing = contrast * (saturation * np.eye(3) + (1 - saturation) / 3)
    offset = np.full((3, 1), (1 - contrast) * values.mean())
    values = cv2.transform(values, rng.uniform(0.9, 1.1, (3, 1)) * np.hstack([mixing, offset]))
    if rng.random() < 0.3:
        values = cv2.GaussianBlur(values, (0, 0), rng.uniform(0.5, 1.5))
    values += rng.uniform(0, 0.05) * (rng.random(values.shape, np.float32) - 0.5)
    return np.rint(255 * values.clip(0, 1)).astype(np.uint8)
