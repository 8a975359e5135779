"""The frame manifest: one row per image, with its sequence, its near frame and its shard."""

import math
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, fields, replace
from itertools import groupby, pairwise
from operator import attrgetter
from pathlib import Path
from typing import NamedTuple

from tdodif.data.legend import Legend
from tdodif.data.names import in_time
from tdodif.files import digest, read_table, write_table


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
    origin: str = ""  # the folder in which the workflow makes this image, from a video or street
    role: str = ""  # source, target, labelled or test
    dataset: str = ""
    near: str = ""  # the name of the next frame, if the two form a pair
    shard: str = ""
    video: str = ""  # that the image is taken from
    second: str = ""  # into its sequence
    entry: str = ""  # the image's name in a label file that covers several
    legend: Legend | None = None  # its data set's, which jobs carry beside the manifest


COLUMNS = [field.name for field in fields(Frame) if field.name != "legend"]
FILE_COLUMNS = ("image", "label", "depth", "right", "camera")


def slug(*parts: str) -> str:
    """A file name that is safe everywhere, resembles `parts` and differs whenever they do."""
    readable = re.sub(r"[^A-Za-z0-9]+", "_", "_".join(parts)).strip("_")[-40:]
    return f"{readable}-{digest(parts)[:8]}".lstrip("-")


def sequences(frames: Iterable[Frame]) -> Iterator[list[Frame]]:
    return (list(run) for _, run in groupby(frames, attrgetter("role", "dataset", "sequence")))


def arrange(frames: Iterable[Frame], sequential: bool) -> list[Frame]:
    """Put one data set's frames in order, and fill in their `near`."""
    ordered: list[Frame] = []
    for run in sequences(sorted(frames, key=attrgetter("sequence"))):
        order = in_time([frame.name for frame in run])
        for (far, follows), (near, _) in pairwise(order) if sequential else ():
            run[far].near = run[near].name if follows else ""
        ordered += (run[index] for index, _ in order)
    return ordered


def among_themselves(frames: Sequence[Frame]) -> list[Frame]:
    """The frames, without those near frames that are not among them."""
    names = {frame.name for frame in frames} | {""}
    return [frame if frame.near in names else replace(frame, near="") for frame in frames]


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
        return among_themselves(kept)


def spread[Item](items: Sequence[Item], count: int) -> Sequence[Item]:
    """At most `count` of them, evenly spaced."""
    return items[:: max(1, math.ceil(len(items) / count))]


def shard_with_near(frames: Sequence[Frame], shard: str) -> list[Frame]:
    """A shard's frames, then the last one's near frame, which lies in the next shard."""
    own = [index for index, frame in enumerate(frames) if frame.shard == shard]
    return [frames[index] for index in own + [own[-1] + 1] * bool(frames[own[-1]].near)]


def write_manifest(path: Path, frames: Iterable[Frame]) -> None:
    write_table(path, COLUMNS, map(attrgetter(*COLUMNS), frames))


def read_manifest(path: Path) -> list[Frame]:
    return [Frame(**row, legend=None) for row in read_table(path)]


def is_manifest(path: Path) -> bool:
    """Whether `write_manifest` wrote this file, rather than a user."""
    with path.open("rb") as file:
        return file.readline().startswith(",".join(COLUMNS[: COLUMNS.index("shard") + 1]).encode())
