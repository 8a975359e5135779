"""What happens to batch norm's statistics, which for a small CNN is most of the adaptation."""

from collections.abc import Iterable

import torch
from torch import Tensor, nn
from torch.nn.modules.batchnorm import _BatchNorm

from tdodif.models.device import mixed_precision
from tdodif.models.segmenter import Segmenter


def _layers(module: nn.Module) -> list[_BatchNorm]:
    return [layer for layer in module.modules() if isinstance(layer, _BatchNorm)]


def freeze_statistics(module: nn.Module) -> None:
    for layer in _layers(module):
        layer.eval()


@torch.no_grad()
def reestimate_statistics(model: Segmenter, batches: Iterable[Tensor]) -> None:
    """Replace the statistics of each layer that trains by their mean over `batches` of images."""
    layers = [layer for layer in _layers(model.train()) if layer.training]
    model.eval()  # without dropout, as the statistics will be used
    momenta = [layer.momentum for layer in layers]
    for layer in layers:
        layer.reset_running_stats()
        layer.train().momentum = None
    for images in batches if layers else ():
        with mixed_precision(model.device):
            model(images.to(model.device))
    for layer, momentum in zip(layers, momenta, strict=True):
        layer.eval().momentum = momentum
