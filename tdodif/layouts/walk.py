"""Finding the files in folders that people put together by hand."""

import os
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from pydantic import BaseModel

from tdodif.config.base import DataPath
from tdodif.config.datasets import Street
from tdodif.contents import Incidental
from tdodif.data.images import Size
from tdodif.data.legend import Legend
from tdodif.data.manifest import Frame
from tdodif.errors import UserError

MADE_FOLDER = "rendered"
_LOSSY = {"jpg", "jpeg", "jpe", "jfif", "mpo", "avif"}
LABEL_ENDINGS = frozenset({"png", "tif", "tiff", "bmp", "webp", "ppm", "pgm", "pnm", "tga", "qoi"})
IMAGE_ENDINGS = LABEL_ENDINGS | _LOSSY | {"jp2", "j2k", "gif"}
DEPTH_ENDINGS = frozenset({"png", "tif", "tiff", "npy", "mat"})
VIDEO_ENDINGS = frozenset(
    """mp4 m4v mov qt 3gp 3g2 f4v mkv webm avi ts mts m2ts m2t mpg mpeg m2v vob mod flv wmv asf mxf
    ogv dv dav nut y4m ivf h264 264 avc h265 265 hevc mjpeg mjpg""".split()  # noqa: SIM905
)
# What cameras, file managers and labelling tools leave beside footage.
_SIDECARS = frozenset(
    """txt md csv json xml yaml yml ini db dat log gps gpx nmea nma kml 3gf srt vtt thm lrv lrf xmp
    aae idx cpi bdm mpl wav mp3 aac npy mat""".split()  # noqa: SIM905
)
NEVER_KEPT = "skipped", "repeat"
_NAMED = 5  # files in a warning


class Clip(BaseModel):
    """A video's track, sampled at a steady rate."""

    video: DataPath
    track: int
    rate: float
    size: Incidental[Size]
    # Where each frame goes in its origin's folder, by number. Known once the frames are chosen.
    images: dict[int, str] = {}


class Origin(BaseModel):
    """How to make images that are not on disk: from the rendered street, or from videos."""

    street: Street | None = None
    clips: list[Clip] = []


@dataclass
class Listing:
    """What a layout found, and what it found wrong."""

    frames: list[Frame] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    origins: dict[str, Origin] = field(default_factory=dict)  # by Frame.origin
    clips: dict[str, Clip] = field(default_factory=dict)  # by Frame.sequence
    legend: Legend = field(default_factory=Legend)
    uses: list[tuple[Frame, str]] = field(default_factory=list)  # of every frame, if some went

    def offered(self) -> list[Frame]:
        """Every frame that could be kept under another budget."""
        return [frame for frame, use in self.uses if use not in NEVER_KEPT] or self.frames


def some(names: Sequence[str]) -> str:
    return ", ".join(names[:_NAMED]) + f" and {len(names) - _NAMED} more" * (len(names) > _NAMED)


def split_ending(path: str) -> tuple[str, str]:
    stem, _, ending = path.rpartition(".")
    return stem, ending.lower()


def find_files(
    folder: str, endings: Collection[str], skip: Collection[str | None] = ()
) -> list[str]:
    """Relative paths below `folder`, through links, without hidden files or the folders `skip`."""
    return _with_endings(folder, all_files(folder, skip), endings)


def find_footage(folder: str, skip: Collection[str | None] = ()) -> tuple[list[str], list[str]]:
    """The images and videos as `find_files` gives them, and warnings that name all else."""
    files, endings = all_files(folder, skip), IMAGE_ENDINGS | VIDEO_ENDINGS
    found = _with_endings(folder, files, endings)
    known = endings | _SIDECARS
    other = [path for path in files if "." in path and split_ending(path)[1] not in known]
    return found, [f"left out {some(other)}, of no known image or video type."] * bool(other)


def all_files(folder: str, skip: Collection[str | None] = ()) -> list[str]:
    if not Path(folder).is_dir():
        raise UserError(f"no folder at {Path(folder).resolve()}. Check the path.")
    return sorted(
        _walk(folder, "", {_place(path) for path in skip if path and Path(path).exists()})
    )


def _with_endings(folder: str, files: Sequence[str], endings: Collection[str]) -> list[str]:
    if found := [name for name in files if split_ending(name)[1] in endings]:
        return found
    others = f" It holds only {some(files)}." * bool(files)
    raise UserError(f"{Path(folder).resolve()} is empty of files to read.{others} Check the path.")


def _place(folder: str) -> tuple[int, int]:
    stat = os.stat(folder)  # noqa: PTH116 (Path is slow by the thousand)
    return stat.st_dev, stat.st_ino


def _walk(folder: str, prefix: str, avoided: set[tuple[int, int]]) -> Iterator[str]:
    avoided = avoided | {_place(folder)}  # a link to a parent would never end
    with os.scandir(folder) as entries:
        for entry in entries:
            if entry.name.startswith("."):
                continue
            if not entry.is_dir():
                yield prefix + entry.name
            elif _place(entry.path) not in avoided:
                yield from _walk(entry.path, f"{prefix}{entry.name}/", avoided)


def attach(listing: Listing, column: str, folder: str, endings: Collection[str]) -> None:
    """Set `column` of each frame to the file in `folder` with the frame's name, in any format."""
    by_name: dict[str, list[str]] = {}
    try:
        for path in find_files(folder, endings):
            by_name.setdefault(split_ending(path)[0], []).append(f"{folder}/{path}")
    except UserError as error:
        listing.problems += error.problems
        return
    for frame in listing.frames:
        match by_name.get(frame.name, []):
            case [path]:
                setattr(frame, column, path)
            case []:
                listing.problems.append(
                    f"{frame.image} has no {column} file {Path(folder, frame.name).resolve()}"
                    f".{{{','.join(sorted(endings))}}}. Add it, or remove the image."
                )
            case several:
                listing.problems.append(
                    f"{frame.image} has two {column} files: {' and '.join(several)}. Remove one."
                )
