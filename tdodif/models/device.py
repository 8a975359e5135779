"""Where, in what precision and on how much at once networks run."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar

import torch

from tdodif.errors import is_out_of_memory

_MAY_ROUND = ContextVar("may_round", default=False)


def default_device() -> torch.device:
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


def half_type(device: torch.device) -> torch.dtype | None:
    """The 16-bit type that this device computes natively, if any: emulation is slower than none."""
    if device.type == "cuda":
        # torch answers for the current card, and autocast insists on that answer too.
        native = torch.cuda.is_bf16_supported(including_emulation=False)
        native = native and torch.cuda.get_device_capability(device)[0] >= 8
        return torch.bfloat16 if native else torch.float16
    if device.type != "cpu":
        return None
    allowed = torch.backends.cpu.get_cpu_capability() == "AVX512"  # follows ATEN_CPU_CAPABILITY
    return torch.bfloat16 if allowed and torch.cpu._is_avx512_bf16_supported() else None


@contextmanager
def mixed_precision(device: torch.device) -> Iterator[None]:
    """Let a network compute in fewer bits wherever this device is the faster for it."""
    half = half_type(device)
    with torch.autocast(device.type, dtype=half, enabled=half is not None), _MAY_ROUND.set(True):
        yield


def may_use_integers() -> bool:
    """Whether this thread is inside `mixed_precision`, on a processor that gains by 8 bits.

    With AVX-512, they multiply no faster than float32 unless there is VNNI too.
    """
    capability = torch.backends.cpu.get_cpu_capability()
    faster = capability == "AVX2" or (capability == "AVX512" and torch.cpu._is_vnni_supported())
    return faster and _MAY_ROUND.get()


def describe_device() -> str:
    device = default_device()
    name = torch.cuda.get_device_name(device) if device.type == "cuda" else "the CPU"
    return f"{name} in {str(half_type(device) or torch.float32).removeprefix('torch.')}"


class BatchLimit:
    """The most items that a GPU is given at once. It halves whenever memory runs out."""

    def __init__(self, count: int) -> None:
        self.count = count

    def map[Item, Result](
        self, work: Callable[[Sequence[Item]], Sequence[Result]], items: Sequence[Item]
    ) -> list[Result]:
        """A result for each item, from `work` that takes a batch of them."""
        results: list[Result] = []
        while batch := items[len(results) : len(results) + self.count]:
            try:
                results += work(batch)
            except RuntimeError as error:
                if len(batch) == 1 or not is_out_of_memory(error):
                    raise
                # Not retried here, where the traceback still holds the failed pass's tensors.
                self.count = len(batch) // 2
        return results
