"""Recording a training step's kernels as a CUDA graph, and replaying it for the later steps.

A small network's kernels end sooner than Python can start them, which leaves a GPU mostly idle.
"""

import logging
import pickle
import random
import warnings
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

Batch = Mapping[str, Any]  # of tensors, or of further batches
Passes = Callable[[Batch], dict[str, Tensor]]  # forward and backward, giving the loss terms

_PLAIN_STEPS = 3  # in which the libraries choose their kernels, as they cannot while recording


class Replay:
    """Acts as `passes`, which leave new gradients in `module` for batches of one shape.

    Passes that read a result back, or that draw a random number on the processor, might do
    something else for another batch. Those are never replayed.
    """

    def __init__(self, passes: Passes, module: nn.Module) -> None:
        self._passes, self._module = passes, module
        self._stream = torch.cuda.Stream()  # the default one cannot record
        self._steps = 0
        self.graph: torch.cuda.CUDAGraph | None = None

    def __call__(self, batch: Batch) -> dict[str, Tensor]:
        self._steps += 1
        if self._steps == _PLAIN_STEPS + 1:
            self._record(batch)
        if not self.graph:
            return self._plainly(batch)
        for recorded, new in zip(_tensors(self._batch), _tensors(batch), strict=True):
            recorded.copy_(new)
        self.graph.replay()
        for parameter, gradient in self._gradients:
            parameter.grad = gradient
        return {name: value.clone() for name, value in self._terms.items()}

    def _plainly(self, batch: Batch) -> dict[str, Tensor]:
        self._stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(self._stream):
            terms = self._passes(batch)
        torch.cuda.current_stream().wait_stream(self._stream)
        return terms

    def _record(self, batch: Batch) -> None:
        graph, chance = torch.cuda.CUDAGraph(), _processors_chance()
        # The loader's thread goes on pinning memory meanwhile.
        recording = torch.cuda.graph(graph, stream=self._stream, capture_error_mode="thread_local")
        try:
            with warnings.catch_warnings(action="ignore"), recording, _no_reading_back():
                self._terms = self._passes(batch)
        except RuntimeError as error:  # a true fault comes again when the step is run plainly
            logging.getLogger(__name__).debug("Steps cannot be replayed: %s", error)
            return
        if chance == _processors_chance():
            self.graph, self._batch = graph, batch
            self._gradients = [(each, each.grad) for each in self._module.parameters()]


@contextmanager
def _no_reading_back() -> Iterator[None]:
    """torch refuses before CUDA does, whose own refusal would leave the recording half open."""
    torch.cuda.set_sync_debug_mode("error")
    try:
        yield
    finally:
        torch.cuda.set_sync_debug_mode("default")


def _processors_chance() -> bytes:
    return pickle.dumps((random.getstate(), np.random.get_state(), torch.get_rng_state().tolist()))


def _tensors(batch: Batch) -> Iterator[Tensor]:
    for part in batch.values():
        yield from [part] if isinstance(part, Tensor) else _tensors(part)
