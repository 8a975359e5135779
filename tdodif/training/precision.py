"""Mixed precision for training, less the one operation that a processor gets wrong in it."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from typing import Any

import torch
from torch.overrides import TorchFunctionMode

from tdodif.models.device import mixed_precision


@contextmanager
def training_precision(device: torch.device) -> Iterator[None]:
    with mixed_precision(device):
        at_risk = torch.is_autocast_enabled("cpu")
        with _GroupedDilatedInFloat32() if at_risk else nullcontext():
            yield


class _GroupedDilatedInFloat32(TorchFunctionMode):
    """In bfloat16, torch 2.14 adds uninitialised memory to such a convolution's gradient."""

    def __torch_function__(
        self, func: Callable, types: object, args: tuple = (), kwargs: dict | None = None
    ) -> Any:
        options = kwargs or {}
        if func is torch.conv2d:
            given = dict(zip(("dilation", "groups"), args[5:], strict=False)) | options
            if given.get("groups", 1) > 1 and given.get("dilation", 1) not in (1, (1, 1), [1, 1]):
                with torch.autocast("cpu", enabled=False):
                    return func(args[0].float(), *args[1:], **options).bfloat16()
        return func(*args, **options)
