"""Computing convolutions' weight gradients on spare cores, while the backward pass goes on.

They are up to half of a step, and nothing waits for them but the optimiser. Each is still one
thread's work, so the result has the same bits on any number of cores.
"""

from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from typing import Any

import torch
from torch import Tensor


class WeightGradients:
    def __init__(self, threads: int) -> None:
        self._pool = ThreadPoolExecutor(threads) if threads else None
        self._pending: list[tuple[Tensor, Tensor | Future[Tensor]]] = []

    def convolve(self, images: Tensor, weight: Tensor, options: dict[str, Any]) -> Tensor:
        """As `conv2d`, but the backward pass only starts the work on `weight`'s gradient."""
        kind = torch.get_autocast_dtype("cpu") if torch.is_autocast_enabled("cpu") else images.dtype
        images, fixed = images.to(kind), weight.detach().to(kind)
        if not fixed.is_contiguous():  # or else each of the three passes would reorder them
            images = images.contiguous(memory_format=torch.channels_last)
        result = torch.conv2d(images, fixed, **options)
        result.register_hook(partial(self._start, weight, images.detach(), fixed, options))
        return result

    def _start(self, weight: Tensor, *arguments: Any) -> None:
        gradient = self._pool.submit(_gradient, *arguments) if self._pool else _gradient(*arguments)
        self._pending.append((weight, gradient))

    def collect(self) -> None:
        """Add them to their weights' `grad`, once the backward pass is over."""
        for weight, gradient in self._pending:
            done = gradient.result() if isinstance(gradient, Future) else gradient
            weight.backward(done.to(weight.dtype))
        self._pending.clear()


def _gradient(images: Tensor, weight: Tensor, options: dict[str, Any], slope: Tensor) -> Tensor:
    geometry = (options[key] for key in ("stride", "padding", "dilation"))
    return torch.ops.aten.convolution_backward(
        slope,
        images,
        weight,
        None,
        *geometry,
        False,
        (0, 0),
        options["groups"],
        (False, True, False),
    )[1]
