"""How alike a model's predictions of neighbouring frames are."""

from collections.abc import Sequence

import numpy as np

from tdodif.evaluation.metrics import confusion_matrix, mean_iou
from tdodif.labels.temporal import warp_labels


def neighbour_agreement(
    pairs: Sequence[tuple[np.ndarray, np.ndarray, np.ndarray]], class_count: int
) -> float:
    """Mean IoU between far and warped near predictions, over each (far, near, matches).

    By class and not by pixel, or predicting road everywhere would agree best. NaN with no match.
    """
    total = np.zeros((class_count, class_count), int)
    for far, near, matches in pairs:
        total += confusion_matrix(far, warp_labels(near, matches), class_count)
    return float(mean_iou(total))
