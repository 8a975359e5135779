"""The depth and the pose network. Images are float RGB (B, 3, H, W) in 0..1."""

from itertools import pairwise
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from tdodif.data.images import Size, resize_image
from tdodif.depth.scale import to_metres
from tdodif.errors import UserError
from tdodif.models.encoders import timm_model

DECODER_WIDTHS = (256, 128, 64, 32, 16)  # from the coarsest level to the finest
DILATIONS = (3, 6, 9)
SCALES = 4
FARTHEST = 0.002  # as inverse depth, of which 1 is the nearest
FIRST_STEP = 0.25  # the forward motion per frame that an untrained pose network assumes


class DepthNetwork(nn.Module):
    """A convolutional timm encoder, atrous spatial pyramid pooling and a U-Net decoder."""

    mean: Tensor
    std: Tensor

    def __init__(self, encoder: str, pretrained: bool) -> None:
        super().__init__()
        self.encoder = _create_encoder(encoder, pretrained)
        for name in ("mean", "std"):
            values = self.encoder.pretrained_cfg[name]
            self.register_buffer(name, torch.tensor(values).view(3, 1, 1))

        *skips, deepest = self.encoder.feature_info.channels()
        skips = skips[::-1][: len(DECODER_WIDTHS) - 1]
        # A decoder much wider than a small encoder only costs time.
        widths = [min(width, deepest // 2) for width in DECODER_WIDTHS[-len(skips) - 1 :]]
        self.pyramid = AtrousPyramid(deepest, widths[0])
        self.levels = nn.ModuleList(
            UpLevel(coarse, skip, fine)
            for (coarse, fine), skip in zip(pairwise(widths), skips, strict=True)
        )
        self.heads = nn.ModuleList(
            nn.Conv2d(width, 1, 3, padding=1, padding_mode="replicate")
            for width in widths[1:][-SCALES:]
        )

    def forward(self, images: Tensor) -> list[Tensor]:
        """Float32 inverse depth in 0..1, (B, 1, h, w) at up to four scales, the finest last."""
        *skips, deepest = self.encoder((images - self.mean) / self.std)
        features = [self.pyramid(deepest)]
        for level, skip in zip(self.levels, reversed(skips), strict=False):
            features.append(level(features[-1], skip))
        pairs = zip(self.heads, features[-len(self.heads) :], strict=True)
        return [FARTHEST + (1 - FARTHEST) * (head(x).float() - 1).sigmoid() for head, x in pairs]


class AtrousPyramid(nn.Module):
    """DeepLab's ASPP: parallel dilated convolutions and a global average, merged."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        dilated = (_block(inputs, outputs, dilation=dilation) for dilation in DILATIONS)
        self.branches = nn.ModuleList([_block(inputs, outputs, kernel=1), *dilated])
        self.overall = nn.Sequential(nn.AdaptiveAvgPool2d(1), nn.Conv2d(inputs, outputs, 1))
        self.merge = _block((len(self.branches) + 1) * outputs, outputs, kernel=1)

    def forward(self, features: Tensor) -> Tensor:
        parts = [branch(features) for branch in self.branches]
        return self.merge(torch.cat([*parts, self.overall(features).expand_as(parts[0])], 1))


class UpLevel(nn.Module):
    """One level of the U-Net: enlarge, then merge with the encoder's features of that size."""

    def __init__(self, inputs: int, skip: int, outputs: int) -> None:
        super().__init__()
        self.narrow = _block(inputs, outputs)
        self.merge = _block(outputs + skip, outputs)

    def forward(self, features: Tensor, skip: Tensor) -> Tensor:
        enlarged = F.interpolate(self.narrow(features), skip.shape[-2:])
        return self.merge(torch.cat([enlarged, skip], 1))


class PoseNetwork(nn.Module):
    """The camera's motion between two frames."""

    def __init__(self) -> None:
        super().__init__()
        widths = (8, 16, 32, 64, 128, 256)
        self.body = nn.Sequential(*(_block(a, b, stride=2) for a, b in pairwise(widths)))
        self.head = nn.Conv2d(widths[-1], 6, 1)

    def forward(self, earlier: Tensor, later: Tensor, rays: Tensor) -> Tensor:
        """Float32 (B, 6): the axis-angle rotation, then the translation, of points in the view.

        `rays` (B, 3, H, W) says where in the whole view a crop lies.
        """
        features = self.body(torch.cat([earlier - 0.5, later - 0.5, rays[:, :2]], 1))
        # Vehicles mostly drive forward. Starting from rest takes several times as many steps.
        prior = rays.new_tensor([0, 0, 0, 0, 0, -FIRST_STEP])
        return prior + 0.01 * self.head(features).float().mean((2, 3))


@torch.inference_mode()
def predict(network: DepthNetwork, image: np.ndarray, size: Size) -> np.ndarray:
    """The float32 (H, W) depth in plausible metres of a uint8 RGB image (H, W, 3).

    The network is put in evaluation mode, and sees the image at `size`, as it did in training.
    """
    resized = torch.from_numpy(resize_image(image, size))
    inverse = network.eval()(resized.to(network.mean.device).permute(2, 0, 1)[None] / 255)[-1]
    return to_metres(F.interpolate(inverse, image.shape[:2], mode="bilinear")[0, 0].cpu().numpy())


def _create_encoder(name: str, pretrained: bool) -> Any:
    encoder = timm_model(name, pretrained, features_only=True)
    if encoder.pretrained_cfg.get("fixed_input_size"):
        raise UserError(f"The depth encoder '{name}' takes only one image size. Try resnet50.")
    return encoder


def _block(
    inputs: int, outputs: int, kernel: int = 3, stride: int = 1, dilation: int = 1
) -> nn.Module:
    padding = dilation * (kernel // 2)
    convolution = nn.Conv2d(inputs, outputs, kernel, stride, padding, dilation, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(outputs), nn.ELU(inplace=True))
