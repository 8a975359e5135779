"""DACS class mixing under an averaged teacher, and CorDA's depth guidance for it."""

import copy
from collections.abc import Mapping

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torchvision.transforms import v2

from tdodif.config.settings import Train
from tdodif.data.classes import IGNORE
from tdodif.models.output import Output
from tdodif.models.segmenter import Segmenter
from tdodif.training.losses import log_probabilities

SURE = 0.968  # a teacher's probability that counts as confident
MAX_TEACHER_DECAY = 0.999
MIXED_DEPTH_SHARE = 0.1  # of `depth_weight`, for mixed crops
NO_DEPTH = 1.0  # the inverse depth that means "no label"
_FARTHEST = 655.36  # metres
_SOURCE, _TARGET = 0, 1


def inverse_depth(metres: Tensor) -> Tensor:
    """CorDA's depth label. Sky, unknown and implausibly close pixels get NO_DEPTH."""
    return torch.where(
        (metres >= 0.1) & (metres < _FARTHEST), _FARTHEST / (metres + 0.01), NO_DEPTH
    )


def reverse_huber(predicted: Tensor, truth: Tensor) -> Tensor:
    """Linear up to a fifth of the batch's largest error, quadratic beyond."""
    labelled = truth != NO_DEPTH
    error = (predicted - truth).abs() * labelled
    knee = (0.2 * error.detach().max()).clamp(min=1e-6)
    cost = torch.where(error <= knee, error, (error**2 + knee**2) / (2 * knee))
    return cost.sum() / labelled.sum().clamp(min=1)


def depth_agreement(by_source_head: Tensor, by_target_head: Tensor, truth: Tensor) -> Tensor:
    """(B, H, W) with mean 1: high where the two domains' heads see the same depth.

    Each image keeps its own map. CorDA's released code averages them over the batch.
    """
    agreement = (1 - (by_source_head - by_target_head).abs() / truth).clamp(min=0) + 0.001
    agreement = torch.where(truth == NO_DEPTH, 1, agreement.clamp(max=1))
    return (agreement / agreement.mean()).detach()


def class_mask(labels: Tensor) -> Tensor:
    """(B, H, W) bool: in each image, the pixels of a random half of its values, rounded up."""
    masks = []
    for image in labels:
        values = image.unique()
        masks.append(torch.isin(image, values[torch.randperm(len(values))[: -(-len(values) // 2)]]))
    return torch.stack(masks)


def weighted_cross_entropy(logits: Tensor, labels: Tensor, weights: Tensor) -> Tensor:
    """The mean over all pixels: ignored ones add zero, but count."""
    log_probs = log_probabilities(logits, labels.shape[-2:])
    return (weights * F.nll_loss(log_probs, labels, ignore_index=IGNORE, reduction="none")).mean()


class ClassMixing(nn.Module):
    """The loss terms on mixed crops. Holds the teacher, so that it is saved and resumed."""

    def __init__(self, student: Segmenter, settings: Train) -> None:
        super().__init__()
        self.teacher = copy.deepcopy(student).requires_grad_(False)
        self.settings = settings

    @torch.no_grad()
    def follow(self, student: Segmenter, step: int) -> None:
        decay = min(1 - 1 / (step + 1), MAX_TEACHER_DECAY)
        for own, new in zip(self.teacher.parameters(), student.parameters(), strict=True):
            if new.requires_grad:
                own.lerp_(new, 1 - decay)

    def forward(
        self,
        student: Segmenter,
        source: Mapping[str, Tensor],
        target: Mapping[str, Tensor],
        elapsed: float,
    ) -> dict[str, Tensor]:
        pasted = class_mask(source["labels"])
        guesses, trust = self._label(target, elapsed)
        labels = torch.where(pasted, source["labels"], guesses).long()
        weights = torch.where(pasted, 1, trust)
        area = F.interpolate(pasted[:, None].byte(), source["image"].shape[-2:]).bool()
        output = student(_distort(torch.where(area, source["image"], target["image"])))
        terms, semantics = {}, [output.logits]
        if self.settings.depth_weight:
            truth = inverse_depth(torch.where(pasted, source["depth"], target["depth"]))
            heads = enlarged_depths(output, labels.shape[-2:])
            weights = weights * depth_agreement(heads[-1][_SOURCE], heads[-1][_TARGET], truth)
            costs = [reverse_huber(torch.where(pasted, *pair), truth) for pair in heads]
            depth_weight = MIXED_DEPTH_SHARE * self.settings.depth_weight
            terms["mixed depth"] = depth_weight * torch.stack(costs).sum()
            semantics.append(output.initial_logits)
        costs = [weighted_cross_entropy(logits, labels, weights) for logits in semantics]
        return {"mixed": self.settings.mix_weight * torch.stack(costs).sum(), **terms}

    def source_depth_loss(self, output: Output, metres: Tensor) -> Tensor:
        truth, heads = inverse_depth(metres), enlarged_depths(output, metres.shape[-2:])
        costs = torch.stack([reverse_huber(pair[_SOURCE], truth) for pair in heads])
        return self.settings.depth_weight * costs.sum()

    @torch.no_grad()
    def _label(self, target: Mapping[str, Tensor], elapsed: float) -> tuple[Tensor, Tensor]:
        """Each target pixel's label and weight. With a `target_weight`, stored labels go first."""
        output, usable = self.teacher(target["image"]), target["usable"]
        warming_up = output.initial_logits is not None and elapsed <= self.settings.warm_up
        logits = output.initial_logits if warming_up else output.logits
        top, guesses = log_probabilities(logits, usable.shape[-2:]).max(1)
        share_sure = ((top.exp() >= SURE) & usable).sum() / usable.sum().clamp(min=1)
        guesses = torch.where(usable, guesses, IGNORE)
        if not self.settings.target_weight:
            return guesses, share_sure
        stored = target["labels"] != IGNORE
        return torch.where(stored, target["labels"], guesses), torch.where(stored, 1, share_sure)


def enlarged_depths(output: Output, size: torch.Size) -> list[tuple[Tensor, Tensor]]:
    """For the initial, then the final prediction: the source and the target head's (B, H, W)."""
    assert output.inverse_depths is not None
    stages = (
        F.interpolate(heads, size, mode="bilinear") for heads in output.inverse_depths.unbind(1)
    )
    return [(heads[:, _SOURCE], heads[:, _TARGET]) for heads in stages]


def _distort(images: Tensor) -> Tensor:
    """DACS's colour jitter and blur, each decided once for the batch."""
    with torch.autocast(images.device.type, enabled=False):
        jitter = v2.RandomApply([v2.ColorJitter(0.25, 0.25, 0.25, 0.25)], p=0.8)
        # Seven taps hold all of so narrow a Gaussian.
        blur = v2.RandomApply([v2.GaussianBlur(7, sigma=(0.15, 1.15))], p=0.5)
        return 255 * blur(jitter(images / 255))
