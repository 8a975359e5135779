"""PDC-Net's convolutional parts. Attributes carry the names of the published checkpoints."""

import math

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.nn.utils.fusion import fuse_conv_bn_eval


def leaky(x: Tensor) -> Tensor:
    return F.leaky_relu(x, 0.1)


class ConvNorm(nn.Sequential):
    """A convolution and its batch norm."""

    def __init__(self, inputs: int, outputs: int, padding: int = 1, dilation: int = 1) -> None:
        conv = nn.Conv2d(inputs, outputs, 3, padding=padding, dilation=dilation)
        super().__init__(conv, nn.BatchNorm2d(outputs))


def fold_batch_norms(network: nn.Module) -> None:
    """Merge each batch norm of a network in eval mode into the convolution before it."""
    for block in list(network.modules()):
        if isinstance(block, nn.Sequential):
            conv, norm = block[0], block[-1]
            if isinstance(conv, nn.Conv2d) and isinstance(norm, nn.BatchNorm2d):
                block[0] = fuse_conv_bn_eval(conv, norm)
                del block[-1]


class Pyramid(nn.Sequential):
    """VGG-16 up to its fourth pooling."""

    WIDTHS = ((64,), (64,), (128, 128), (256, 256, 256), (512, 512, 512))

    def __init__(self) -> None:
        super().__init__()
        inputs = 3
        for level, widths in enumerate(self.WIDTHS):
            layers = nn.Sequential()
            for width in widths:
                layers.extend([nn.Conv2d(inputs, width, 3, padding=1), nn.ReLU(inplace=True)])
                inputs = width
            if level > 0:
                layers.append(nn.MaxPool2d(2))
            self.add_module(f"level_{level}", layers)

    def features(self, images: Tensor, coarsest: int) -> tuple[Tensor, Tensor]:
        """The maps at strides 2 ** `coarsest` and half of that, for (B, 3, H, W) `images`."""
        *stem, last = list(self)[: coarsest + 1]
        finer = nn.Sequential(*stem)(images)
        return last(finer), finer


class Decoder(nn.Module):
    """Turns correlation scores into 32 hidden channels, and those into two of flow."""

    def __init__(self, inputs: int, head: str = "predict_flow") -> None:
        super().__init__()
        self.conv_0 = ConvNorm(inputs, 128)
        self.conv_1 = ConvNorm(128, 128)
        self.conv_2 = ConvNorm(128, 96)
        self.conv_3 = ConvNorm(96, 64)
        self.conv_4 = ConvNorm(64, 32)
        self.conv0_skip = nn.Sequential(nn.Conv2d(128, 96, 1, bias=False), nn.BatchNorm2d(96))
        self.conv2_skip = nn.Sequential(nn.Conv2d(96, 32, 1, bias=False), nn.BatchNorm2d(32))
        self.head = head
        self.add_module(head, nn.Conv2d(32, 2, 3, padding=1))

    def forward(self, x: Tensor) -> tuple[Tensor, Tensor]:
        x = self.conv_0(x)
        x = self.conv_2(leaky(self.conv_1(leaky(x)))) + self.conv0_skip(x)
        x = leaky(self.conv_4(leaky(self.conv_3(leaky(x)))) + self.conv2_skip(x))
        return x, self.get_submodule(self.head)(x)


def refiner_layers() -> list[nn.Module]:
    """Six dilated layers that widen the context of [hidden, flow], and a head that corrects it."""
    widths, dilations = (34, 128, 128, 128, 96, 64, 32), (1, 2, 4, 8, 16, 1)
    layers = [ConvNorm(widths[i], widths[i + 1], d, d) for i, d in enumerate(dilations)]
    return [*layers, nn.Conv2d(32, 2, 3, padding=1)]


class CorrelationReader(nn.Module):
    """Sums up in six numbers how peaked each cell's scores are, seen as a small picture."""

    CPU_CELLS, GPU_CELLS = 256, 32768  # at a time: within the cache, and within 1 GB

    def __init__(self, side: int) -> None:
        super().__init__()
        self.side = side
        self.conv_0 = ConvNorm(1, 32, padding=0)
        self.pool = nn.MaxPool2d(2) if side == 16 else nn.Identity()
        self.conv_1 = ConvNorm(32, 32, padding=0)
        self.conv_2 = ConvNorm(32, 16, padding=0)
        self.predict_uncertainty = nn.Conv2d(16, 6, 3)

    def forward(self, scores: Tensor) -> Tensor:
        """(B, side * side, H, W) to (B, 6, H, W)."""
        batch, _, height, width = scores.shape
        pictures = scores.permute(0, 2, 3, 1).reshape(-1, self.side, self.side, 1)
        chunks = pictures.permute(0, 3, 1, 2).split(
            self.CPU_CELLS if scores.is_cpu else self.GPU_CELLS
        )
        summaries = torch.cat([self._read(chunk) for chunk in chunks])
        return summaries.view(batch, height, width, 6).permute(0, 3, 1, 2)

    def _read(self, pictures: Tensor) -> Tensor:
        x = self.pool(leaky(self.conv_0(pictures)))
        return self.predict_uncertainty(leaky(self.conv_2(leaky(self.conv_1(x)))))


class UncertaintyHead(nn.Module):
    """Predicts the flow's error as a mixture of a narrow and a wide Laplace distribution."""

    def __init__(self, inputs: int, max_variance: float) -> None:
        super().__init__()
        self.max_variance = max_variance
        self.conv_0 = ConvNorm(inputs, 32)
        self.conv_1 = ConvNorm(32, 16)
        self.predict_uncertainty_final = nn.Conv2d(16, 3, 3, padding=1)

    def forward(self, x: Tensor) -> Tensor:
        """(B, 4, H, W): the log variances of the two components, then their logits."""
        x = self.predict_uncertainty_final(leaky(self.conv_1(leaky(self.conv_0(x)))))
        spread, logits = x[:, :1], x[:, 1:]
        share = torch.sigmoid(spread - math.log(self.max_variance))
        wide = torch.log(2 + (self.max_variance - 2) * share)
        return torch.cat([torch.zeros_like(wide), wide, logits], dim=1)
