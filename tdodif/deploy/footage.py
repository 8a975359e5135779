"""The images and videos that `tdodif predict` is given."""

import logging
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path

import numpy as np
from natsort import natsorted

from tdodif.data.images import read_image
from tdodif.data.names import track_name
from tdodif.data.video import Track, tracks_of
from tdodif.errors import UserError
from tdodif.footage.surveys import DAMAGED
from tdodif.layouts.walk import VIDEO_ENDINGS, find_footage, split_ending
from tdodif.parallel import Workers

STILLS_PER_SECOND = 10.0  # when a folder of images becomes a video

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Stills:
    """The images of one folder."""

    name: str
    files: dict[str, Path]  # by relative stem
    rate: float

    @property
    def length(self) -> int:
        return len(self.files)

    def read(self, workers: Workers) -> Iterator[tuple[str, np.ndarray]]:
        return zip(self.files, workers.map(read_image, self.files.values()), strict=True)


@dataclass(frozen=True)
class Video:
    name: str
    track: Track
    sampling: float | None

    @property
    def rate(self) -> float:
        return min(self.sampling or np.inf, self.track.rate)

    @property
    def length(self) -> int:
        return self.track.expected(self.rate)

    def read(self, workers: Workers) -> Iterator[tuple[str, np.ndarray]]:
        frames = self.track.sample(self.sampling)
        yield from workers.map(
            lambda f: (f"{self.name}/{f[0]:06d}", self.track.picture(f[1])), frames
        )
        if self.track.damaged:
            _log.warning("%s: %s", self.track.path, DAMAGED)


Clip = Stills | Video


def find_clips(source: Path, out: Path, rate: float | None) -> list[Clip]:
    """Everything in `source`, provided that writing its results to `out` harms no input."""
    root = source if source.is_dir() else source.parent
    inside = source.is_dir() and out.resolve().is_relative_to(root.resolve())
    if source.exists() and (inside or out.resolve() == root.resolve() or out.is_file()):
        raise UserError(f"--out: {out} is a file or lies among the inputs. Choose another folder.")
    return clips_in(source, rate)


def clips_in(source: Path, rate: float | None) -> list[Clip]:
    if not source.exists():
        raise UserError(f"nothing at {source.resolve()}. Check the path.")
    if source.is_dir():
        found, warnings = find_footage(str(source))
        root, paths = source, natsorted(found)
        for warning in warnings:
            _log.warning("%s: %s", source, warning)
    else:
        root, paths = source.parent, [source.name]
    stem, count = Counter(split_ending(path)[0] for path in paths).most_common(1)[0]
    if count > 1:
        raise UserError(f"{count} files in {root} would share the output name {stem}. Rename one.")

    videos = {path for path in paths if split_ending(path)[1] in VIDEO_ENDINGS}
    clips: list[Clip] = []
    unreadable: list[str] = []
    for path in sorted(videos):
        try:
            tracks = tracks_of(root / path)
        except UserError as error:
            unreadable += error.problems
        else:
            clips += (Video(track_name(split_ending(path)[0], t.index), t, rate) for t in tracks)
    images = sorted((path for path in paths if path not in videos), key=_folder)
    for folder, group in groupby(images, _folder):
        files = {split_ending(path)[0]: root / path for path in group}
        name = f"{folder}/stills".lstrip("/")
        clips.append(Stills(name, files, rate or STILLS_PER_SECOND))
    if not clips:
        raise UserError(*unreadable)
    for problem in unreadable:
        _log.warning("%s It is left out.", problem)
    return clips


def _folder(path: str) -> str:
    return path.rpartition("/")[0]
