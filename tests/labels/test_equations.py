"""Each equation against a plain loop, and the properties that the label functions promise."""

import math
import tracemalloc

import numpy as np
import pytest
import torch

import tdodif
from tdodif.data import street
from tdodif.data.maps import Flow
from tdodif.labels.prediction import LEVELS, likeliest_classes, log_odds
from tdodif.labels.temporal import NO_MATCH, warp_labels

IGNORE, CLASSES, SIZE = 255, 5, (23, 31)
seeds = pytest.mark.parametrize("seed", range(5))


def random_logits(rng, scale=3.0):
    return rng.normal(0, scale, (CLASSES, 6, 8)).astype(np.float32)


def softmax_at_full_size(logits):
    enlarged = torch.nn.functional.interpolate(torch.tensor(logits)[None], SIZE, mode="bilinear")
    return enlarged[0].double().softmax(0).numpy()


def random_labels(rng, share=0.4):
    return np.where(rng.random(SIZE) < share, rng.integers(CLASSES, size=SIZE), IGNORE).astype("u1")


def random_flow(rng):
    return Flow(rng.normal(0, 5, (*SIZE, 2)).astype("f4"), rng.random(SIZE).astype("f4"))


def histogram_of(predictions):
    histogram = tdodif.empty_histogram(CLASSES)
    for prediction in predictions:
        tdodif.add_to_histogram(histogram, prediction)
    return histogram


@seeds
def test_eq2_decoding_equals_torch(seed):
    logits = random_logits(np.random.default_rng(seed))
    probabilities, prediction = softmax_at_full_size(logits), tdodif.decode(logits, SIZE)
    top = probabilities.max(0)
    np.testing.assert_array_equal(prediction.classes, probabilities.argmax(0))
    np.testing.assert_allclose(log_odds(prediction.confidence), np.log(top / (1 - top)), atol=3e-3)


@pytest.mark.parametrize("lead", [0.01, 2, 5, 9, 25, 100])
@pytest.mark.parametrize("count", [2, 19, 254])
def test_eq2_confidence_counts_many_weak_rivals(count, lead):
    logits = np.zeros((count, 1, 40), np.float32)
    logits[2:] = -np.linspace(0, 39, 40)
    logits[0] = lead
    odds = lead - np.log1p((count - 2) * np.exp(-np.linspace(0, 39, 40)))
    np.testing.assert_allclose(log_odds(tdodif.decode(logits).confidence[0]), odds, atol=3e-3)


def test_eq2_a_lone_class_is_certain():
    prediction = tdodif.decode(np.zeros((1, 3, 4), np.float32), SIZE)
    assert (prediction.classes == 0).all()
    assert (prediction.confidence == LEVELS - 1).all()


@pytest.mark.parametrize("height", [1, 9, 20, 49, 50, 77, 200])
def test_eq2_every_pixel_has_torchs_class_at_any_scale(height):
    logits = np.random.default_rng(height).normal(0, 3, (CLASSES, 50, 8)).astype(np.float32)
    size = height, 19
    enlarged = torch.nn.functional.interpolate(torch.tensor(logits)[None], size, mode="bilinear")
    np.testing.assert_array_equal(tdodif.decode(logits, size).classes, enlarged[0].argmax(0))


@pytest.mark.parametrize("side", [1, 9, 20, 49, 50, 77, 200])
@pytest.mark.parametrize(("centre", "spread"), [(0, 3), (500, 3), (-500, 30)])
def test_eq2_holds_at_any_scale_of_the_frame_and_of_the_logits(side, centre, spread):
    logits = np.random.default_rng(side).normal(centre, spread, (CLASSES, 50, 50)).astype("f4")
    size, exact = (side, 201 - side), torch.tensor(logits)[None].double()
    ranked, order = torch.nn.functional.interpolate(exact, size, mode="bilinear")[0].sort(0)
    odds = (ranked[-1] - ranked[:-1].logsumexp(0)).clamp(max=log_odds(LEVELS - 1))
    prediction, untied = tdodif.decode(logits, size), ranked[-1] - ranked[-2] > 1e-3
    np.testing.assert_array_equal(prediction.classes[untied], order[-1][untied])
    np.testing.assert_array_equal(likeliest_classes(logits, size), prediction.classes)
    np.testing.assert_allclose(log_odds(prediction.confidence), odds, atol=3e-3)


def test_eq2_works_in_far_less_memory_than_the_coarse_logits_take():
    logits = np.zeros((150, 256, 32), np.float32)
    tdodif.decode(logits[:2, :2, :2])  # compiling takes memory too
    tracemalloc.start()
    prediction = tdodif.decode(logits, (1024, 128))
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak - prediction.classes.nbytes - prediction.confidence.nbytes < logits.nbytes / 50


@seeds
@pytest.mark.parametrize("portion", [0.2, 0.55, 1.0])
def test_eq3_keeps_each_class_top_portion_over_all_frames(seed, portion):
    rng = np.random.default_rng(seed)
    frames = [tdodif.decode(random_logits(rng), SIZE) for _ in range(3)]
    thresholds = tdodif.class_thresholds(histogram_of(frames), portion)

    scores = {c: [] for c in range(CLASSES)}
    for frame in frames:
        for pixel in np.ndindex(SIZE):
            scores[frame.classes[pixel]].append(frame.confidence[pixel])
    last_kept = {c: sorted(s)[-math.ceil(round(portion * len(s), 6))] for c, s in scores.items()}
    for frame in frames:
        expected = np.full(SIZE, IGNORE)
        for pixel in np.ndindex(SIZE):
            if frame.confidence[pixel] >= last_kept[frame.classes[pixel]]:
                expected[pixel] = frame.classes[pixel]
        np.testing.assert_array_equal(tdodif.confident_labels(frame, thresholds), expected)


