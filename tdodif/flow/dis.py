"""Flow that needs no weights, built on OpenCV's Dense Inverse Search."""

import cv2
import numpy as np

from tdodif.flow import Flow
from tdodif.flow.consistency import round_trip_confidence

MIN_SIDE = 32


def dis_flow(far: np.ndarray, near: np.ndarray) -> Flow:
    """Match two (h, w, 3) uint8 RGB frames. Thread-safe and deterministic."""
    height, width = far.shape[:2]
    padding = ((0, max(MIN_SIDE - height, 0)), (0, max(MIN_SIDE - width, 0)))
    a, b = (np.pad(cv2.cvtColor(f, cv2.COLOR_RGB2GRAY), padding, "edge") for f in (far, near))
    dis = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_MEDIUM)
    forward = dis.calc(a, b, None)[:height, :width]  # type: ignore[call-overload]
    backward = dis.calc(b, a, None)[:height, :width]  # type: ignore[call-overload]
    return Flow(forward, round_trip_confidence(forward, backward))
