"""RefineNet on ResNet-101 (Lin et al., CVPR 2017), the segmenter of the TDo-Dif paper.

Layers carry the names of the published checkpoints, so those load as they are.
"""

from collections.abc import Iterator

import torch.nn.functional as F
from torch import Tensor, nn
from torchvision.models import resnet101

ENCODER_PARTS = ("conv1", "bn1", "layer1", "layer2", "layer3", "layer4")
STAGES = {1: (2048, 512), 2: (1024, 256), 3: (512, 256), 4: (256, 256)}  # input channels, width


def conv3x3(inputs: int, outputs: int, bias: bool = False) -> nn.Conv2d:
    return nn.Conv2d(inputs, outputs, 3, padding=1, bias=bias)


class ResidualChain(nn.Module):
    """Residual units of two convolutions each, with the activations before them."""

    def __init__(self, width: int, units: int) -> None:
        super().__init__()
        for unit in range(1, units + 1):
            self.add_module(f"{unit}_conv", conv3x3(width, width, bias=True))
            self.add_module(f"{unit}_conv_relu_varout_dimred", conv3x3(width, width))

    def forward(self, x: Tensor) -> Tensor:
        layers = list(self.children())
        for first, second in zip(layers[::2], layers[1::2], strict=True):
            x = x + second(F.relu(first(F.relu(x))))
        return x


class PoolingChain(nn.Module):
    """Adds context from four ever wider windows."""

    def __init__(self, width: int) -> None:
        super().__init__()
        for step in range(1, 5):
            self.add_module(f"{step}_outvar_dimred", conv3x3(width, width))

    def forward(self, x: Tensor) -> Tensor:
        context = x
        for conv in self.children():
            context = conv(F.max_pool2d(context, 5, stride=1, padding=2))
            x = x + context
        return x


class RefineNet(nn.Module):
    """A ResNet-101 encoder, and four stages that refine its outputs from coarse to fine."""

    feature_channels = 256

    def __init__(self, num_classes: int) -> None:
        super().__init__()
        encoder = resnet101()
        for name in ENCODER_PARTS:
            self.add_module(name, encoder.get_submodule(name))
        for stage, (inputs, width) in STAGES.items():
            layers: dict[str, nn.Module] = {
                f"p_ims1d2_outl{stage}_dimred": conv3x3(inputs, width),
                f"adapt_stage{stage}_b": nn.Sequential(ResidualChain(width, 2)),
                f"mflow_conv_g{stage}_pool": nn.Sequential(PoolingChain(width)),
                f"mflow_conv_g{stage}_b": nn.Sequential(ResidualChain(width, 3)),
            }
            if stage > 1:
                layers[f"adapt_stage{stage}_b2_joint_varout_dimred"] = conv3x3(width, width)
            if stage < 4:
                layers[f"mflow_conv_g{stage}_b3_joint_varout_dimred"] = conv3x3(width, 256)
            for name, layer in layers.items():
                self.add_module(name, layer)
        self.dropout = nn.Dropout(0.5)
        self.clf_conv = conv3x3(self.feature_channels, num_classes, bias=True)

    def encoder_parameters(self) -> Iterator[nn.Parameter]:
        """The parameters of the ResNet, which usually train at a lower rate."""
        for name in ENCODER_PARTS:
            yield from self.get_submodule(name).parameters()

    def forward(self, images: Tensor) -> tuple[Tensor, Tensor]:
        """Segment (B, 3, H, W) RGB images, normalised with ImageNet's mean and deviation.

        Returns:
            Logits (B, classes, h, w) and the features they were computed from (B, 256, h, w),
            where h = ceil(H / 4) and w = ceil(W / 4).
        """
        stem = F.relu(self._run("bn1", self._run("conv1", images)))
        stride4 = self._run("layer1", F.max_pool2d(stem, 3, stride=2, padding=1))
        stride8 = self._run("layer2", stride4)
        stride16 = self._run("layer3", stride8)
        stride32 = self._run("layer4", stride16)

        x = self._refine(1, self.dropout(stride32), None)
        x = self._refine(2, self.dropout(stride16), x)
        x = self._refine(3, stride8, x)
        features = self.dropout(self._refine(4, stride4, x))
        return self.clf_conv(features), features

    def _refine(self, stage: int, encoded: Tensor, coarser: Tensor | None) -> Tensor:
        x = self._run(f"p_ims1d2_outl{stage}_dimred", encoded)
        x = self._run(f"adapt_stage{stage}_b", x)
        if coarser is not None:
            coarser = self._run(f"mflow_conv_g{stage - 1}_b3_joint_varout_dimred", coarser)
            x = self._run(f"adapt_stage{stage}_b2_joint_varout_dimred", x)
            x = x + F.interpolate(coarser, x.shape[-2:], mode="bilinear", align_corners=True)
        x = self._run(f"mflow_conv_g{stage}_pool", F.relu(x))
        return self._run(f"mflow_conv_g{stage}_b", x)

    def _run(self, layer: str, x: Tensor) -> Tensor:
        return self.get_submodule(layer)(x)
