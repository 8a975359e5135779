"""The depth network's file: safetensors weights, with the format's version in their metadata."""

from pathlib import Path

import safetensors.torch

from tdodif.depth.monocular.networks import DepthNetwork
from tdodif.files import atomic
from tdodif.models.checkpoints import load_weights, read_weights
from tdodif.store import FORMAT_VERSION, check_version


def save_depth_network(path: Path, network: DepthNetwork) -> None:
    with atomic(path) as partial:
        header = {"version": str(FORMAT_VERSION)}
        partial.write_bytes(safetensors.torch.save(network.cpu().state_dict(), header))


def load_depth_network(path: Path, encoder: str) -> DepthNetwork:
    weights = read_weights(path)
    with safetensors.safe_open(path, "pt") as file:
        check_version(path, int(file.metadata()["version"]))
    network = DepthNetwork(encoder, pretrained=False)
    load_weights(network, weights, path)
    return network