def test_eq3_when_softmax_saturates_and_a_class_is_never_predicted():
    logits = np.zeros((CLASSES, 40, 50), np.float32)
    logits[0] = np.random.default_rng(0).uniform(40, 110, (40, 50))
    assert (torch.tensor(logits).softmax(0)[0] == 1).all()
    prediction = tdodif.decode(logits)
    thresholds = tdodif.class_thresholds(histogram_of([prediction]), 0.2)
    kept = tdodif.confident_labels(prediction, thresholds) == 0
    assert kept.mean() == pytest.approx(0.2, abs=0.002)
    assert logits[0][kept].min() > logits[0][~kept].max()
    assert (thresholds[1:] == LEVELS).all()


@seeds
def test_histograms_merge_in_any_order(seed):
    rng = np.random.default_rng(seed)
    frames = [tdodif.decode(random_logits(rng), SIZE) for _ in range(6)]
    shuffled = [frames[index] for index in rng.permutation(6)]
    merged = histogram_of(shuffled[:2]) + histogram_of(shuffled[2:])
    np.testing.assert_array_equal(merged, histogram_of(frames))
    assert merged.sum() == 6 * math.prod(SIZE)


@seeds
def test_eq5_equals_a_loop_keeps_labels_and_is_idempotent(seed):
    rng = np.random.default_rng(seed)
    labels, predicted = random_labels(rng, 0.1), random_labels(rng, 1)
    superpixels = rng.integers(30, size=SIZE).astype(np.uint16)
    expected = labels.copy()
    for pixel in np.ndindex(SIZE):
        if (
            labels[pixel] == IGNORE
            and predicted[pixel] in labels[superpixels == superpixels[pixel]]
        ):
            expected[pixel] = predicted[pixel]
    diffused = tdodif.diffuse_spatial(labels, predicted, superpixels)
    np.testing.assert_array_equal(diffused, expected)
    np.testing.assert_array_equal(diffused[labels != IGNORE], labels[labels != IGNORE])
    np.testing.assert_array_equal(
        tdodif.diffuse_spatial(diffused, predicted, superpixels), diffused
    )


@seeds
def test_eq10_and_11_equal_a_loop_and_remove_no_label(seed):
    rng = np.random.default_rng(seed)
    far, near = (tdodif.decode(random_logits(rng), SIZE) for _ in range(2))
    far_labels, near_labels, flow = random_labels(rng), random_labels(rng), random_flow(rng)
    p_far, p_near = softmax_at_full_size(far.logits), softmax_at_full_size(near.logits)
    expected = far_labels.copy()
    for y, x in np.ndindex(SIZE):
        v, u = round(y + float(flow.vectors[y, x, 1])), round(x + float(flow.vectors[y, x, 0]))
        inside = 0 <= v < SIZE[0] and 0 <= u < SIZE[1]
        if flow.confidence[y, x] > 0.3 and inside and near_labels[v, u] != IGNORE:
            fused = (p_far[:, y, x] + p_near[:, v, u]).argmax()
            expected[y, x] = near_labels[v, u] if far_labels[y, x] == IGNORE else fused
    matches = tdodif.match_pixels(flow, 0.3)
    diffused = tdodif.diffuse_temporal(far_labels, near_labels, far, near, matches)
    np.testing.assert_array_equal(diffused, expected)
    assert (diffused[far_labels != IGNORE] != IGNORE).all()


@pytest.mark.parametrize("vector", [np.nan, np.inf, -np.inf, 2.0**32, -(2.0**32)])
def test_eq7_a_wild_vector_has_no_match(vector):
    flow = Flow(np.full((*SIZE, 2), vector, np.float32), np.ones(SIZE, np.float32))
    assert (tdodif.match_pixels(flow, 0.5) == NO_MATCH).all()


def test_maps_of_different_frames_are_refused():
    rng = np.random.default_rng(0)
    labels, prediction = random_labels(rng), tdodif.decode(random_logits(rng), SIZE)
    matches = np.zeros(SIZE, np.int32)
    with pytest.raises(ValueError, match="one shape"):
        tdodif.diffuse_temporal(labels, labels, prediction, prediction, matches[1:])
    with pytest.raises(ValueError, match="every match"):
        tdodif.diffuse_temporal(labels, labels, prediction, prediction, matches + labels.size)


@seeds
def test_untrusted_flow_changes_nothing(seed):
    rng = np.random.default_rng(seed)
    far, near = (tdodif.decode(random_logits(rng), SIZE) for _ in range(2))
    labels, flow = random_labels(rng), random_flow(rng)
    matches = tdodif.match_pixels(flow._replace(confidence=flow.confidence / 2), 0.5)
    diffused = tdodif.diffuse_temporal(labels, random_labels(rng, 1), far, near, matches)
    np.testing.assert_array_equal(diffused, labels)


@pytest.mark.parametrize(("flow_size", "least"), [((128, 192), 0.995), ((64, 96), 0.98)])
def test_true_flow_carries_the_streets_labels(flow_size, least):
    far, near = (street.render(4, index, (128, 192)).labels for index in (7, 8))
    vectors, visible = street.true_flow(4, 7, flow_size)
    matches = tdodif.match_pixels(Flow(vectors, visible.astype("f4")), 0.9, far.shape)
    trusted = matches != NO_MATCH
    assert trusted.mean() > 0.5
    assert (warp_labels(near, matches) == far)[trusted].mean() > least
    assert (near == far)[trusted].mean() < 0.95, "the scene must move for this to prove anything"
