import cv2
import numpy as np

from tdodif.training.weather import degrade
from tests.support import view


def outlines(image):
    grey = cv2.GaussianBlur(image.mean(axis=2), (0, 0), 1.5)
    return np.diff(grey, axis=1).ravel()


def test_bad_weather_hazes_or_darkens_a_crop_and_keeps_its_shapes():
    clear = view(1, 0).image
    degraded = [degrade(clear, np.random.default_rng(seed)) for seed in range(60)]
    assert {(each.shape, each.dtype) for each in degraded} == {(clear.shape, clear.dtype)}
    brightness = np.array([each.mean() / clear.mean() for each in degraded])
    assert 0.25 < np.mean(brightness < 0.8) < 0.55, "two fifths are dark"
    assert 0.2 < np.mean(brightness > 1.1) < 0.55, "and as many are hazy"
    assert min(np.corrcoef(outlines(each), outlines(clear))[0, 1] for each in degraded) > 0.7


def test_noise_does_not_wrap_around_at_black():
    black = np.zeros((64, 64, 3), np.uint8)
    degraded = (degrade(black, np.random.default_rng(seed)).astype(int) for seed in range(30))
    assert max(np.abs(np.diff(each, axis=1)).max() for each in degraded) in range(5, 30)
