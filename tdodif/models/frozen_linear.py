"""`F.linear` for a frozen weight, which is rounded and laid out for oneDNN only once."""

from collections.abc import Callable
from functools import wraps

import numpy as np
import torch
from numba import njit
from torch import Tensor
from torch.nn import functional as F
from torch.utils.weak import WeakIdKeyDictionary

_LARGEST_WEIGHT = 63  # AVX2 adds two products in 16 bits, which 127 would overflow
_TINY = 1e-30  # the least step between levels, so that a constant row has one


def _once[Result](prepare: Callable[[Tensor], Result]) -> Callable[[Tensor], Result]:
    """For as long as a weight lives and is not changed."""
    known = WeakIdKeyDictionary()

    @wraps(prepare)
    def remembered(weight: Tensor) -> Result:
        version, result = known.get(weight, (None, None))
        if version != weight._version:
            known[weight] = weight._version, (result := prepare(weight))
        return result

    return remembered


def in_16_bits(values: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    bias = None if bias is None else bias.bfloat16()
    packed = _bfloat16_weight(weight)
    return torch.ops.mkldnn._linear_pointwise(values.bfloat16(), packed, bias, "none", [], "")


@_once
def _bfloat16_weight(weight: Tensor) -> Tensor:
    return torch.ops.mkldnn._reorder_linear_weight(weight.bfloat16())


def in_8_bits(values: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """From float32 to float32. Each token has a range of its own, so nothing is calibrated."""
    rows = values.reshape(-1, values.shape[-1]).contiguous()
    shared = rows.mean(0)  # tokens have a few huge values in common, which would use up the levels
    levels, lows, steps = _levels(rows.numpy(), shared.numpy())
    operands, sums = _integer_weight(weight)
    result = torch.ops.onednn.qlinear_pointwise(
        torch.from_numpy(levels), 1, 0, *operands, None, 1, 0, torch.float32, "none", [], ""
    )
    offsets = F.linear(shared, weight, bias)
    _restore(result.numpy(), lows, steps, sums, offsets.numpy())
    return result.view(*values.shape[:-1], -1)


@_once
def _integer_weight(weight: Tensor) -> tuple[tuple[Tensor, ...], np.ndarray]:
    """oneDNN's levels, steps and zero points, and each output's sum of rounded weights."""
    steps = weight.abs().amax(1) / _LARGEST_WEIGHT + _TINY
    levels = (weight / steps[:, None]).round()
    packed = torch.ops.onednn.qlinear_prepack(levels.to(torch.int8), None)
    return (packed, steps, torch.zeros_like(steps).long()), (levels.sum(1) * steps).numpy()


@njit(cache=True, nogil=True, fastmath={"contract"}, error_model="numpy")
def _levels(rows: np.ndarray, shared: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """So that each row is about `shared + low + step * levels`."""
    levels = np.empty(rows.shape, np.uint8)
    lows, steps = np.empty(len(rows), np.float32), np.empty(len(rows), np.float32)
    for y in range(len(rows)):
        # Only integers' maxima vectorise. The highest value has the highest bits when they are
        # read with a sign, and the lowest value when they are read without one.
        row, signed, unsigned = rows[y], np.int32(0), np.uint32(1 << 31)
        for x in range(len(row)):
            value = np.float32(row[x] - shared[x])
            signed = max(signed, value.view(np.int32))
            unsigned = max(unsigned, value.view(np.uint32))
        low, high = np.uint32(unsigned).view(np.float32), np.int32(signed).view(np.float32)
        lows[y], steps[y] = low, (high - low) / 255 + _TINY
        per_unit = np.float32(1) / steps[y]
        for x in range(len(row)):
            levels[y, x] = np.int32((row[x] - shared[x] - low) * per_unit + np.float32(0.5))
    return levels, lows, steps


@njit(cache=True, nogil=True, fastmath={"contract"})
def _restore(
    products: np.ndarray, lows: np.ndarray, steps: np.ndarray, sums: np.ndarray, offsets: np.ndarray
) -> None:
    for y in range(len(products)):
        row, low, step = products[y], lows[y], steps[y]
        for x in range(len(row)):
            row[x] = step * row[x] + low * sums[x] + offsets[x]
