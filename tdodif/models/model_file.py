"""The self-describing model file: safetensors weights, with the spec in their metadata."""

import json
from pathlib import Path

import safetensors
import safetensors.torch
import torch

from tdodif.config.model import model_family
from tdodif.errors import UserError
from tdodif.files import atomic
from tdodif.models.checkpoints import load_weights, plain_copies, read_weights
from tdodif.models.device import default_device
from tdodif.models.families import adapter_of
from tdodif.models.segmenter import Segmenter
from tdodif.models.spec import Spec
from tdodif.store import check_version, model_header

MODEL_VERSION = 3


def save_model(path: Path, model: Segmenter) -> None:
    weights = {f"network.{name}": tensor for name, tensor in model.network.weights().items()}
    if model.correlation:
        weights |= model.correlation.state_dict(prefix="correlation.")
    # One key, because several would be written in a random order.
    header = {"tdodif": json.dumps({"version": MODEL_VERSION, **model.spec.model_dump()})}
    with atomic(path) as partial:
        partial.write_bytes(safetensors.torch.save(plain_copies(weights), header))


def read_spec(path: Path) -> Spec | None:
    """None if the file is someone else's checkpoint."""
    if (header := model_header(path)) is None:
        return None
    try:
        check_version(path, header["version"], MODEL_VERSION)
        return Spec(**{"stretched_encoder": header["version"] < 3, **header})
    except (ValueError, KeyError) as error:
        raise UserError(f"{path}: is damaged ({error}). Copy or make it again.") from None


def load_model(
    path: str | Path, device: torch.device | str | None = None, *, allow_import: str | None = None
) -> Segmenter:
    """Open a `model.safetensors` in evaluation mode, by default on the GPU if there is one.

    A model made from your own code opens only if `allow_import` names that code, as `model.name`
    did: a file must not get to choose which code runs.
    """
    path = Path(path)
    weights, spec = read_weights(path), read_spec(path)
    if spec is None:
        raise UserError(
            f"{path}: was not written by tdodif. Give it as `model.checkpoint`, with its "
            "`model.name`, and make round0/model.safetensors."
        )
    family = "huggingface" if spec.huggingface_config else model_family(spec.name)
    network = adapter_of(family).rebuild(
        spec, _under("network.", weights), path, allow_import or ""
    )
    model = Segmenter(network, spec)
    if model.correlation:
        load_weights(model.correlation, _under("correlation.", weights), path)
    if spec.frozen_encoder and list(network.encoder_parameters()):
        model.freeze_encoder()
    return model.place(device or default_device()).eval()


def _under(prefix: str, weights: dict[str, torch.Tensor]) -> dict[str, torch.Tensor]:
    return {name.removeprefix(prefix): weights[name] for name in weights if name.startswith(prefix)}
