"""PDC-Net (Truong et al., CVPR 2021) and PDC-Net+, in their single-pass mode.

Their papers call the far frame the target or reference, and the near frame the source or query.
"""

from functools import partial
from pathlib import Path

import torch

from tdodif.errors import UserError
from tdodif.flow import PDCNET_DOWNLOAD, FlowEstimator
from tdodif.flow.batching import match_pairs
from tdodif.flow.pdcnet.blocks import fold_batch_norms
from tdodif.flow.pdcnet.network import PDCNet
from tdodif.models.checkpoints import load_weights, read_weights


def load_pdcnet(weights: Path, device: torch.device | str) -> FlowEstimator:
    """An estimator from a published checkpoint of either network.

    Its confidence is the probability of an error under one pixel on both axes, and never exceeds
    `PDCNET_MAX_CONFIDENCE`.
    """
    return partial(match_pairs, read_network(weights).to(device), torch.device(device))


def read_network(path: Path) -> PDCNet:
    """The network that the checkpoint at `path` describes, on the CPU and ready for inference."""
    if not path.is_file():
        raise UserError(f"{path}: no such file. {PDCNET_DOWNLOAD}")
    weights = read_weights(path)
    network = PDCNet(plus=any(name.startswith("pyramid_256.") for name in weights))
    load_weights(network, weights, path, skip_extra=False)
    fold_batch_norms(network.eval())
    return network.to(memory_format=torch.channels_last)
