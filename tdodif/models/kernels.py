"""A transformer's attention and linear layers on a processor, where torch's own are the slower."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import numpy as np
import torch
from numba import njit
from torch import Tensor
from torch.nn import functional as F
from torch.overrides import TorchFunctionMode

from tdodif.labels.exponentials import lifted_exp
from tdodif.models import frozen_linear
from tdodif.models.device import half_type, may_use_integers

_MAX_SCORES = 2**20  # at a time, so that they stay in the cache and memory is linear in the image


def transformer_kernels(device: torch.device, integers: bool = False) -> AbstractContextManager:
    """For x86 without AMX. With `integers`, frozen layers use 8 bits where there is no bfloat16."""
    x86 = device.type == "cpu" and torch.backends.cpu.get_cpu_capability() in ("AVX2", "AVX512")
    if x86 and not torch.cpu._is_amx_tile_supported():
        # Beside bfloat16, integers would save a twentieth of the time and double the error.
        if half_type(device) and torch.is_autocast_enabled("cpu"):
            return _Replaced(frozen_linear.in_16_bits, attend)
        if integers and may_use_integers():
            return _Replaced(frozen_linear.in_8_bits, F.scaled_dot_product_attention)
    return nullcontext()


def attend(queries: Tensor, keys: Tensor, values: Tensor) -> Tensor:
    """Scaled dot-product attention of (B, heads, N, C) tensors.

    The fused one multiplies bfloat16 no faster than float32.
    """
    # Softmax ignores what all keys share, and without it the scores round far less.
    keys = (keys - keys.mean(-2, keepdim=True)) * keys.shape[-1] ** -0.5
    rows = max(1, _MAX_SCORES // keys.shape[-2])
    heads = zip(*(part.flatten(0, 1).contiguous() for part in (queries, keys, values)), strict=True)
    mixed = [_softmax(some @ k.T) @ v for q, k, v in heads for some in q.split(rows)]
    return torch.cat(mixed).view(*queries.shape[:-1], -1)


def _softmax(scores: Tensor) -> Tensor:
    if scores.requires_grad or scores.dtype != torch.bfloat16:
        return scores.softmax(-1)
    _softmax_of_bits(scores.view(torch.int16).numpy())
    return scores


@njit(cache=True, nogil=True, fastmath={"contract", "reassoc"})
def _softmax_of_bits(scores: np.ndarray) -> None:
    """In place, on the upper halves of float32s, in a third of torch's time.

    Each row's mean is zero, so its maximum is not negative and has the highest bits.
    """
    powers = np.empty(scores.shape[1], np.float32)
    for y in range(len(scores)):
        row, top, total = scores[y], np.int16(0), np.float32(0)
        for x in range(len(row)):
            top = max(top, row[x])
        for x in range(len(row)):  # lowered again, or a long row's lifted sum would overflow
            powers[x] = lifted_exp(_widened(row[x]) - _widened(top)) * np.float32(2.0**-32)
            total += powers[x]
        factor = np.float32(1) / total
        for x in range(len(row)):
            row[x] = np.int32(np.float32(powers[x] * factor).view(np.int32) + 0x8000) >> 16


@njit(cache=True, nogil=True)
def _widened(bits: np.int16) -> np.float32:
    return np.int32(bits << 16).view(np.float32)


class _Replaced(TorchFunctionMode):
    def __init__(self, linear: Callable[..., Tensor], attention: Callable[..., Tensor]) -> None:
        super().__init__()
        self._linear, self._attention = linear, attention

    def __torch_function__(
        self, func: Callable, types: object, args: tuple = (), kwargs: dict | None = None
    ) -> Any:
        options = kwargs or {}
        plain = not any(isinstance(value, Tensor) or value for value in options.values())
        if func is F.scaled_dot_product_attention and len(args) == 3 and plain:
            return self._attention(*args)
        if func is F.linear and not (options or torch.is_grad_enabled() or args[1].requires_grad):
            return self._linear(*args)
        return func(*args, **options)
