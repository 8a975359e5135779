"""The self-describing model file: safetensors weights, with the spec in their metadata."""

import json
from pathlib import Path

import safetensors
import safetensors.torch
import torch

from tdodif.config.settings import Model, model_family
from tdodif.data.classes import Classes
from tdodif.errors import UserError
from tdodif.files import atomic
from tdodif.models.build import create, rebuild
from tdodif.models.checkpoints import load_weights, read_weights
from tdodif.models.device import default_device
from tdodif.models.segmenter import Segmenter, Spec
from tdodif.store import check_version

MODEL_VERSION = 2  # version 1 lacks `window`


def save_model(path: Path, model: Segmenter) -> None:
    weights = {name: tensor.cpu().contiguous() for name, tensor in model.state_dict().items()}
    # One key, because several would be written in a random order.
    header = {"tdodif": json.dumps({"version": MODEL_VERSION, **model.spec.model_dump()})}
    with atomic(path) as partial:
        partial.write_bytes(safetensors.torch.save(weights, header))


def read_spec(path: Path) -> Spec | None:
    """None if the file is someone else's checkpoint."""
    if path.suffix != ".safetensors" or not path.is_file():
        return None
    try:
        with safetensors.safe_open(path, "pt") as file:
            text = (file.metadata() or {}).get("tdodif")
        if text is None:
            return None
        header = json.loads(text)
        check_version(path, header["version"], MODEL_VERSION)
        return Spec(**header)
    except (safetensors.SafetensorError, ValueError, KeyError) as error:
        raise UserError(f"{path}: is damaged ({error}). Copy or make it again.") from None


def load_model(
    path: str | Path, device: torch.device | str | None = None, *, allow_import: str | None = None
) -> Segmenter:
    """Open a `model.safetensors` in evaluation mode, by default on the GPU if there is one.

    A model made from your own `module:Class` opens only if `allow_import` is that same name:
    a file must not get to choose which code runs.
    """
    path = Path(path)
    weights, spec = read_weights(path), read_spec(path)
    if spec is None:
        raise UserError(
            f"{path}: was not written by tdodif. Give it as `model.checkpoint`, with its "
            "`model.name`, and make round0/model.safetensors."
        )
    built_in = spec.huggingface_config or model_family(spec.name) in ("timm", "refinenet")
    if not built_in and spec.name != allow_import:
        raise UserError(
            f"{path}: needs the Python code {spec.name!r}. If you trust it, give that as "
            "`model.name`, `--allow-import` or `allow_import`."
        )
    model = rebuild(spec)
    load_weights(model, weights, path)
    if spec.frozen_encoder and list(model.encoder_parameters()):
        model.freeze_encoder()
    return model.place(device or default_device()).eval()


def initial_model(settings: Model, classes: Classes) -> Segmenter:
    """Round 0 as the settings describe it, on the CPU, before any training."""
    checkpoint = Path(settings.checkpoint) if settings.checkpoint else None
    if checkpoint and read_spec(checkpoint):
        model = load_model(checkpoint, "cpu", allow_import=settings.name)
        if model.spec.classes != classes.names:
            theirs = list(model.spec.classes)
            raise UserError(
                f"classes: {checkpoint} predicts the {len(theirs)} classes {theirs}, not the "
                f"{len(classes)} classes {list(classes.names)}. Set `classes` to the model's."
            )
    else:
        model = create(settings.name, classes, settings.pretrained and not checkpoint)
        if checkpoint:
            # A Hugging Face model's own state dict knows nothing of our wrapper.
            wrapped = model.network.model if settings.family == "huggingface" else model.network
            load_weights(wrapped, read_weights(checkpoint), checkpoint)  # type: ignore[arg-type]
            model.spec.pretrained_encoder = True
    if settings.family == "module":
        _check_contract(model, settings.name, len(classes))
    foundation = getattr(model.network, "is_transformer", False) and model.spec.pretrained_encoder
    if foundation if settings.freeze_encoder is None else settings.freeze_encoder:
        model.freeze_encoder()
    else:
        model.spec.frozen_encoder = False
    model.spec.colours = classes.colours
    model.spec.long_side = settings.long_side or model.spec.long_side
    return model


def _check_contract(model: Segmenter, name: str, class_count: int) -> None:
    try:
        output = model.probe()
        predicted = output.logits.shape[1] if output.features.ndim == 4 else 0
    except (ValueError, TypeError, AttributeError) as error:
        raise UserError(f"model.name: {name} must return (logits, features) ({error}).") from None
    if predicted != class_count:
        raise UserError(f"classes: {name} predicts {predicted} classes, not {class_count}.")
