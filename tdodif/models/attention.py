"""Attention as plain matrix products, for processors where torch's fused kernel is the slower."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F
from torch.overrides import TorchFunctionMode

_MAX_SCORES = 2**20  # at a time, so that they stay in the cache and memory is linear in the image


def fastest_attention(device: torch.device) -> AbstractContextManager:
    """Without AMX, the fused kernel multiplies bfloat16 no faster than float32."""
    slow = device.type == "cpu" and not torch.cpu._is_amx_tile_supported()
    return _PlainAttention() if slow and torch.is_autocast_enabled("cpu") else nullcontext()


def attend(queries: Tensor, keys: Tensor, values: Tensor) -> Tensor:
    """Scaled dot-product attention of (B, heads, N, C) tensors."""
    # Softmax ignores what all keys share, and without it the scores round far less.
    keys = (keys - keys.mean(-2, keepdim=True)) * keys.shape[-1] ** -0.5
    rows = max(1, _MAX_SCORES // keys.shape[-2])
    heads = zip(*(part.flatten(0, 1).contiguous() for part in (queries, keys, values)), strict=True)
    mixed = [(some @ k.T).softmax(-1) @ v for q, k, v in heads for some in q.split(rows)]
    return torch.cat(mixed).view(*queries.shape[:-1], -1)


class _PlainAttention(TorchFunctionMode):
    def __torch_function__(
        self, func: Callable, types: object, args: tuple = (), kwargs: dict | None = None
    ) -> Any:
        options = kwargs or {}
        plain = not any(isinstance(value, Tensor) or value for value in options.values())
        if func is F.scaled_dot_product_attention and len(args) == 3 and plain:
            return attend(*args)
        return func(*args, **options)
