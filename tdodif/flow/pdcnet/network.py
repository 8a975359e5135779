"""PDC-Net's four levels, from a global match at 16x16 cells to a local one at a quarter size."""

import math
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from tdodif.data.maps import Flow
from tdodif.flow.batching import Features
from tdodif.flow.consistency import lands_inside
from tdodif.flow.pdcnet.blocks import (
    CorrelationReader,
    Decoder,
    Pyramid,
    UncertaintyHead,
    leaky,
    refiner_layers,
)
from tdodif.flow.pdcnet.correlation import SIDE, Neighbourhoods
from tdodif.flow.pdcnet.gocor import GRID, GlobalGOCor, LocalGOCor
from tdodif.flow.pdcnet.grids import cell_coordinates, resize, scale_xy, warp

IMAGENET_MEAN, IMAGENET_DEVIATION = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
COARSE_SIZE = 256  # levels 4 and 3 see the frames at this size
STRIDES = {4: 16, 3: 8, 2: 8, 1: 4}
MAX_VARIANCES = {4: 256**2, 3: 256**2, 2: 520**2, 1: 520**2}
REFINERS = {3: "dc_conv", 1: "l_dc_conv"}


class Estimate(NamedTuple):
    """What one level hands to the next. Each is (B, channels, h, w) on that level's grid."""

    flow: Tensor  # (dx, dy), in pixels of the copy of the frames that the level sees
    uncertainty: Tensor  # see UncertaintyHead
    hidden: Tensor


