"""A small record of what a frame looks like, and which frames show nothing new."""

import cv2
import numpy as np

SIZE = (96, 128)
LOOK = np.dtype(
    [
        ("grey", "u1", (24, 32)),
        ("red", "u1", (12, 16)),  # Cr, since a red car can be as bright as the road
        ("detail", "f4"),  # grey levels by which the sharpest features stand out of the noise
        ("contrast", "f4"),  # 0..1, of the view ahead where it is weakest
        ("blue_sky", "f4"),  # 0 for a grey sky, and about 0.3 for a blue one
        ("daylight", "f4"),  # the grey level of the road, or 0.4 of the sky's if that is less
    ]
)

BLANK_DETAIL = 0.6  # real dense fog has 2 or more, and the banding of a compressed glow up to 0.5
MOVED_CELLS = 14  # more than a distant walker changes


def look_of(small: np.ndarray) -> np.ndarray:
    """The LOOK of a uint8 RGB image of SIZE."""
    grey, red, _ = cv2.split(cv2.cvtColor(small, cv2.COLOR_RGB2YCrCb))
    thumbnail = cv2.resize(grey, LOOK["grey"].shape[::-1], interpolation=cv2.INTER_AREA)
    redness = cv2.resize(red, LOOK["red"].shape[::-1], interpolation=cv2.INTER_AREA)
    sky_red, _, sky_blue, _ = cv2.mean(small[10:29, 38:90])
    blue_sky = (sky_blue - sky_red) / (sky_blue + 10)
    # At dusk the sky is still bright, and at night the road may be.
    daylight = min(_quantile(thumbnail[12:20, 4:28], 0.5), 0.4 * _quantile(thumbnail[2:10], 0.9))
    return np.array((thumbnail, redness, _detail(grey), _contrast(grey), blue_sky, daylight), LOOK)


def is_blank(looks: np.ndarray) -> np.ndarray:
    """Which frames show nothing but one tone, noise or a soft glow, apart from a caption."""
    return looks["detail"] < BLANK_DETAIL


def is_repeat(looks: np.ndarray) -> np.ndarray:
    """Which frames of one sequence show the same as the last frame that was not a repeat."""
    repeat = np.zeros(len(looks), bool)
    if len(looks) < 2:
        return repeat
    patterns = _patterns(looks)
    strengths = np.sqrt(np.einsum("ij,ij->i", patterns, patterns) / patterns.shape[1]) + 0.01
    # An idling engine shakes every edge a little, and in fog a faint change is all there is.
    allowed = 0.25 * np.abs(patterns) + (0.2 * strengths).clip(1.5, 4)[:, None]
    shown = 0
    for index in range(1, len(looks)):
        exposure = min(max(strengths[shown] / strengths[index], 0.7), 1.4)
        change = np.abs(exposure * patterns[index] - patterns[shown])
        if np.count_nonzero(change > allowed[shown]) < MOVED_CELLS:
            repeat[index] = True
        else:
            shown = index
    return repeat


def _patterns(looks: np.ndarray) -> np.ndarray:
    """Each cell less its neighbours in the row, as float32 (n, cells)."""
    # Cameras burn their clocks into the top and bottom eighths.
    red = looks["red"][:, 2:10].repeat(2, 1).repeat(2, 2)
    rows = np.concatenate([looks["grey"][:, 3:21], red], 1).reshape(-1, 32).astype(np.float32)
    return (rows - cv2.blur(rows, (7, 1))).reshape(len(looks), -1)


def _detail(grey: np.ndarray) -> float:
    uncaptioned = grey[14:82].astype(np.float32)
    cells = cv2.resize(uncaptioned, (32, 17), interpolation=cv2.INTER_AREA)
    # A fourth difference is blind to a soft glow.
    wave, flat = np.array([1, -4, 6, -4, 1]) / 16, np.array([1, 2, 1]) / 4
    across = cv2.sepFilter2D(cells, -1, wave, flat)[2:-2, 2:-2]
    down = cv2.sepFilter2D(cells, -1, flat, wave)[2:-2, 2:-2]
    features = np.maximum(np.abs(across), np.abs(down))
    # Noise is everywhere and features are not. Beyond what a sensor makes, it is texture.
    noise = min(_quantile(features, 0.25), 0.6)
    return _quantile(features, 0.99) - 4 * noise


def _contrast(grey: np.ndarray) -> float:
    # Fog hides the distance first, so some columns ahead have no strong edge at any height.
    # Nearby cars and walls keep their edges, but seldom fill the whole view.
    ahead, window = grey[17:69, 36:92], np.ones((5, 5), np.uint8)
    light, dark = cv2.dilate(ahead, window), cv2.erode(ahead, window)
    edges = (light - dark) / (light + np.float32(10))
    return _quantile(edges[2:-2, 2:-2].max(0), 0.15)


def _quantile(values: np.ndarray, share: float) -> float:
    """Several times faster than NumPy's on arrays this small."""
    return float(np.sort(values, None)[int(share * values.size)])
