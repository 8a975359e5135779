"""The light decoder: a feature pyramid that ends at a quarter of the image's size."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional as F

STRIDE = 4
MAX_WIDTH = 128
FINE_WIDTH = 32


def _conv_norm(inputs: int, outputs: int, kernel: int = 1) -> list[nn.Module]:
    convolution = nn.Conv2d(inputs, outputs, kernel, padding="same", bias=False)
    return [convolution, nn.BatchNorm2d(outputs)]


def _resized(features: Tensor, size: Sequence[int]) -> Tensor:
    same = tuple(features.shape[-2:]) == tuple(size)
    return features if same else F.interpolate(features, size, mode="bilinear")


class Decoder(nn.Module):
    """Sums the encoder's coarse maps wide, and then refines them narrow, where pixels are many."""

    def __init__(self, channels: Sequence[int], strides: Sequence[int], class_count: int) -> None:
        super().__init__()
        width = min(MAX_WIDTH, max(channels))
        self.fine_levels = sum(stride <= STRIDE for stride in strides[:-1])
        self.laterals = nn.ModuleList(
            nn.Sequential(*_conv_norm(count, FINE_WIDTH if level < self.fine_levels else width))
            for level, count in enumerate(channels)
        )
        self.mix = nn.Sequential(
            *(nn.ReLU(), nn.Dropout2d(0.1), *_conv_norm(width, width, 3)),
            *(nn.ReLU(), nn.Conv2d(width, FINE_WIDTH, 1)),
        )
        self.refine = nn.Sequential(nn.ReLU(), *_conv_norm(FINE_WIDTH, FINE_WIDTH, 3))
        self.classifier = nn.Conv2d(FINE_WIDTH, class_count, 1)

    def forward(self, maps: Sequence[Tensor], image_size: Sequence[int]) -> tuple[Tensor, Tensor]:
        """Logits and features from the encoder's `maps`, finest first."""
        projected = [lateral(level) for lateral, level in zip(self.laterals, maps, strict=True)]
        merged = projected.pop()
        for finer in reversed(projected[self.fine_levels :]):
            merged = finer + _resized(merged, finer.shape[-2:])
        size = [-(-side // STRIDE) for side in image_size]
        merged = _resized(self.mix(merged), size)
        for finer in projected[: self.fine_levels]:
            merged = merged + _resized(finer, size)
        features = self.refine(merged)
        # Half precision would leave too few distinct confidences to set a threshold among.
        with torch.autocast(features.device.type, enabled=False):
            return self.classifier(features.relu().float()), features
