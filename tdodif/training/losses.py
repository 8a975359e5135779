"""The losses of TDo-Dif. Logits and features may be coarser than the labels and superpixels."""

import torch
from torch import Tensor
from torch.nn import functional as F

from tdodif.data.classes import IGNORE

NO_SUPERPIXEL = -1


def log_probabilities(logits: Tensor, size: torch.Size) -> Tensor:
    """(B, C, H, W) float32, from logits enlarged bilinearly to `size`."""
    return F.interpolate(logits.float().contiguous(), size, mode="bilinear").log_softmax(1)


def cross_entropy(log_probs: Tensor, labels: Tensor, class_weights: Tensor) -> Tensor:
    """L_seg of Eq. 1: the weighted mean over labelled pixels, and zero if there are none."""
    labels = labels.long()
    total = F.nll_loss(log_probs, labels, class_weights, ignore_index=IGNORE, reduction="sum")
    weights = F.pad(class_weights, (0, IGNORE + 1 - len(class_weights)))
    return total / weights[labels].sum().clamp(min=1e-6)


def dice_loss(log_probs: Tensor, labels: Tensor) -> Tensor:
    """One minus the soft Dice score, averaged over the classes that the batch has labels for."""
    labelled = (labels != IGNORE).float()
    classes = torch.where(labels == IGNORE, 0, labels).long()
    probs = log_probs.exp()
    right = probs.gather(1, classes[:, None])[:, 0] * labelled
    zeros = probs.new_zeros(probs.shape[1])
    overlap = zeros.index_add(0, classes.flatten(), right.flatten())
    area = zeros.index_add(0, classes.flatten(), labelled.flatten())
    predicted = (probs * labelled[:, None]).sum((0, 2, 3))
    misses = (1 - 2 * overlap / (predicted + area + 1)) * (area > 0)
    return misses.sum() / (area > 0).sum().clamp(min=1)


def kl_regulariser(log_probs: Tensor, labels: Tensor) -> Tensor:
    """CRST's MRKLD (Zou et al., 2019): cross-entropy with the uniform distribution."""
    labelled = labels != IGNORE
    return -(log_probs.mean(1) * labelled).sum() / labelled.sum().clamp(min=1)


def spatial_loss(features: Tensor, superpixels: Tensor) -> Tensor:
    """Eq. 12 to 14: one minus each feature's cosine with its superpixel's centroid.

    Averaged within each superpixel, then over an image's superpixels, then over the batch.
    `features` is (B, C, h, w), and `superpixels` (B, H, W) ids, NO_SUPERPIXEL where excluded.
    """
    ids = F.interpolate(superpixels[:, None].float(), features.shape[-2:], mode="nearest-exact")
    ids = ids.flatten(1).long() + 1  # slot 0 collects the excluded pixels
    slots = int(ids.max()) + 1
    index = (ids + slots * torch.arange(len(ids), device=ids.device)[:, None]).flatten()
    vectors = features.permute(0, 2, 3, 1).flatten(0, 2).float()

    def per_superpixel(values: Tensor) -> Tensor:
        sums = values.new_zeros(len(ids) * slots, values.shape[1]).index_add(0, index, values)
        return sums.unflatten(0, (len(ids), slots))[:, 1:]

    # The mean cosine is the centroid's direction dotted with the mean direction.
    size = per_superpixel(torch.ones_like(vectors[:, :1]))[..., 0]
    centroids = F.normalize(per_superpixel(vectors), dim=-1, eps=1e-6)
    directions = per_superpixel(
        vectors * (vectors * vectors).sum(1, keepdim=True).add(1e-12).rsqrt()
    )
    distance = (1 - (centroids * directions).sum(-1) / size.clamp(min=1)) * (size > 0)
    return (distance.sum(1) / (size > 0).sum(1).clamp(min=1)).mean()


def temporal_loss(anchors: Tensor, positives: Tensor, negatives: Tensor, valid: Tensor) -> Tensor:
    """Eq. 15: a far pixel's feature should resemble its near match's more than its negatives'.

    `anchors` and `positives` are (B, P, C), `negatives` (B, P, N, C), and `valid` (B, P) marks
    the real matches. A sample with none adds zero to the batch's mean.
    """
    candidates = torch.cat([positives[:, :, None], negatives], dim=2).float()
    similarity = F.cosine_similarity(anchors[:, :, None].float(), candidates, dim=-1, eps=1e-6)
    per_match = -similarity.log_softmax(-1)[..., 0] * valid
    return (per_match.sum(1) / valid.sum(1).clamp(min=1)).mean()


def features_at(features: Tensor, points: Tensor) -> Tensor:
    """(B, P, C): the cells of (B, C, h, w) under (B, P, 2) points, given as (y, x) in 0..1."""
    height, width = features.shape[-2:]
    rows = (points[..., 0] * height).long().clamp(0, height - 1)
    columns = (points[..., 1] * width).long().clamp(0, width - 1)
    return features[torch.arange(len(features), device=points.device)[:, None], :, rows, columns]
