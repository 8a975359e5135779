"""CorDA's task feature correlation module (Wang et al., 2021), over any segmenter's features."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torchvision.models.resnet import Bottleneck

from tdodif.models.output import Output

MAX_WIDTH = 256
DILATIONS = (6, 12)


class GatedMessage(nn.Module):
    """What one task's features add to the other's: (A * F) ⊙ sigmoid(B * F)."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.value = nn.Conv2d(width, width, 3, padding=1, bias=False)
        self.gate = nn.Conv2d(width, width, 3, padding=1, bias=False)

    def forward(self, features: Tensor) -> Tensor:
        return self.value(features) * self.gate(features).sigmoid()


class DilatedHead(nn.ModuleList):
    def __init__(self, width: int, outputs: int) -> None:
        super().__init__(nn.Conv2d(width, outputs, 3, padding=d, dilation=d) for d in DILATIONS)

    def forward(self, features: Tensor) -> Tensor:
        return torch.stack([branch(features) for branch in self]).float().sum(0)


def _task_features(channels: int, width: int) -> nn.Sequential:
    shortcut = nn.Sequential(nn.Conv2d(channels, width, 1, bias=False), nn.BatchNorm2d(width))
    inner = width // Bottleneck.expansion
    return nn.Sequential(Bottleneck(channels, inner, downsample=shortcut), Bottleneck(width, inner))


class TaskCorrelation(nn.Module):
    """The segmenter's own logits are the initial semantics, and the final head corrects them, so
    that adding this module to a trained model forgets nothing."""

    def __init__(self, channels: int, class_count: int) -> None:
        super().__init__()
        width = min(MAX_WIDTH, 4 * -(-channels // 4))
        self.semantic_features = _task_features(channels, width)
        self.depth_features = _task_features(channels, width)
        self.depth_to_semantics = GatedMessage(width)
        self.semantics_to_depth = GatedMessage(width)
        # A depth head's two channels are the source domain's and the target domain's.
        self.initial_depth = nn.Conv2d(width, 2, 1)
        self.final_depth = DilatedHead(width, 2)
        self.final_semantics = DilatedHead(width, class_count)
        for layer in self.modules():
            if isinstance(layer, nn.Conv2d):
                nn.init.normal_(layer.weight, std=0.01)

    def forward(self, initial: Output) -> Output:
        shared = _halved(initial.features)
        semantic, depth = self.semantic_features(shared), self.depth_features(shared)
        correction = self.final_semantics(semantic + self.depth_to_semantics(depth))
        final_depth = self.final_depth(depth + self.semantics_to_depth(semantic))
        correction = F.interpolate(correction, initial.logits.shape[-2:], mode="bilinear")
        depths = torch.stack([self.initial_depth(depth).float(), final_depth], dim=1)
        return Output(initial.logits + correction, initial.features, initial.logits, depths)

    def attention(self, features: Tensor) -> Tensor:
        """(B, h, w): the mean strength of what depth passes to semantics."""
        return self.depth_to_semantics(self.depth_features(_halved(features))).abs().mean(1)


def _halved(features: Tensor) -> Tensor:
    return F.avg_pool2d(features, 2, ceil_mode=True)  # CorDA works at stride 8, decoders at 4
