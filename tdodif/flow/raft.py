"""RAFT (Teed and Deng, ECCV 2020) from torchvision, with a forward-backward confidence."""

from functools import partial
from pathlib import Path

import torch
import torch.nn.functional as F
from torch import Tensor
from torchvision.models.optical_flow import RAFT, Raft_Large_Weights, raft_large, raft_small
from torchvision.models.optical_flow._utils import make_coords_grid, upsample_flow
from torchvision.models.optical_flow.raft import CorrBlock

from tdodif.data.maps import Flow
from tdodif.errors import UserError
from tdodif.flow import FlowEstimator
from tdodif.flow.batching import Features, match_pairs
from tdodif.flow.consistency import round_trip_confidence
from tdodif.models.checkpoints import load_weights, read_weights

UPDATES = 12
STRIDE = 8
MIN_SIDE = 128  # for two cells at the coarsest level of the correlation pyramid


def load_raft(weights: Path | None, device: torch.device | str) -> FlowEstimator:
    """An estimator from a file of `raft_large` or `raft_small`, else from torchvision's default."""
    model = _download() if weights is None else _read(weights)
    return partial(match_pairs, TwoWayRaft(model.eval().to(device)), torch.device(device))


class TwoWayRaft:
    """A `FlowNetwork` that runs RAFT in both directions.

    It repeats the loop of `RAFT.forward`, which would encode both frames for every direction of
    every pair, and keeps its correlation volume in the model, where threads would share it.
    """

    def __init__(self, model: RAFT) -> None:
        self.model = model

    def encode(self, frames: Tensor) -> Features:
        """Matching and context features of (B, 3, H, W) float32 RGB in 0..255."""
        bottom, right = (max(MIN_SIDE - side, -side % STRIDE) for side in frames.shape[2:])
        images = F.pad(frames / 127.5 - 1, (0, right, 0, bottom), mode="replicate")
        return self.model.feature_encoder(images), self.model.context_encoder(images)

    def match(self, far: Features, near: Features, size: tuple[int, int]) -> list[Flow]:
        """One flow of `size` (H, W) for each pair of encoded frames."""
        forward, backward = (
            flow[..., : size[0], : size[1]].permute(0, 2, 3, 1).contiguous().cpu().numpy()
            for flow in (self._flow(far, near), self._flow(near, far))
        )
        pairs = zip(forward, backward, strict=True)
        return [Flow(there, round_trip_confidence(there, back)) for there, back in pairs]

    def _flow(self, start: Features, end: Features) -> Tensor:
        (features, context), model = start, self.model
        volume = CorrBlock(num_levels=model.corr_block.num_levels, radius=model.corr_block.radius)
        volume.build_pyramid(features, end[0])
        split = model.update_block.hidden_state_size
        hidden, context = context[:, :split].tanh(), context[:, split:].relu()

        cells = make_coords_grid(len(features), *features.shape[2:], str(features.device))
        flow = torch.zeros_like(cells)
        for _ in range(UPDATES):
            scores = volume.index_pyramid(cells + flow)
            hidden, change = model.update_block(hidden, context, scores, flow)
            flow = flow + change
        mask = None if model.mask_predictor is None else model.mask_predictor(hidden)
        return upsample_flow(flow, mask)


def _read(path: Path) -> RAFT:
    weights = read_weights(path)
    is_large = any(name.startswith("mask_predictor.") for name in weights)
    model = raft_large() if is_large else raft_small()
    load_weights(model, weights, path)
    return model


def _download() -> RAFT:
    weights = Raft_Large_Weights.DEFAULT
    try:
        return raft_large(weights=weights, progress=False)
    except (OSError, RuntimeError) as error:  # the latter for a damaged download
        raise UserError(
            f"RAFT's weights could not be downloaded ({error}). Fetch {weights.url} on a machine "
            "with internet access, and set flow.weights to that file."
        ) from error
