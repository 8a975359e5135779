"""Stand-in weights for the published networks, and what their own code computes with them."""

import runpy

import numpy as np
import torch


def stand_in_weights(reference_data, network):
    """A state dict with the published names and shapes of pdcnet, pdcnet_plus or refinenet."""
    folder = reference_data / "golden"
    fill_table = runpy.run_path(str(folder / "fill_weights.py"))["fill_table"]
    arrays = fill_table(folder / f"{network}_state_dict.tsv")
    return {name: torch.from_numpy(array) for name, array in arrays.items()}


def golden_arrays(reference_data, network):
    """The inputs and expected outputs of pdcnet or refinenet, by name."""
    with np.load(reference_data / "golden" / f"{network}_golden.npz") as arrays:
        return dict(arrays)
