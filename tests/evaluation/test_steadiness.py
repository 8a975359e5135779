import numpy as np
import pytest

from tdodif.evaluation.steadiness import neighbour_agreement
from tdodif.labels.temporal import NO_MATCH


def test_only_matched_pixels_count_and_each_class_counts_alike():
    far, near = np.uint8([[0, 0, 0, 1, 1, 1]]), np.uint8([[1, 0, 0, 0, 1, 0]])
    one_to_the_right = np.int32([[1, 2, 3, 4, 5, NO_MATCH]])
    agreement = neighbour_agreement([(far, near, one_to_the_right)], 2)
    assert agreement == pytest.approx(100 * (3 / 4 + 1 / 2) / 2)
    assert np.isnan(neighbour_agreement([], 2))
