import numpy as np
import pytest
from cityscapesscripts.evaluation import evalPixelLevelSemanticLabeling as cityscapes  # noqa: N813
from cityscapesscripts.helpers.labels import labels as official

from tdodif.data.classes import CITYSCAPES
from tdodif.data.label_files import read_labels, to_label_ids
from tdodif.evaluation import signals
from tdodif.evaluation.metrics import class_iou, confusion_matrix, mean_iou
from tests.support import save


def test_iou_equals_cityscapes_scripts(tmp_path):
    rng = np.random.default_rng(0)
    stored = rng.choice([i for i in range(34) if i != 31], (60, 80)).astype(np.uint8)  # no train
    truth = read_labels(save(tmp_path / "truth.png", stored), CITYSCAPES, "label_ids")
    noise = rng.integers(19, size=truth.shape)
    predicted = np.where((rng.random(truth.shape) < 0.6) & (truth < 19), truth, noise).astype("u1")

    theirs = cityscapes.generateMatrix(cityscapes.args)
    np.add.at(theirs, (stored, to_label_ids(predicted)), 1)
    scored = [label for label in official if 0 <= label.trainId < 19]
    expected = [100 * cityscapes.getIouScoreForLabel(x.id, theirs, cityscapes.args) for x in scored]

    confusion = confusion_matrix(truth, predicted, 19)
    np.testing.assert_allclose(class_iou(confusion), expected)
    assert mean_iou(confusion) == pytest.approx(np.mean(np.delete(expected, 16)))
    assert [(x.name, x.color) for x in scored] == list(
        zip(CITYSCAPES.names, CITYSCAPES.colours, strict=True)
    )


def test_gain_tells_a_steady_improvement_from_noise():
    rng = np.random.default_rng(0)
    before = rng.integers(50, 500, (30, 3, 3))
    assert signals.gain(before, before + 20 * np.eye(3, dtype=int)).verdict == "helped"
    assert signals.gain(before + 20 * np.eye(3, dtype=int), before).verdict == "hurt"
    assert signals.gain(before, rng.permutation(before)).verdict == "made no clear difference"


def test_a_class_collapses_only_if_it_loses_pixels_that_both_references_give_it():
    def probe(poles):
        return {"classes/0": np.isin(np.arange(1000), poles).astype(np.uint8)[None]}

    names, seen, elsewhere = ["road", "pole"], probe(range(50)), probe(range(50, 100))
    assert not list(signals.collapses([seen, seen], probe(range(30)), names))
    assert not list(signals.collapses([seen, elsewhere], probe([]), names))
    for references in ([seen], [seen, seen]):
        [collapse] = signals.collapses(references, probe(range(10)), names)
        assert collapse == "The class “pole” is collapsing, from 5.00% of the pixels to 1.00%."
    [takeover] = signals.collapses([seen, elsewhere], probe(range(400)), names)
    assert "“pole” is taking over" in takeover
