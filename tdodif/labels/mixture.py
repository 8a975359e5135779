"""The teacher's and the model's predictions of a frame as one."""

import cv2
import numpy as np

from tdodif.data.maps import Logits


def doubt(logits: np.ndarray) -> float:
    """The mean probability that (C, h, w) logits leave to other classes than the likeliest."""
    some = logits[:, ::2, ::2]
    return float(np.mean(1 - 1 / np.exp(some - some.max(0)).sum(0))) + 1e-6


def mix(teacher: Logits, model: Logits) -> Logits:
    """A weighted product of their probabilities, at the finer of their resolutions.

    Each weighs the inverse square of its doubt about this frame, as measurements weigh by
    their variance. So a model that is lost in fog has little say, and a strong one has the most.
    """
    size = max(teacher.values.shape[1:], model.values.shape[1:])[::-1]
    taught, own = (
        np.stack([cv2.resize(p, size) for p in each.values]) for each in (teacher, model)
    )
    share = 1 / (1 + (doubt(own) / doubt(taught)) ** 2)
    return Logits((1 - share) * taught + share * own, model.size)
