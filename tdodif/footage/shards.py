"""Cutting long sequences into shards, and packing short ones together."""

from collections import Counter
from collections.abc import Mapping, Sequence

from tdodif.data.manifest import Frame, sequences, slug

_PACKED = "-pack"


def assign_shards(frames: Sequence[Frame], size: int, earlier: Mapping[str, str]) -> None:
    """A short sequence stays in its `earlier` pack, and new ones never join such a pack.

    So a further clip leaves every store that exists as it is.
    """
    short = []
    for run in sequences(frames):
        if 2 * len(run) <= size:
            short.append(run)
            continue
        prefix = slug(run[0].dataset, run[0].sequence)
        for index, frame in enumerate(run):
            frame.shard = f"{prefix}-{index // size}"

    former = [earlier.get(_key(run[0], size)) for run in short]
    held: Counter[str | None] = Counter()
    for run, pack in zip(short, former, strict=True):
        held[pack] += len(run)
    filling, room, dataset = "", 0, ""
    for run, pack in zip(short, former, strict=True):
        if not pack or held[pack] > 2 * size:  # its sequences have grown
            if len(run) > room or dataset != run[0].dataset:
                dataset = run[0].dataset
                filling, room = slug(dataset, run[0].sequence) + _PACKED, size
            pack, room = filling, room - len(run)
        for frame in run:
            frame.shard = pack


def packs_of(frames: Sequence[Frame], size: int) -> dict[str, str]:
    """What the next call of `assign_shards` takes as `earlier`."""
    return {_key(frame, size): frame.shard for frame in frames if frame.shard.endswith(_PACKED)}


def _key(frame: Frame, size: int) -> str:
    return f"{size} {frame.dataset} {frame.sequence}"
