"""The images and videos that `tdodif predict` is given."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path

import numpy as np
from natsort import natsorted

from tdodif.data import video
from tdodif.data.images import read_image
from tdodif.errors import UserError
from tdodif.layouts.walk import IMAGE_ENDINGS, VIDEO_ENDINGS, find_files, split_ending
from tdodif.parallel import Workers

STILLS_PER_SECOND = 10.0  # when a folder of images becomes a video


@dataclass(frozen=True)
class Stills:
    """The images of one folder."""

    name: str
    files: dict[str, Path]  # by relative stem
    rate: float

    @property
    def length(self) -> int:
        return len(self.files)

    def names(self) -> list[str]:
        return list(self.files)

    def read(self, workers: Workers) -> Iterator[tuple[str, np.ndarray]]:
        return zip(self.files, workers.map(read_image, self.files.values()), strict=True)


@dataclass(frozen=True)
class Video:
    name: str
    file: Path
    sampling: float | None

    @property
    def rate(self) -> float:
        return min(self.sampling or np.inf, video.frame_rate(self.file))

    @property
    def length(self) -> int:
        return video.sample_count(self.file, self.rate)

    def names(self) -> list[str]:
        return [f"{self.name}/{index:06d}" for index in range(self.length)]

    def read(self, workers: Workers) -> Iterator[tuple[str, np.ndarray]]:
        for index, image in enumerate(video.read_video(self.file, self.sampling)):
            yield f"{self.name}/{index:06d}", image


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
        root, paths = source, natsorted(find_files(str(source), IMAGE_ENDINGS | VIDEO_ENDINGS))
    else:
        root, paths = source.parent, [source.name]
    stem, count = Counter(split_ending(path)[0] for path in paths).most_common(1)[0]
    if count > 1:
        raise UserError(f"{count} files in {root} would share the output name {stem}. Rename one.")

    videos = {path for path in paths if split_ending(path)[1] in VIDEO_ENDINGS}
    clips: list[Clip] = [Video(split_ending(v)[0], root / v, rate) for v in sorted(videos)]
    images = sorted((path for path in paths if path not in videos), key=_folder)
    for folder, group in groupby(images, _folder):
        files = {split_ending(path)[0]: root / path for path in group}
        name = f"{folder}/stills".lstrip("/")
        clips.append(Stills(name, files, rate or STILLS_PER_SECOND))
    return clips


def _folder(path: str) -> str:
    return path.rpartition("/")[0]
