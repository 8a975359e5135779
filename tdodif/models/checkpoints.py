"""Read other people's checkpoints without running their code, and load them without surprises."""

import logging
import pickle
import zipfile
from collections.abc import Mapping
from pathlib import Path
from types import ModuleType
from typing import Any, TypeGuard

import safetensors.torch
import torch
from torch import Tensor, nn

from tdodif.errors import UserError

logger = logging.getLogger(__name__)

# Everything that a pickled state dict refers to, but for the storage types that torch resolves.
ALLOWED_GLOBALS = {
    ("collections", "OrderedDict"),
    ("torch._utils", "_rebuild_parameter"),
    ("torch._utils", "_rebuild_tensor_v2"),
}


def read_weights(path: Path) -> dict[str, Tensor]:
    """The named tensors of a `.safetensors` or `torch.save` file, on the CPU.

    The weights may be the whole file, or lie under `state_dict` or `model_state`. The `module.`
    prefix that data-parallel training adds is dropped.
    """
    if not path.is_file():
        raise UserError(f"{path}: no such checkpoint file. Check the path.")
    try:
        if path.suffix == ".safetensors":
            content = safetensors.torch.load_file(path)
        else:
            content = _unpickle(path)
    except Exception as error:  # a damaged pickle can raise nearly anything
        raise UserError(
            f"{path} is not a checkpoint, or is incomplete ({type(error).__name__}: {error}). "
            "Download or save it again."
        ) from error

    if isinstance(content, dict):
        for found in (content.get("state_dict"), content.get("model_state"), content):
            if _is_state_dict(found):
                return {name.removeprefix("module."): found[name] for name in found}
    raise UserError(
        f"{path} holds no weights. Expected the result of `model.state_dict()`, on its own or "
        "under the key 'state_dict' or 'model_state'."
    )


def load_weights(
    module: nn.Module, weights: Mapping[str, Tensor], origin: Path, *, skip_extra: bool = True
) -> None:
    """Copy `weights`, read from the file `origin`, into `module`.

    Raises:
        UserError: listing every tensor that is missing or has another shape and, unless
            `skip_extra`, every one that the module has no place for. The module is then unchanged.
    """
    own = module.state_dict()
    problems = []
    for name, tensor in own.items():
        if name in weights and weights[name].shape != tensor.shape:
            found, needed = tuple(weights[name].shape), tuple(tensor.shape)
            problems.append(f"{origin}: {name} has shape {found}, but the model needs {needed}")
        # Batch norm's step counter is no weight, and old checkpoints lack it.
        elif name not in weights and not name.endswith("num_batches_tracked"):
            problems.append(f"{origin}: {name} is missing")
    extra = [name for name in weights if name not in own]
    if not skip_extra:
        problems += [f"{origin}: {name} is not part of the model" for name in extra]
    if problems:
        raise UserError(*problems)
    if extra:
        logger.warning("%s: skipped tensors that the model lacks: %s", origin, ", ".join(extra))
    module.load_state_dict({name: weights.get(name, tensor) for name, tensor in own.items()})


def _is_state_dict(content: object) -> TypeGuard[dict[str, Tensor]]:
    return (
        isinstance(content, dict)
        and len(content) > 0
        and all(isinstance(k, str) and isinstance(v, Tensor) for k, v in content.items())
    )


def _unpickle(path: Path) -> Any:
    """Like `torch.load(weights_only=True)`, but ignoring foreign objects instead of refusing them.

    Published checkpoints keep their trainer's settings and scores beside the weights.
    """
    with path.open("rb") as file:
        is_zip = file.read(2) == b"PK"
    if is_zip:
        with zipfile.ZipFile(path) as archive:
            # torch.load would hand these to the TorchScript interpreter, around our unpickler.
            if any(name.lower().endswith("constants.pkl") for name in archive.namelist()):
                raise pickle.UnpicklingError("it is a TorchScript program")
    restricted = ModuleType("restricted_pickle")
    vars(restricted).update(
        Unpickler=_RestrictedUnpickler,
        load=lambda file, **options: _RestrictedUnpickler(file, **options).load(),
    )
    return torch.load(path, map_location="cpu", pickle_module=restricted, weights_only=False)


class _RestrictedUnpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        return super().find_class(module, name) if (module, name) in ALLOWED_GLOBALS else _Inert


class _Inert:
    """Stands in for any other class or function: accepts what pickle does to it, does nothing."""

    def _ignore(self, *args: object, **kwargs: object) -> None:
        pass

    __init__ = __call__ = __setstate__ = __setitem__ = extend = _ignore
