"""Each loss against a direct computation from its equation."""

import math

import numpy as np
import pytest
import torch
from torch.nn import functional as F

from tdodif.models.correlation import TaskCorrelation
from tdodif.models.output import Output
from tdodif.training import losses, mixing

pytestmark = pytest.mark.parametrize("seed", range(3))


@pytest.fixture(autouse=True)
def _seeded(seed):
    torch.manual_seed(seed)


def cosine(a, b):
    return float(a @ b / (a.norm() * b.norm()))


def random_labels(shape=(2, 6, 7)):
    return torch.where(torch.rand(shape) < 0.3, 255, torch.randint(3, shape))


def test_eq1_cross_entropy_and_its_additions():
    log_probs, labels, weights = (
        torch.randn(2, 4, 6, 7).log_softmax(1),
        random_labels(),
        torch.rand(4),
    )
    pixels = [
        (log_probs[b, :, y, x], int(labels[b, y, x])) for b, y, x in (labels != 255).nonzero()
    ]
    entropy = sum(-weights[c] * p[c] for p, c in pixels) / sum(weights[c] for _, c in pixels)
    dice = [
        1
        - 2
        * sum(p[k].exp() for p, c in pixels if c == k)
        / (1 + sum(p[k].exp() + (c == k) for p, c in pixels))
        for k in range(3)
    ]
    assert losses.cross_entropy(log_probs, labels, weights) == pytest.approx(
        float(entropy), rel=1e-5
    )
    assert losses.dice_loss(log_probs, labels) == pytest.approx(np.mean(dice), rel=1e-5)
    uniform = np.mean([-p.mean() for p, _ in pixels])
    assert losses.kl_regulariser(log_probs, labels) == pytest.approx(uniform, rel=1e-5)
    nothing = torch.full_like(labels, 255)
    assert (
        losses.cross_entropy(log_probs, nothing, weights)
        == losses.dice_loss(log_probs, nothing)
        == 0
    )


def test_eq14_spatial_loss():
    features, ids = torch.randn(2, 5, 6, 7), torch.randint(-1, 9, (2, 6, 7)) * 3
    ids[ids < 0] = losses.NO_SUPERPIXEL
    per_image = []
    for feature_map, id_map in zip(features, ids, strict=True):
        distances = []
        for superpixel in set(id_map.flatten().tolist()) - {losses.NO_SUPERPIXEL}:
            members = feature_map[:, id_map == superpixel].T
            distances.append(np.mean([1 - cosine(f, members.mean(0)) for f in members]))
        per_image.append(np.mean(distances))
    finer_ids = ids.repeat_interleave(2, 1).repeat_interleave(2, 2)
    assert losses.spatial_loss(features, finer_ids) == pytest.approx(np.mean(per_image), rel=1e-5)


def test_eq15_temporal_loss_and_a_sample_without_matches():
    anchors, positives, negatives = (
        torch.randn(3, 4, 5),
        torch.randn(3, 4, 5),
        torch.randn(3, 4, 2, 5),
    )
    valid = torch.tensor([[1, 1, 1, 1], [1, 0, 1, 0], [0, 0, 0, 0]], dtype=torch.bool)
    total = 0
    for b, p in valid.nonzero():
        match = math.exp(cosine(anchors[b, p], positives[b, p]))
        others = sum(math.exp(cosine(anchors[b, p], n)) for n in negatives[b, p])
        total -= math.log(match / (match + others)) / int(valid[b].sum())
    assert losses.temporal_loss(anchors, positives, negatives, valid) == pytest.approx(
        total / 3, rel=1e-5
    )


def test_dead_features_give_finite_gradients():
    features = torch.zeros(1, 4, 6, 7, requires_grad=True)
    picked = losses.features_at(features, torch.rand(1, 3, 2))
    loss = losses.spatial_loss(features, torch.randint(3, (1, 6, 7)))
    (
        loss + losses.temporal_loss(picked, picked, picked[:, :, None], torch.ones(1, 3).bool())
    ).backward()
    assert features.grad.isfinite().all()


def test_inverse_depth_and_reverse_huber():
    metres = torch.tensor([0.05, 2, 30, 100, 700, math.inf, math.nan])
    truth = mixing.inverse_depth(metres)
    np.testing.assert_allclose(
        truth, [1, 655.36 / 2.01, 655.36 / 30.01, 655.36 / 100.01, 1, 1, 1], 1e-6
    )
    predicted = 40 * torch.rand(7)
    errors = [abs(float(predicted[i] - truth[i])) for i in (1, 2, 3)]
    c = 0.2 * max(errors)
    expected = np.mean([e if e <= c else (e * e + c * c) / (2 * c) for e in errors])
    assert mixing.reverse_huber(predicted, truth) == pytest.approx(expected, rel=1e-5)
    assert mixing.reverse_huber(predicted, torch.ones(7)) == 0


def test_depth_agreement_is_per_image():
    source, target, truth = (1 + 9 * torch.rand(2, 3, 4) for _ in range(3))
    truth[0, 0] = 1
    s = torch.ones_like(truth)
    for at in np.ndindex(2, 3, 4):
        if truth[at] != 1:
            s[at] = min(1, max(0, 1 - abs(source[at] - target[at]) / truth[at]) + 0.001)
    torch.testing.assert_close(mixing.depth_agreement(source, target, truth), s / s.mean())


def test_class_mask_takes_half_of_the_values_rounded_up():
    labels = torch.tensor([[0, 0, 1, 2, 255, 7], [3, 3, 3, 4, 4, 4]])[:, None]
    for image, mask, count in zip(labels, mixing.class_mask(labels), (3, 1), strict=True):
        assert len(image[mask].unique()) == count
        assert not torch.isin(image[~mask], image[mask]).any()


def test_mixed_cross_entropy_counts_ignored_pixels():
    logits, labels, weights = torch.randn(2, 4, 6, 7), random_labels(), torch.rand(2, 6, 7)
    log_probs = logits.log_softmax(1)
    kept = (labels != 255).nonzero()
    total = sum(-weights[b, y, x] * log_probs[b, labels[b, y, x], y, x] for b, y, x in kept)
    assert mixing.weighted_cross_entropy(logits, labels, weights) == pytest.approx(
        float(total) / 84, rel=1e-5
    )


@torch.no_grad()
def test_task_correlation_follows_its_formulas():
    module = TaskCorrelation(8, 3).eval()
    for parameter in module.parameters():
        parameter.normal_(std=0.3)
    features, logits = torch.randn(1, 8, 32, 32), torch.randn(1, 3, 16, 16)
    shared = F.avg_pool2d(features, 2)
    f_s, f_d = module.semantic_features(shared), module.depth_features(shared)

    def message(layers, f):
        a, b = layers.value.weight, layers.gate.weight
        return F.conv2d(f, a, padding=1) * torch.sigmoid(F.conv2d(f, b, padding=1))

    def head(branches, f):
        pairs = zip(branches, (6, 12), strict=True)
        return sum(F.conv2d(f, b.weight, b.bias, padding=d, dilation=d) for b, d in pairs)

    output = module(Output(logits, features))
    semantics = head(module.final_semantics, f_s + message(module.depth_to_semantics, f_d))
    depth = head(module.final_depth, f_d + message(module.semantics_to_depth, f_s))
    torch.testing.assert_close(output.logits, logits + semantics)
    torch.testing.assert_close(output.inverse_depths[:, 1], depth)
    torch.testing.assert_close(output.inverse_depths[:, 0], module.initial_depth(f_d))
