"""The light decoder: a feature pyramid that ends at a quarter of the image's size."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional as F

STRIDE = 4
MAX_WIDTH = 128
FINE_WIDTH = 32


def _conv_norm(inputs: int, outputs: int, kernel: int = 1, stride: int = 1) -> list[nn.Module]:
    convolution = nn.Conv2d(inputs, outputs, kernel, stride, (kernel - 1) // 2, bias=False)
    return [convolution, nn.BatchNorm2d(outputs)]


def _resized(features: Tensor, size: Sequence[int]) -> Tensor:
    same = tuple(features.shape[-2:]) == tuple(size)
    return features if same else F.interpolate(features, size, mode="bilinear")


def _local_contrast(images: Tensor) -> Tensor:
    """Each pixel less its surroundings' mean, over their deviation. Fog hardly changes this."""

    def surroundings(values: Tensor) -> Tensor:
        coarse = F.avg_pool2d(F.avg_pool2d(values, 8), 3, 1, 1, count_include_pad=False)
        return _resized(coarse, images.shape[-2:])

    detail = images - surroundings(images)
    return detail * (surroundings((detail * detail).mean(1, keepdim=True)) + 1e-3).rsqrt()


def _detail_branch() -> nn.Sequential:
    half = FINE_WIDTH // 2
    return nn.Sequential(
        *(*_conv_norm(3, half, 4, stride=2), nn.ReLU()),
        *(*_conv_norm(half, FINE_WIDTH, 4, stride=2), nn.ReLU()),
        nn.Conv2d(FINE_WIDTH, FINE_WIDTH, 3, padding=1),
    )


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
        # An encoder with no fine map of its own cannot place a pole, so look at the image too.
        self.detail = None if self.fine_levels else _detail_branch()
        self.refine = nn.Sequential(nn.ReLU(), *_conv_norm(FINE_WIDTH, FINE_WIDTH, 3))
        self.classifier = nn.Conv2d(FINE_WIDTH, class_count, 1)

    def forward(self, images: Tensor, maps: Sequence[Tensor]) -> tuple[Tensor, Tensor]:
        """Logits and features from the encoder's `maps`, finest first."""
        projected = [lateral(level) for lateral, level in zip(self.laterals, maps, strict=True)]
        merged = projected.pop()
        for finer in reversed(projected[self.fine_levels :]):
            merged = finer + _resized(merged, finer.shape[-2:])
        size = [-(-side // STRIDE) for side in images.shape[-2:]]
        merged = _resized(self.mix(merged), size)
        fine = (
            [self.detail(_local_contrast(images))] if self.detail else projected[: self.fine_levels]
        )
        for finer in fine:
            merged = merged + _resized(finer, size)
        features = self.refine(merged)
        # Half precision would leave too few distinct confidences to set a threshold among.
        with torch.autocast(features.device.type, enabled=False):
            return self.classifier(features.relu().float()), features
