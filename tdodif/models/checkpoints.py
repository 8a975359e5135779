"""Read other people's checkpoints without running their code, and load them without surprises."""

import logging
import pickle
import zipfile
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from types import ModuleType
from typing import Any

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
_USUAL_KEYS = "state_dict", "model_state_dict", "model_state", "model", "net", "network"

Weights = Mapping[str, Tensor]


def read_weights(path: Path) -> dict[str, Tensor]:
    """The named tensors of a `.safetensors` or `torch.save` file, on the CPU.

    The weights may be the whole file, or lie in dicts among a trainer's other state. The `module.`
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

    if not (weights := _weights_in(content, path)):
        raise UserError(
            f"{path} holds no weights. Expected the result of `model.state_dict()`, on its own or "
            "in a dict."
        )
    return {name.removeprefix("module."): tensor for name, tensor in weights.items()}


def _weights_in(content: object, path: Path, depth: int = 3) -> dict[str, Tensor]:
    if not isinstance(content, dict) or not depth:
        return {}
    named = {key: value for key, value in content.items() if isinstance(key, str)}
    nested = {k: found for k, v in named.items() if (found := _weights_in(v, path, depth - 1))}
    if usual := [key for key in _USUAL_KEYS if key in nested]:
        return nested[usual[0]]
    own = {name: value for name, value in named.items() if isinstance(value, Tensor)}
    *others, largest = sorted([own, *nested.values()], key=len)
    if largest and any(len(other) == len(largest) for other in others):
        raise UserError(
            f"{path} holds several sets of weights: {', '.join(nested)}. Save just one."
        )
    return largest


def fits(own: Weights, weights: Weights) -> bool:
    return any(not _faults(own, candidate) for candidate in _candidates(own, weights).values())


def fitted(own: Weights, weights: Weights, origin: Path, skip_extra: bool = True) -> Weights:
    """The tensors of `weights` for a network whose state dict is `own`, under its names.

    The prefix that a training wrapper added, such as Lightning's `model.`, is found and dropped.
    """
    candidates = _candidates(own, weights)
    faults = {prefix: _faults(own, candidate) for prefix, candidate in candidates.items()}
    best, *others = sorted(faults, key=lambda prefix: (len(faults[prefix]), prefix != ""))
    if faults[best]:
        raise UserError(f"{origin} does not fit the model: {_explain(own, candidates[best])}")
    if rivals := [prefix for prefix in others if best and not faults[prefix]]:
        raise UserError(
            f"{origin} holds the model twice, under {best!r} and {rivals[0]!r}. Save just one."
        )
    found = candidates[best]
    if extra := sorted(found.keys() - set(map(_plain, own))):
        message = f"{origin} has {len(extra)} tensors that the model lacks, such as {extra[0]}."
        if not skip_extra:
            raise UserError(f"{message} It is probably of another architecture.")
        logger.warning("%s They are skipped.", message)
    return {name: found.get(_plain(name), tensor) for name, tensor in own.items()}


def load_weights(
    module: nn.Module, weights: Weights, origin: Path, *, skip_extra: bool = True
) -> None:
    """Copy `weights`, read from the file `origin`, into `module`: all that it needs, or none."""
    module.load_state_dict(fitted(module.state_dict(), weights, origin, skip_extra))


def plain_copies(weights: Weights) -> dict[str, Tensor]:
    """On the CPU, in the usual layout, and sharing no memory: as any reader expects them."""
    layout = torch.contiguous_format
    return {
        name: t.detach().to("cpu", copy=True, memory_format=layout) for name, t in weights.items()
    }


def _plain(name: str) -> str:
    """Without what DataParallel and torch.compile insert, at any depth."""
    return ".".join(part for part in name.split(".") if part not in ("module", "_orig_mod"))


def _candidates(own: Weights, weights: Weights) -> dict[str, Weights]:
    """By each prefix under which the network's first tensor is found, what lies under it."""
    given, first = {_plain(name): weights[name] for name in weights}, _plain(next(iter(own), ""))
    prefixes = {"", *(name.removesuffix(first) for name in given if name.endswith(f".{first}"))}
    return {
        p: {n.removeprefix(p): given[n] for n in given if n.startswith(p)} for p in sorted(prefixes)
    }


def _faults(own: Weights, given: Weights) -> list[str]:
    """The network's tensors that are missing or have another shape."""
    return [
        name
        for name, tensor in own.items()
        # Batch norm's step counter is no weight, and old checkpoints lack it.
        if not name.endswith("num_batches_tracked")
        and (_plain(name) not in given or given[_plain(name)].shape != tensor.shape)
    ]


def _explain(own: Weights, given: Weights) -> str:
    faults = _faults(own, given)
    if missing := [name for name in faults if _plain(name) not in given]:
        most = len(missing) > len(own) / 2
        cause = (
            f"another architecture, since it has {next(iter(given))}" if most else "another variant"
        )
        return (
            f"it lacks {len(missing)} of the {len(own)} tensors, such as {missing[0]}. It is "
            f"probably of {cause}. Check model.name and model.arguments."
        )
    found, needed = tuple(given[_plain(faults[-1])].shape), tuple(own[faults[-1]].shape)
    last_layers = len(faults) < len(own) / 4 and found[:1] != needed[:1]
    cause = (
        f"It probably has {found[0]} outputs, not {needed[0]}. Check `classes`, model.mapping and"
        if last_layers and found and needed
        else "It is probably of another width. Check model.name and"
    )
    return (
        f"{len(faults)} tensors differ in shape, such as {faults[-1]} with {found} for {needed}. "
        f"{cause} model.arguments."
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
        if (module, name) not in ALLOWED_GLOBALS:
            return _Inert
        # A pickle can set attributes on what it is given, and torch's loader acts on some of them.
        return partial(super().find_class(module, name))


class _Inert:
    """Stands in for any other class or function: accepts what pickle does to it, does nothing."""

    def _ignore(self, *args: object, **kwargs: object) -> None:
        pass

    __init__ = __call__ = __setstate__ = __setitem__ = extend = _ignore
