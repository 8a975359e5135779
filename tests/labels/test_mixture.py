import numpy as np
import pytest

from tdodif.config.settings import PseudoLabels
from tdodif.data.maps import Logits
from tdodif.labels.mixture import mix
from tdodif.labels.prediction import decode, level_of_probability
from tdodif.labels.thresholds import (
    add_to_histogram,
    class_thresholds,
    confident_labels,
    empty_histogram,
)


def softmax(values):
    return np.exp(values) / np.exp(values).sum(0)


@pytest.mark.parametrize(
    ("of_teacher", "of_model", "share"), [(0.1, 0.1, 0.5), (0.1, 0.3, 0.1), (0.2, 0.1, 0.8)]
)
def test_each_counts_by_the_inverse_square_of_its_doubt(of_teacher, of_model, share):
    teacher, model = np.float32([1 - of_teacher, of_teacher]), np.float32([of_model, 1 - of_model])
    maps = (
        np.log(p)[:, None, None] + np.zeros((2, *size), np.float32)
        for p, size in ((teacher, (3, 4)), (model, (6, 8)))
    )
    mixed = mix(*(Logits(values, (12, 16)) for values in maps)).values
    product = teacher ** (1 - share) * model**share
    assert mixed.shape == (2, 6, 8)
    np.testing.assert_allclose(softmax(mixed)[:, 2, 3], product / product.sum(), atol=1e-4)


def test_the_default_rule_keeps_as_much_of_a_doubtful_class_as_of_a_sure_one():
    logits = np.random.default_rng(0).random((3, 40, 40), np.float32)
    logits[0, :20] += 9
    prediction, histogram, defaults = decode(logits), empty_histogram(3), PseudoLabels()
    add_to_histogram(histogram, prediction)
    levels = class_thresholds(histogram, defaults.portion)
    labels = confident_labels(prediction, levels.clip(min=level_of_probability(defaults.floor)))
    kept = [np.mean(labels[prediction.classes == index] == index) for index in range(3)]
    assert kept == pytest.approx([defaults.portion] * 3, abs=0.02)
