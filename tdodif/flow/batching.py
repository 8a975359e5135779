"""Feed a stream of frame pairs through a flow network, encoding each frame only once."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import groupby, islice
from typing import Protocol

import numpy as np
import torch
from torch import Tensor

from tdodif.data.maps import Flow
from tdodif.flow import FramePair
from tdodif.models.device import BatchLimit

MAX_PAIRS = 16
MAX_PIXELS = 2 * 1920 * 1080  # of the pairs in flight, which bounds the memory

Features = tuple[Tensor, ...]


class FlowNetwork(Protocol):
    """A network in two halves: one that sees single frames and one that compares them."""

    def encode(self, frames: Tensor) -> Features:
        """Features, each with the batch axis first, of (B, 3, H, W) float32 RGB in 0..255."""

    def match(self, far: Features, near: Features, size: tuple[int, int]) -> list[Flow]:
        """One flow of `size` (H, W) for each of the B pairs of encoded frames."""


def match_pairs(
    network: FlowNetwork, device: torch.device, pairs: Iterable[FramePair]
) -> Iterator[Flow]:
    """The flow of each pair. With `network` and its `device` bound, this is a `FlowEstimator`."""
    on_cpu = device.type == "cpu"
    limit = BatchLimit(torch.get_num_threads() if on_cpu else MAX_PAIRS)
    apply = _one_thread_each if on_cpu else limit.map
    # By id(frame). Holding on to the frame keeps its id from being reused.
    known: dict[int, tuple[np.ndarray, Features]] = {}
    for batch in _batches(pairs, limit):
        frames = {id(frame): frame for pair in batch for frame in pair}
        known = {key: known[key] for key in frames if key in known}
        new = [frame for key, frame in frames.items() if key not in known]
        for frame, features in zip(new, apply(partial(_encode, network, device), new), strict=True):
            known[id(frame)] = frame, features
        encoded = [(known[id(far)][1], known[id(near)][1]) for far, near in batch]
        yield from apply(partial(_match, network, batch[0][0].shape[:2]), encoded)


def _batches(pairs: Iterable[FramePair], limit: BatchLimit) -> Iterator[list[FramePair]]:
    for (height, width), run in groupby(pairs, key=lambda pair: pair[0].shape[:2]):
        most = max(1, MAX_PIXELS // (height * width))
        while batch := list(islice(run, min(most, limit.count))):
            yield batch


@torch.inference_mode()
def _encode(
    network: FlowNetwork, device: torch.device, frames: Sequence[np.ndarray]
) -> list[Features]:
    batch = torch.from_numpy(np.stack(frames)).to(device).permute(0, 3, 1, 2).float()
    return list(zip(*(level.split(1) for level in network.encode(batch)), strict=True))


@torch.inference_mode()
def _match(
    network: FlowNetwork, size: tuple[int, int], pairs: Sequence[tuple[Features, Features]]
) -> list[Flow]:
    far, near = (
        tuple(torch.cat(level) for level in zip(*side, strict=True))
        for side in zip(*pairs, strict=True)
    )
    return network.match(far, near, size)


def _one_thread_each[Item, Result](
    work: Callable[[Sequence[Item]], Sequence[Result]], items: Sequence[Item]
) -> list[Result]:
    """Use the cores across items, not within one: torch's rounding varies with its thread count."""
    threads = torch.get_num_threads()
    try:
        with ThreadPoolExecutor(threads, initializer=torch.set_num_threads, initargs=(1,)) as pool:
            return list(pool.map(lambda item: work([item])[0], items))
    finally:
        torch.set_num_threads(threads)
