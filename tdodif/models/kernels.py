"""A transformer's attention and linear layers in bfloat16, where torch's own way is the slower."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F
from torch.overrides import TorchFunctionMode
from torch.utils.weak import WeakIdKeyDictionary

from tdodif.models.device import half_type

_MAX_SCORES = 2**20  # at a time, so that they stay in the cache and memory is linear in the image
_PACKED = WeakIdKeyDictionary()  # for each frozen weight, its count of changes and its packed copy


def transformer_kernels(device: torch.device) -> AbstractContextManager:
    """Without AMX, the fused attention multiplies bfloat16 no faster than float32."""
    slow = device.type == "cpu" and not torch.cpu._is_amx_tile_supported()
    return _WithoutAmx() if slow and torch.is_autocast_enabled("cpu") else nullcontext()


def attend(queries: Tensor, keys: Tensor, values: Tensor) -> Tensor:
    """Scaled dot-product attention of (B, heads, N, C) tensors."""
    # Softmax ignores what all keys share, and without it the scores round far less.
    keys = (keys - keys.mean(-2, keepdim=True)) * keys.shape[-1] ** -0.5
    rows = max(1, _MAX_SCORES // keys.shape[-2])
    heads = zip(*(part.flatten(0, 1).contiguous() for part in (queries, keys, values)), strict=True)
    mixed = [(some @ k.T).softmax(-1) @ v for q, k, v in heads for some in q.split(rows)]
    return torch.cat(mixed).view(*queries.shape[:-1], -1)


def frozen_linear(values: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """`F.linear` would round the weight and lay it out for oneDNN again in every call."""
    version, packed = _PACKED.get(weight, (None, None))
    if version != weight._version:
        packed = torch.ops.mkldnn._reorder_linear_weight(weight.bfloat16())
        _PACKED[weight] = weight._version, packed
    bias = None if bias is None else bias.bfloat16()
    return torch.ops.mkldnn._linear_pointwise(values.bfloat16(), packed, bias, "none", [], "")


class _WithoutAmx(TorchFunctionMode):
    def __torch_function__(
        self, func: Callable, types: object, args: tuple = (), kwargs: dict | None = None
    ) -> Any:
        options = kwargs or {}
        plain = not any(isinstance(value, Tensor) or value for value in options.values())
        if func is F.scaled_dot_product_attention and len(args) == 3 and plain:
            return attend(*args)
        if func is F.linear and not (options or torch.is_grad_enabled() or args[1].requires_grad):
            native = half_type(args[1].device) == torch.get_autocast_dtype("cpu")
            return frozen_linear(*args) if native else func(*args)
        return func(*args, **options)