class PDCNet(nn.Module):
    """A `FlowNetwork`. With `plus`, the two coarse levels have a VGG of their own."""

    def __init__(self, plus: bool) -> None:
        super().__init__()
        self.pyramid = Pyramid()
        self.pyramid_256 = Pyramid() if plus else None
        self.corr = nn.ModuleDict({"corr_module": GlobalGOCor()})
        self.local_corr = LocalGOCor()
        self.decoder4 = Decoder(GRID**2 + 2, head="final")
        self.decoder3 = Decoder(SIDE**2 + 6)
        self.decoder2 = Decoder(SIDE**2 + 6)
        self.decoder1 = Decoder(SIDE**2 + 8)
        self.deconv4 = nn.ConvTranspose2d(2, 2, 4, stride=2, padding=1)
        self.deconv2 = nn.ConvTranspose2d(2, 2, 4, stride=2, padding=1)
        self.upfeat2 = nn.ConvTranspose2d(32, 2, 4, stride=2, padding=1)
        for level, variance in MAX_VARIANCES.items():
            side, inputs = (GRID, 38) if level == 4 else (SIDE, 44)
            self.add_module(f"corr_uncertainty_decoder{level}", CorrelationReader(side))
            self.add_module(f"uncertainty_decoder{level}", UncertaintyHead(inputs, variance))
        for name in REFINERS.values():
            for number, layer in enumerate(refiner_layers(), start=1):
                self.add_module(f"{name}{number}", layer)

    def encode(self, frames: Tensor) -> Features:
        """The features of levels 4, 3, 2 and 1 for (B, 3, H, W) float32 RGB in 0..255."""
        height, width = (max(COARSE_SIZE, side // 8 * 8) for side in frames.shape[2:])
        coarse_pyramid = self.pyramid if self.pyramid_256 is None else self.pyramid_256
        return (
            *coarse_pyramid.features(preprocess(frames, COARSE_SIZE, COARSE_SIZE), coarsest=4),
            *self.pyramid.features(preprocess(frames, height, width), coarsest=3),
        )

    def match(self, far: Features, near: Features, size: tuple[int, int]) -> list[Flow]:
        """One flow of `size` (H, W) for each pair of encoded frames."""
        flow, confidence = enlarge(self(far, near)[1], size)
        vectors = flow.permute(0, 2, 3, 1).contiguous().cpu().numpy()
        pairs = zip(vectors, confidence.cpu().numpy(), strict=True)
        return [Flow(v, c * lands_inside(v)) for v, c in pairs]

    def forward(self, far: Features, near: Features) -> dict[int, Estimate]:
        """The estimate of each level, by its number. Level 1 is the finest."""
        fourth = self._match_globally(far[0], near[0])
        third = self._match_locally(3, far[1], near[1], self.deconv4(fourth.flow), fourth)

        rows, columns = far[2].shape[2:]
        flow = resize(third.flow, (rows, columns))
        flow = scale_xy(flow, columns, rows) * STRIDES[2] / COARSE_SIZE
        second = self._match_locally(2, far[2], near[2], flow, third)

        first = self._match_locally(1, far[3], near[3], self.deconv2(second.flow), second)
        return {4: fourth, 3: third, 2: second, 1: first}

    def _match_globally(self, far: Tensor, near: Tensor) -> Estimate:
        def on_far_grid(scores: Tensor) -> Tensor:
            return scores.view(-1, GRID, GRID, GRID**2).permute(0, 3, 1, 2)

        far, near = (_unit(x.flatten(2).mT) for x in (far, near))
        scores = on_far_grid(leaky(self.corr["corr_module"](far, near)))
        # The two channels of zeros stand for the flow of a coarser level.
        hidden, position = self.decoder4(F.pad(scores, (0, 0, 0, 0, 0, 2)))
        flow = STRIDES[4] * ((position + 1) * (GRID - 1) / 2 - cell_coordinates(position))
        plain_scores = on_far_grid(_unit(F.relu(far @ near.mT)))
        return Estimate(flow, self._uncertainty(4, plain_scores, hidden), hidden)

    def _match_locally(
        self, level: int, far: Tensor, near: Tensor, prior: Tensor, coarser: Estimate
    ) -> Estimate:
        """Correct the flow `prior`, which is already on this level's grid."""
        uncertainty = resize(coarser.uncertainty, (far.shape[2], far.shape[3]))
        warped = Neighbourhoods(warp(near, prior / STRIDES[level]))
        context = [self.upfeat2(coarser.hidden)] if level == 1 else []
        inputs = _join(leaky(self.local_corr(far, warped)), prior, *context, uncertainty)
        hidden, correction = self.get_submodule(f"decoder{level}")(inputs)
        flow, evidence = prior + correction, hidden
        if level in REFINERS:
            refined, correction = self._refine(REFINERS[level], _join(hidden, flow))
            flow, evidence = flow + correction, hidden + refined
        plain_scores = leaky(warped.untile(warped.correlate(warped.tile(far))))
        uncertainty = self._uncertainty(level, plain_scores, evidence, uncertainty, prior)
        return Estimate(flow, uncertainty, hidden)

    def _refine(self, refiner: str, x: Tensor) -> tuple[Tensor, Tensor]:
        for number in range(1, 7):
            x = leaky(self.get_submodule(f"{refiner}{number}")(x))
        return x, self.get_submodule(f"{refiner}7")(x)

    def _uncertainty(self, level: int, scores: Tensor, *context: Tensor) -> Tensor:
        summary = self.get_submodule(f"corr_uncertainty_decoder{level}")(scores)
        return self.get_submodule(f"uncertainty_decoder{level}")(_join(summary, *context))


def enlarge(finest: Estimate, size: tuple[int, int]) -> tuple[Tensor, Tensor]:
    """Level 1 as flow (B, 2, H, W), and the chance (B, H, W) that it is within a pixel."""
    (height, width), (rows, columns) = size, finest.flow.shape[2:]
    flow = scale_xy(resize(finest.flow, size), width / columns, height / rows) / STRIDES[1]
    log_variances, logits = resize(finest.uncertainty, size).contiguous().chunk(2, dim=1)
    within_one_pixel = (1 - torch.exp(-math.sqrt(2) * torch.exp(-log_variances / 2))) ** 2
    return flow, (logits.softmax(dim=1) * within_one_pixel).sum(dim=1)


def preprocess(frames: Tensor, height: int, width: int) -> Tensor:
    """Resize RGB in 0..255 by area, and normalise it as VGG expects."""
    mean, deviation = frames.new_tensor([IMAGENET_MEAN, IMAGENET_DEVIATION]).view(2, 3, 1, 1)
    return (F.adaptive_avg_pool2d(frames, (height, width)) / 255 - mean) / deviation


def _unit(vectors: Tensor) -> Tensor:
    return vectors / torch.sqrt(vectors.square().sum(dim=-1, keepdim=True) + 1e-6)


def _join(*maps: Tensor) -> Tensor:
    return torch.cat(maps, dim=1)
