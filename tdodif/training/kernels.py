"""Mixed precision for training, and the operations whose gradients a processor needs help with.

Small networks for cars are full of both, and spend half of a step on them otherwise.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from itertools import product
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F
from torch.overrides import TorchFunctionMode

from tdodif.models.device import mixed_precision
from tdodif.training.weight_gradients import WeightGradients

_CONVOLUTION: dict[str, Any] = {"bias": None, "stride": 1, "padding": 0, "dilation": 1, "groups": 1}


@contextmanager
def training_kernels(device: torch.device, aside: WeightGradients | None = None) -> Iterator[None]:
    with mixed_precision(device), _OnAProcessor(aside) if device.type == "cpu" else nullcontext():
        yield


class _OnAProcessor(TorchFunctionMode):
    def __init__(self, aside: WeightGradients | None) -> None:
        super().__init__()
        self._aside = aside

    def __torch_function__(
        self, func: Callable, types: object, args: tuple = (), kwargs: dict | None = None
    ) -> Any:
        options = kwargs or {}
        if func is torch.prelu and len(args) == 2 and args[0].ndim == 4:
            return _PReLU.apply(*args)
        if func is torch.conv2d and len(args) >= 2:
            images, weight, *rest = args
            given = _CONVOLUTION | dict(zip(_CONVOLUTION, rest, strict=False)) | options
            given |= {key: _pair(given[key]) for key in ("stride", "padding", "dilation")}
            if given["groups"] > 1 and given["dilation"] != (1, 1):
                return _grouped_dilated(images, weight, given)
            learns = torch.is_grad_enabled() and images.requires_grad and weight.requires_grad
            usual = weight.is_leaf and images.ndim == 4 and not isinstance(given["padding"], str)
            if self._aside and learns and usual:
                return self._aside.convolve(images, weight, given)
        return func(*args, **options)


def _pair(value: Any) -> Any:
    if isinstance(value, list | tuple):
        return value[0], value[-1]
    return value if isinstance(value, str) else (value, value)


def _grouped_dilated(images: Tensor, weight: Tensor, given: dict[str, Any]) -> Tensor:
    """torch 2.16 is slow at these, and in bfloat16 adds uninitialised memory to the gradient."""
    kind = torch.bfloat16 if torch.is_autocast_enabled("cpu") else images.dtype
    stride, padding, dilation = (given[key] for key in ("stride", "padding", "dilation"))
    with torch.autocast("cpu", enabled=False):
        if weight.shape != (given["groups"], 1, 3, 3) or padding != dilation:
            return torch.conv2d(images.to(weight.dtype), weight, **given).to(kind)
        result = _Depthwise.apply(images.to(kind), weight.to(kind), stride, dilation)
        return result if given["bias"] is None else result + given["bias"].to(kind)[:, None, None]


def _channel_sums(values: Tensor) -> Tensor:
    """With channels last, a matrix product is several times faster than `sum`."""
    if values.is_contiguous():
        return values.sum((0, 2, 3))
    rows = values.permute(0, 2, 3, 1).flatten(0, 2)
    return (rows.new_ones(1, len(rows)) @ rows)[0]


class _Depthwise(torch.autograd.Function):
    """A 3x3 filter for each channel, padded by its dilation."""

    @staticmethod
    def forward(ctx: Any, images: Tensor, weight: Tensor, stride: Any, dilation: Any) -> Tensor:
        ctx.save_for_backward(images, weight)
        ctx.stride, ctx.dilation = stride, dilation
        return F.conv2d(images, weight, None, stride, dilation, dilation, len(weight))

    @staticmethod
    def backward(ctx: Any, slope: Tensor) -> tuple[Tensor | None, ...]:
        images, weight = ctx.saved_tensors
        (down, across), (tall, wide) = ctx.stride, ctx.dilation
        spread = slope = slope.contiguous(memory_format=torch.channels_last)
        if ctx.stride != (1, 1):
            spread = torch.zeros_like(images)
            spread[:, :, ::down, ::across] = slope
        by_pixel = F.conv2d(
            spread, weight.flip(2, 3), None, 1, ctx.dilation, ctx.dilation, len(weight)
        )
        padded, (height, width) = F.pad(images, (wide, wide, tall, tall)), slope.shape[2:]
        taps = (
            padded[:, :, row * tall :: down, column * wide :: across][:, :, :height, :width]
            for row, column in product(range(3), repeat=2)
        )
        by_weight = torch.stack([_channel_sums(slope * tap) for tap in taps], dim=1)
        return by_pixel, by_weight.view(weight.shape), None, None


class _PReLU(torch.autograd.Function):
    """torch's own backward pass takes one value at a time."""

    @staticmethod
    def forward(ctx: Any, values: Tensor, weight: Tensor) -> Tensor:
        ctx.save_for_backward(values, weight := weight.to(values.dtype))
        return torch.prelu(values, weight)

    @staticmethod
    def backward(ctx: Any, slope: Tensor) -> tuple[Tensor, Tensor]:
        values, weight = ctx.saved_tensors
        if slope.stride() != values.stride():  # one copy is faster than three mismatched passes
            slope = torch.empty_like(values).copy_(slope)
        above_zero = torch.ops.aten.threshold_backward(slope, values, 0)
        below_zero = torch.sub(slope, above_zero, out=above_zero)
        by_value = torch.addcmul(slope, below_zero, weight.view(-1, 1, 1) - 1)
        return by_value, _channel_sums(below_zero.mul_(values)).float().sum_to_size(len(weight))
