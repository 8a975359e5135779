"""Textures that are averaged over a pixel's footprint, so that they fade instead of flickering."""

from functools import cache

import cv2
import numpy as np

GRAINS = (1.0, 0.25, 0.0625)  # metres


def stripes(position: np.ndarray, blur: np.ndarray, period: float, width: float) -> np.ndarray:
    """The share of `position` ± `blur` / 2 that is covered by stripes centred every `period`."""

    def covered_up_to(end: np.ndarray) -> np.ndarray:
        end = end + width / 2
        whole = np.floor(end / period)
        return whole * width + np.minimum(end - whole * period, width)

    return (covered_up_to(position + blur / 2) - covered_up_to(position - blur / 2)) / blur


def below(position: np.ndarray, blur: np.ndarray, limit: float) -> np.ndarray:
    """The share of `position` ± `blur` / 2 that lies below `limit`."""
    return ((limit - position) / blur + 0.5).clip(0, 1)


def noise(u: np.ndarray, v: np.ndarray, blur: np.ndarray) -> np.ndarray:
    """Smooth noise of deviation about 1 that repeats every 32 m. All are float32 (H, W)."""
    total = np.zeros_like(u)
    for grain in GRAINS:
        texel = grain / 4
        layer = cv2.remap(_tile(), u / texel, v / texel, cv2.INTER_LINEAR, None, cv2.BORDER_WRAP)
        total += layer * (1.25 - blur / grain).clip(0, 0.7)
    return total


@cache
def _tile() -> np.ndarray:
    white = np.random.default_rng(0).standard_normal((128, 128), np.float32)
    smooth = cv2.GaussianBlur(np.tile(white, (3, 3)), (0, 0), 1.5)[128:256, 128:256]
    return smooth / smooth.std()
