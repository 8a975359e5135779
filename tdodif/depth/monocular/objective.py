"""The training objective: explain each frame by its neighbours, through depth and motion."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from tdodif.depth.monocular.networks import DepthNetwork, PoseNetwork
from tdodif.depth.monocular.photometric import (
    inverted,
    pixel_rays,
    reproject,
    reprojection_loss,
    rigid_motion,
    smoothness_loss,
)

SMOOTHNESS_WEIGHT = 1e-3


class ViewSynthesis(nn.Module):
    """Trains `depth`, together with a pose network that is of no use afterwards."""

    def __init__(self, depth: DepthNetwork) -> None:
        super().__init__()
        self.depth = depth
        self.pose = PoseNetwork()

    def forward(self, batch: dict[str, Tensor]) -> dict[str, Tensor]:
        """The weighted loss terms for a batch of `Triplets`."""
        frames, intrinsics = batch["frames"] / 255, batch["intrinsics"]
        previous, frame, following = frames.unbind(1)
        rays = pixel_rays(intrinsics, frame.shape[-2:]).repeat(2, 1, 1, 1)
        poses = self.pose(torch.cat([previous, frame]), torch.cat([frame, following]), rays)
        scales = self.depth(frame)

        # Half precision cannot place a sample to within a pixel.
        with torch.autocast(frames.device.type, enabled=False):
            arriving, leaving = map(rigid_motion, poses.chunk(2))
            motions = inverted(*arriving), leaving
            terms = [
                _compare(frames, inverse_depth, 2**level, motions, intrinsics)
                for level, inverse_depth in enumerate(reversed(scales))
            ]
        photometric, smoothness = torch.stack(terms).mean(0)
        return {"photometric": photometric, "smoothness": SMOOTHNESS_WEIGHT * smoothness}


def _compare(
    frames: Tensor,
    inverse_depth: Tensor,
    shrink: int,
    motions: tuple[tuple[Tensor, Tensor], ...],
    intrinsics: Tensor,
) -> Tensor:
    """The photometric and the smoothness loss (2,) of one scale, on frames `shrink` times smaller.

    Monodepth2 compares every scale at full size. Smaller frames are cheaper, and still give a
    useful gradient when a pixel lands far from its match, as it does at low frame rates.
    """
    small = F.avg_pool2d(frames.flatten(1, 2), shrink).unflatten(1, (3, 3))
    previous, frame, following = small.unbind(1)
    inverse_depth = F.interpolate(inverse_depth, frame.shape[-2:], mode="bilinear")
    neighbours = [previous, following]
    rebuilt = [
        reproject(neighbour, inverse_depth, motion, intrinsics)
        for neighbour, motion in zip(neighbours, motions, strict=True)
    ]
    photometric = reprojection_loss(frame, rebuilt, neighbours)
    return torch.stack([photometric, smoothness_loss(inverse_depth, frame) / shrink])
