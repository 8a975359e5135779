"""Any torch network that a callable of the user's, or of a package, returns."""

import copy
import importlib.util
import pkgutil
import sys
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from tdodif.config.model import Model
from tdodif.errors import UserError, first_line
from tdodif.models.families.adapter import Adapter, ClassifierTap
from tdodif.models.spec import Spec

_LOGIT_KEYS = "out", "logits", "seg_logits", "sem_seg", "pred"


class OwnCode(Adapter):
    def __init__(self, code: str, spec: Spec) -> None:
        super().__init__()
        self.name, self.output_count = spec.name, spec.output_count
        self.model = _call(code, spec)
        self.tap = ClassifierTap(self.model, spec.output_count)

    @classmethod
    def create(cls, settings: Model, spec: Spec) -> Adapter:
        spec.name, spec.arguments = _without_folder(settings.name), settings.arguments
        network = cls(settings.name, spec)
        for key in ("mean", "std"):
            if isinstance(values := getattr(network.model, key, None), list | tuple | Tensor):
                setattr(spec, key, tuple(torch.as_tensor(values).double().flatten().tolist()))
        network.find_sizes(spec)
        spec.channels_last = network._takes_channels_last(spec)
        return network

    @classmethod
    def rebuild(cls, spec: Spec, weights: Mapping[str, Tensor], origin: Path, code: str) -> Adapter:
        if _without_folder(code) != spec.name:  # a file must not get to choose which code runs
            raise UserError(
                f"{origin}: needs the Python code {spec.name!r}. If you trust it, give that as "
                "`model.name`, `--allow-import` or `allow_import`, with the path of any file."
            )
        return cls(code, spec).load(weights, origin)

    @torch.no_grad()
    def _takes_channels_last(self, spec: Spec) -> bool:
        layout: Any = {"memory_format": torch.channels_last}
        try:
            spec.sizes.run(
                copy.deepcopy(self).to(**layout), torch.zeros(2, 3, 128, 128).to(**layout)
            )
        except RuntimeError:
            return False
        return True

    def adapting_rate(self) -> float:
        """Adam's best rate falls with a network's width, and so with the root of its size."""
        millions = sum(parameter.numel() for parameter in self.parameters()) / 1e6
        return self.RATE * min(5, max(1, 5 / millions**0.5))

    def encoder_parameters(self) -> Iterator[nn.Parameter]:
        if hasattr(self.model, "encoder_parameters"):
            return self.model.encoder_parameters()  # type: ignore[operator]
        parts = (
            part for name, part in self.model.named_children() if name in ("encoder", "backbone")
        )
        return (parameter for part in parts for parameter in part.parameters())

    def forward(self, images: Tensor) -> tuple[Tensor, Tensor]:
        maps, tapped = _maps_in(self.model(images)), self.tap.take()
        if not maps:
            raise UserError(
                f"model.name: {self.name} must return (B, outputs, H, W) logits: alone, first in a "
                f"tuple, or in a dict under one of the keys {', '.join(_LOGIT_KEYS)}."
            )
        # A second map with the logits' channels is an auxiliary head's.
        if len(maps) == 2 and maps[1].shape[1] != self.output_count:
            return maps[0], maps[1]
        return maps[0], tapped[1] if tapped else maps[0]


def _maps_in(result: object) -> list[Tensor]:
    """The logits first."""
    if isinstance(result, Mapping):
        named = [result[key] for key in _LOGIT_KEYS if key in result]
        maps = _maps_in(named or list(result.values()))
        return maps[:1] if named or len(maps) == 1 else []
    parts = result if isinstance(result, list | tuple) else [result]
    return [part for part in parts if isinstance(part, Tensor) and part.ndim == 4]


def _without_folder(name: str) -> str:
    return Path(name).name


def _call(code: str, spec: Spec) -> nn.Module:
    given = spec.output_count if spec.arguments is None else spec.arguments
    try:
        build = _resolve(code)
        network = build(given) if spec.arguments is None else build(**spec.arguments)
    except Exception as error:  # the user's code can raise anything
        raise UserError(
            f"model.name: cannot call {code} with {given} ({type(error).__name__}: "
            f"{first_line(error)}). It gets `model.arguments`, or else the number of classes."
        ) from None
    if not isinstance(network, nn.Module):
        raise UserError(
            f"model.name: {code} returns a {type(network).__name__}, not a torch module."
        )
    return network


def _resolve(code: str) -> Callable[..., Any]:
    # Python would take cached bytecode for current after an edit that keeps a file's size and time.
    sys.dont_write_bytecode = True
    place, _, attribute = code.rpartition(":")
    if not place.endswith(".py"):
        sys.path.append(str(Path.cwd()))
        return pkgutil.resolve_name(code)
    file = Path(place).expanduser().resolve()
    sys.path.insert(0, str(file.parent))
    found = importlib.util.spec_from_file_location(f"tdodif_given_{file.stem}", file)
    assert found
    assert found.loader
    module = sys.modules[found.name] = importlib.util.module_from_spec(found)
    found.loader.exec_module(module)
    return getattr(module, attribute)
