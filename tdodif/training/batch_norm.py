"""What happens to batch norm's statistics, which for a small CNN is most of the adaptation."""

import copy
from collections.abc import Iterable, Sequence

import torch
from torch import Tensor, nn
from torch.nn.modules.batchnorm import _BatchNorm

from tdodif.config.settings import Augment
from tdodif.data.manifest import Frame
from tdodif.models.device import mixed_precision
from tdodif.models.segmenter import Segmenter
from tdodif.parallel import progress
from tdodif.training.samples import Batches, Crops, fit_crops

BATCHES, BATCH_SIZE = 16, 4


def _layers(module: nn.Module) -> list[_BatchNorm]:
    return [layer for layer in module.modules() if isinstance(layer, _BatchNorm)]


def freeze_statistics(module: nn.Module) -> None:
    for layer in _layers(module):
        layer.eval()


@torch.no_grad()
def reestimate_statistics(model: Segmenter, batches: Iterable[Tensor], share: float = 1) -> None:
    """Move each trained layer's statistics `share` of the way to their mean over `batches`."""
    layers = [layer for layer in _layers(model.train()) if layer.training]
    model.eval()  # without dropout, as the statistics will be used
    before = copy.deepcopy(layers)
    for layer in layers:
        layer.reset_running_stats()
        layer.train().momentum = None
    for images in batches if layers else ():
        with mixed_precision(model.device):
            model(images.to(model.device))
    for layer, old in zip(layers, before, strict=True):
        layer.eval().momentum = old.momentum
        for name in ("running_mean", "running_var"):
            getattr(layer, name).lerp_(getattr(old, name), 1 - share)


def adopt_statistics(
    model: Segmenter, frames: Sequence[Frame], augment: Augment, share: float = 1
) -> None:
    """Re-estimate them on crops of `frames` like those that the model trains on."""
    crops = Crops(frames, model.spec, augment)
    fit_crops(crops)
    batches = map(Batches({"target": crops}, BATCH_SIZE, seed=[0]), range(BATCHES))
    images = (batch["target"]["image"] for batch in progress(batches, BATCHES, "batch norm"))
    reestimate_statistics(model, images, share)
