"""From the optimiser settings to an optimiser, its schedule and the class weights."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from tdodif.config.settings import Optimiser, Pretrain
from tdodif.data.manifest import spread
from tdodif.models.segmenter import Segmenter
from tdodif.training.muon import Muon
from tdodif.training.samples import SourceCrops

_WARM_UP = 0.05  # of a decaying schedule
_RAREST = 1e-3  # a rarer class weighs no more than one with this share


def parameter_groups(
    module: nn.Module, gentle: Iterable[nn.Parameter], gentle_rate: float
) -> list[dict[str, Any]]:
    """The trainable parameters, with the pretrained, `gentle` ones at a rate of their own."""
    pretrained = set(gentle)
    trained = [parameter for parameter in module.parameters() if parameter.requires_grad]
    return [
        {"params": [p for p in trained if p not in pretrained]},
        {"params": [p for p in trained if p in pretrained], "lr": gentle_rate},
    ]


def make_optimizer(model: Segmenter, settings: Optimiser) -> torch.optim.Optimizer:
    network, new = model.network, isinstance(settings, Pretrain)
    rate = settings.lr or settings.DEFAULT_LR * (network.RATE if new else network.adapting_rate())
    encoder = network.encoder_parameters() if model.spec.pretrained_encoder else ()
    groups = parameter_groups(model, encoder, rate * settings.encoder_lr_factor)
    name = settings.optimizer or ("muon" if model.spec.frozen_encoder else "adam")
    decay = settings.weight_decay
    if name == "sgd":
        return torch.optim.SGD(groups, rate, settings.momentum, weight_decay=decay)
    betas = settings.momentum, 0.999
    if name == "muon":
        return Muon(groups, rate, betas, weight_decay=decay)
    return torch.optim.AdamW(groups, rate, betas, weight_decay=decay, fused=True)


def rate_factor(elapsed: float, power: float) -> float:
    """A short warm-up and then polynomial decay, or with power 0 a constant rate."""
    return min(0.1 + elapsed / _WARM_UP, (1 - elapsed) ** power) if power else 1.0


def class_weights(source: SourceCrops, power: float) -> Tensor:
    """(C,) each class's share of the source's labelled pixels, to the minus `power`."""
    pixels = np.zeros(len(source.classes))
    for frame in spread(source.frames, 200) if power else ():
        pixels += np.bincount(source.labels_of(frame).ravel()[::7], minlength=256)[: len(pixels)]
    shares = np.maximum(pixels / max(pixels.sum(), 1), _RAREST)
    return torch.tensor(shares**-power, dtype=torch.float32)
