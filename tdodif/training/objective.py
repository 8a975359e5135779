"""Eq. 16: the named, weighted terms that a batch costs."""

from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor, nn

from tdodif.config.settings import Optimiser, Train
from tdodif.models.output import Output
from tdodif.models.segmenter import Segmenter
from tdodif.training import losses
from tdodif.training.averaging import RunningMean
from tdodif.training.loop import Batch


class Supervised(nn.Module):
    """The loss on the labelled source alone, which is round 0's."""

    class_weights: Tensor

    def __init__(self, model: Segmenter, settings: Optimiser, class_weights: Tensor) -> None:
        super().__init__()
        self.model = model
        self.dice_weight = settings.dice_weight
        self.register_buffer("class_weights", class_weights.to(model.device))

    def forward(self, batch: Batch) -> dict[str, Tensor]:
        source = batch["source"]
        return {"source": self.segmentation(self.model(source["image"]), source["labels"])}

    def seen(self, batch: Batch) -> list[Tensor]:
        """The batch's images that a network sees as they are."""
        return [batch["source"]["image"]]

    def segmentation(self, output: Output, labels: Tensor) -> Tensor:
        """Of the final semantics and, if the model has them, of the initial ones."""
        terms = []
        for logits in (output.logits, output.initial_logits):
            if logits is not None:
                log_probs = losses.log_probabilities(logits, labels.shape[-2:])
                terms.append(self._mismatch(log_probs, labels, self.class_weights))
        return torch.stack(terms).sum()

    def _mismatch(self, log_probs: Tensor, labels: Tensor, class_weights: Tensor) -> Tensor:
        cost = losses.cross_entropy(log_probs, labels, class_weights)
        if self.dice_weight:
            return cost + self.dice_weight * losses.dice_loss(log_probs, labels)
        return cost

    def after_step(self, step: int) -> None:
        """Nothing to update besides the weights."""


class SelfTraining(Supervised):
    """A term whose weight is zero is not computed, and its inputs are not needed."""

    def __init__(self, model: Segmenter, settings: Train, class_weights: Tensor) -> None:
        super().__init__(model, settings, class_weights)
        self.settings = settings
        self.mean = RunningMean(model) if settings.average else None
        self.mixing: Any = None
        if settings.mix_weight:
            from tdodif.training.mixing import ClassMixing

            self.mixing = ClassMixing(model, settings)

    def forward(self, batch: Batch) -> dict[str, Tensor]:
        source, target, images = batch.get("source"), batch["target"], self._trained_on(batch)
        outputs = dict(zip(images, self._run(list(images.values())), strict=True))
        terms = self._source_terms(outputs["source"], source) if source else {}
        if "target" in outputs:
            terms |= self._target_terms(outputs["target"], target)
        if self.mixing:
            terms |= self.mixing(self.model, source, target, batch["elapsed"])
        return terms

    def seen(self, batch: Batch) -> list[Tensor]:
        labelled_by_mixing = {"target": batch["target"]["image"]} if self.mixing else {}
        return list((self._trained_on(batch) | labelled_by_mixing).values())

    def _trained_on(self, batch: Batch) -> dict[str, Tensor]:
        source, target = batch.get("source"), batch["target"]
        images = {"source": source["image"]} if source else {}
        if self.settings.target_weight or self.settings.spatial_weight or "near" in target:
            images["target"] = target["image"]
        return images

    def _run(self, batches: list[Tensor]) -> list[Output]:
        if self.settings.batch_norm == "target":  # each must be normalised by itself
            return [self.model(images) for images in batches]
        sizes, together = list(map(len, batches)), self.model(torch.cat(batches))
        fields = ([None] * len(sizes) if maps is None else maps.split(sizes) for maps in together)
        return [Output(*parts) for parts in zip(*fields, strict=True)]

    def _source_terms(self, output: Output, source: Mapping[str, Tensor]) -> dict[str, Tensor]:
        terms = {"source": self.segmentation(output, source["labels"])}
        if self.settings.depth_weight:
            terms["source depth"] = self.mixing.source_depth_loss(output, source["depth"])
        return terms

    def _target_terms(self, output: Output, target: Mapping[str, Tensor]) -> dict[str, Tensor]:
        weights, terms = self.settings, {}
        if weights.target_weight:
            labels = target["labels"]
            log_probs = losses.log_probabilities(output.logits, labels.shape[-2:])
            equal = torch.ones_like(self.class_weights)  # balancing would magnify wrong rare labels
            terms["target"] = weights.target_weight * self._mismatch(log_probs, labels, equal)
            if weights.kl_weight:
                terms["kl"] = weights.kl_weight * losses.kl_regulariser(log_probs, labels)
        if weights.spatial_weight:
            spatial = losses.spatial_loss(output.features, target["superpixels"])
            terms["spatial"] = weights.spatial_weight * spatial
        if "near" in target:
            with torch.no_grad():  # the clearer view is the reference, as it is for labels
                near = self.model(target["near"])
            far_points = torch.cat([target["anchors"], target["negatives"]], dim=1)
            anchors, negatives = losses.features_at(output.features, far_points).chunk(2, dim=1)
            positives = losses.features_at(near.features, target["positives"])
            temporal = losses.temporal_loss(
                anchors, positives, negatives[:, :, None], target["valid"]
            )
            terms["temporal"] = weights.temporal_weight * temporal
        return terms

    def after_step(self, step: int) -> None:
        if self.mean:
            self.mean.add(self.model, step)
        if self.mixing:
            self.mixing.follow(self.model, step)
