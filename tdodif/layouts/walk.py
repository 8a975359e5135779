"""Finding the files in folders that people put together by hand."""

import os
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from pydantic import BaseModel

from tdodif.config.base import DataPath
from tdodif.config.datasets import Street
from tdodif.data.manifest import Frame
from tdodif.errors import UserError

MADE_FOLDER = "rendered"
IMAGE_ENDINGS = frozenset({"jpg", "jpeg", "png", "tif", "tiff", "bmp", "webp"})
LABEL_ENDINGS = IMAGE_ENDINGS - {"jpg", "jpeg"}  # JPEG alters the values
DEPTH_ENDINGS = frozenset({"png", "tif", "tiff", "npy", "mat"})
VIDEO_ENDINGS = frozenset({"mp4", "m4v", "mov", "mkv", "avi", "webm", "ts", "mts", "mpg", "mpeg"})


class Origin(BaseModel):
    """How to make images that are not on disk: from the rendered street, or from a video."""

    street: Street | None = None
    video: DataPath | None = None
    rate: float | None = None


@dataclass
class Listing:
    """What a layout found, and what it found wrong."""

    frames: list[Frame] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)
    origins: dict[str, Origin] = field(default_factory=dict)  # by Frame.origin


def split_ending(path: str) -> tuple[str, str]:
    stem, _, ending = path.rpartition(".")
    return stem, ending.lower()


def find_files(
    folder: str, endings: Collection[str], skip: Collection[str | None] = ()
) -> list[str]:
    """Relative paths below `folder`, through links, without hidden files or the folders `skip`."""
    if not Path(folder).is_dir():
        raise UserError(f"no folder at {Path(folder).resolve()}. Check the path.")
    avoided = {Path(path).resolve() for path in skip if path}
    found = sorted(name for name in _walk(folder, "", avoided) if split_ending(name)[1] in endings)
    if not found:
        kinds = ", ".join(sorted(endings))
        raise UserError(f"{Path(folder).resolve()} is empty of {kinds} files. Check the path.")
    return found


def _walk(folder: str, prefix: str, avoided: set[Path]) -> Iterator[str]:
    avoided = avoided | {Path(folder).resolve()}  # a link to a parent would never end
    with os.scandir(folder) as entries:
        for entry in entries:
            if entry.name.startswith("."):
                continue
            if not entry.is_dir():
                yield prefix + entry.name
            elif Path(entry).resolve() not in avoided:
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
