"""The frame manifest: one row per image, with its sequence, its near frame and its shard."""

import math
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, fields, replace
from itertools import groupby, pairwise
from operator import attrgetter
from pathlib import Path
from statistics import median
from typing import NamedTuple, TypeVar

from natsort import natsort_keygen

from tdodif.files import digest, read_table, write_table

Item = TypeVar("Item")


@dataclass(slots=True)
class Frame:
    """Paths are as the config gives them. An empty string means "none"."""

    name: str  # the image's relative path without its ending; unique in its data set
    image: str
    sequence: str = ""
    split: str = ""
    label: str = ""
    encoding: str = ""  # of the label file
    depth: str = ""
    right: str = ""  # the right image of a stereo pair
    camera: str = ""
    origin: str = ""  # the video or street that the workflow makes this image from
    role: str = ""  # source, target or test
    dataset: str = ""
    near: str = ""  # the name of the next frame, if the two form a pair
    shard: str = ""


COLUMNS = [field.name for field in fields(Frame)]
FILE_COLUMNS = ("image", "label", "depth", "right", "camera")
_natural = natsort_keygen()


def slug(*parts: str) -> str:
    """A file name that is safe everywhere, resembles `parts` and differs whenever they do."""
    readable = re.sub(r"[^A-Za-z0-9]+", "_", "_".join(parts)).strip("_")[-40:]
    return f"{readable}-{digest(parts)[:8]}".lstrip("-")


def sequences(frames: Iterable[Frame]) -> Iterator[list[Frame]]:
    return (list(run) for _, run in groupby(frames, attrgetter("role", "dataset", "sequence")))


def arrange(frames: Iterable[Frame], sequential: bool, shard_size: int) -> list[Frame]:
    """Put one data set's frames in natural order, and fill in their `near` and `shard`."""
    ordered = sorted(frames, key=lambda f: (f.sequence, _natural(f.name), f.name))
    for run in sequences(ordered):
        prefix = slug(run[0].dataset, run[0].sequence)
        for index, frame in enumerate(run):
            frame.shard = f"{prefix}-{index // shard_size}"
        if sequential:
            _pair(run)
    return ordered


def _pair(run: list[Frame]) -> None:
    """Pair each frame with the next, unless the number jumps by over twice the median step."""
    steps = [_step(far.name, near.name) for far, near in pairwise(run)]
    forward = [step for step in steps if step > 0]
    limit = 2 * median(forward) if forward else 0
    for (far, near), step in zip(pairwise(run), steps, strict=True):
        if 0 < step <= limit:
            far.near = near.name


def _step(far: str, near: str) -> int:
    """The change in the last number that differs between two names; 1 if none does."""
    numbers = (reversed(re.findall(r"\d+", name)) for name in (far, near))
    changes = (int(later) - int(earlier) for earlier, later in zip(*numbers, strict=False))
    return next((change for change in changes if change), 1)


class Part(NamedTuple):
    """Some of the frames."""

    key: str  # a data set's, or a role for all of its data sets
    shard: str | None = None
    fraction: float = 1.0  # of each sequence, from its start
    waiting: tuple[str, ...] = ()  # splits and sequences to leave out

    def choose(self, frames: Iterable[Frame]) -> list[Frame]:
        """The frames of all its shards."""
        kept = [
            frame
            for run in sequences(f for f in frames if self.key in (f.role, f.dataset))
            for frame in run[: math.ceil(round(self.fraction * len(run), 6))]
            if frame.split not in self.waiting and frame.sequence not in self.waiting
        ]
        names = {frame.name for frame in kept} | {""}
        return [frame if frame.near in names else replace(frame, near="") for frame in kept]


def spread(items: Sequence[Item], count: int) -> Sequence[Item]:
    """At most `count` of them, evenly spaced."""
    return items[:: max(1, math.ceil(len(items) / count))]


def shard_with_near(frames: Sequence[Frame], shard: str) -> list[Frame]:
    """A shard's frames, then the last one's near frame, which lies in the next shard."""
    own = [index for index, frame in enumerate(frames) if frame.shard == shard]
    return list(frames[own[0] : own[-1] + 1 + bool(frames[own[-1]].near)])


def write_manifest(path: Path, frames: Iterable[Frame]) -> None:
    write_table(path, COLUMNS, map(attrgetter(*COLUMNS), frames))


def read_manifest(path: Path) -> list[Frame]:
    return [Frame(**row) for row in read_table(path)]


def is_manifest(path: Path) -> bool:
    """Whether `write_manifest` wrote this file, rather than a user."""
    with path.open("rb") as file:
        return file.readline().strip() == ",".join(COLUMNS).encode()
