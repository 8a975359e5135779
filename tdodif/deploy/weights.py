"""Giving a model back in the form that it came in."""

import logging
from pathlib import Path

import safetensors.torch
import torch

from tdodif.data.images import Size
from tdodif.errors import UserError
from tdodif.files import atomic
from tdodif.models.checkpoints import plain_copies
from tdodif.models.segmenter import Segmenter

STATE_DICT_ENDINGS = ".pth", ".pt", ".bin", ".ckpt", ".safetensors"


def export_weights(model: Segmenter, out: Path, frame: Size) -> str:
    """Write a state dict or a Hugging Face folder, as `out` is named, and say how to feed it."""
    if out.is_file() or out.is_symlink() or (out.is_dir() and any(out.iterdir())):
        raise UserError(f"--out: {out} exists, and may be the original. Choose another name.")
    if model.correlation:
        logging.getLogger(__name__).warning(
            "CorDA's module has no place in the original architecture, and is left out. "
            "ONNX keeps it."
        )
    spec = model.spec
    with atomic(out.resolve()) as partial:
        if out.suffix == ".safetensors":
            safetensors.torch.save_file(plain_copies(model.network.own_weights()), partial)
        elif out.suffix in STATE_DICT_ENDINGS:
            with partial.open("wb") as file:
                torch.save(plain_copies(model.network.own_weights()), file)
        else:
            model.network.save_folder(partial, spec, frame)
    height, width = spec.working_size(frame)
    return f"It was adapted to see frames of {frame[1]}x{frame[0]} at {width}x{height}."
