"""Users' own data: a folder of images and videos, a CSV table, and the rendered street."""

import difflib
from collections.abc import Callable, Sequence
from operator import attrgetter
from pathlib import Path
from typing import NamedTuple

from tdodif.config.datasets import Dataset
from tdodif.data.manifest import FILE_COLUMNS, Frame, sequences
from tdodif.data.names import cameras, track_name
from tdodif.data.spreadsheets import cells_under
from tdodif.errors import UserError
from tdodif.files import digest
from tdodif.layouts.masks import masks_among
from tdodif.layouts.true_labels import attach_labels
from tdodif.layouts.walk import (
    IMAGE_ENDINGS,
    MADE_FOLDER,
    VIDEO_ENDINGS,
    Clip,
    Listing,
    Origin,
    attach,
    find_footage,
    some,
    split_ending,
)
from tdodif.truth import ANNOTATIONS

_CSV_COLUMNS = (*FILE_COLUMNS, "sequence", "split")


class Sampled(NamedTuple):
    """What a video file gives at some rate."""

    tracks: list[tuple[Clip, Sequence[int]]]  # each with its frames' numbers
    trouble: str = ""


Sampler = Callable[[Sequence[str], float], Sequence[Sampled]]


def folder(dataset: Dataset, role: str, sample: Sampler) -> Listing:
    """Each sub-folder and each track of a video is a sequence."""
    root, listing = str(dataset.images), Listing()
    if Path(root).is_file() and split_ending(root)[1] in VIDEO_ENDINGS:
        root, paths = str(Path(root).parent), [Path(root).name]
    else:
        companions = (dataset.labels, dataset.right, dataset.depth.folder)
        paths, listing.warnings = find_footage(root, skip=companions)
    beside = bool(dataset.labels) and Path(str(dataset.labels)).resolve() == Path(root).resolve()
    if (masks := masks_among(paths, expected=beside)) and not beside:
        listing.warnings.append(f"left out {some(sorted(masks))}, as masks of other images.")
    videos = [path for path in paths if split_ending(path)[1] in VIDEO_ENDINGS]
    for path in sorted(set(paths) - masks - set(videos)):
        if (image := f"{root}/{path}") != dataset.bonnet_mask:
            listing.frames.append(Frame(split_ending(path)[0], image, path.rpartition("/")[0]))
    _part_cameras(listing)

    unreadable: list[str] = []
    sampled = sample([f"{root}/{path}" for path in videos], dataset.frame_rate)
    for path, (tracks, trouble) in zip(videos, sampled, strict=True):
        (listing.warnings if tracks else unreadable).extend(filter(None, [trouble]))
        for clip, numbers in tracks:
            _add_clip(listing, path, clip, numbers)
    if listing.frames and not dataset.labels:
        listing.warnings += (f"{trouble} It is left out." for trouble in unreadable)
    else:
        listing.problems += (f"{trouble} Replace or remove it." for trouble in unreadable)

    if dataset.labels:
        attach_labels(listing, dataset.labels, role)
    if dataset.right:
        attach(listing, "right", dataset.right, IMAGE_ENDINGS)
    return listing


def _part_cameras(listing: Listing) -> None:
    for run in list(sequences(sorted(listing.frames, key=attrgetter("sequence")))):
        for frame, camera in zip(run, cameras([f.name for f in run]) or (), strict=False):
            frame.sequence = f"{frame.sequence}/{camera}".lstrip("/")


def _add_clip(listing: Listing, path: str, clip: Clip, numbers: Sequence[int]) -> None:
    sequence, name = (track_name(each, clip.track) for each in (path, split_ending(path)[0]))
    listing.clips[sequence] = clip
    for number in numbers:
        frame = Frame(f"{name}/{number:06d}", clip.video, sequence, video=clip.video)
        frame.second = f"{number / clip.rate:g}"
        listing.frames.append(frame)


def street(dataset: Dataset, role: str) -> Listing:
    origin = f"street-{digest(dataset.street.model_dump())[:8]}"
    made = f"{MADE_FOLDER}/{origin}"
    frames = [
        Frame(
            name,
            f"{made}/images/{name}.png",
            label=f"{made}/labels/{name}.png",
            encoding="train_ids",
            depth=f"{made}/depth/{name}.npy",
            camera=f"{made}/camera.json",
            origin=origin,
        )
        for name in (f"{index:06d}" for index in range(dataset.street.frames))
    ]
    return Listing(frames, origins={origin: Origin(street=dataset.street)})


def table(dataset: Dataset, role: str) -> Listing:
    """A row per image. Paths are relative to the table's own folder."""
    manifest = Path(str(dataset.manifest))
    listing = Listing()
    for row in _rows(manifest):
        paths = {key: row[key].replace("\\", "/") for key in FILE_COLUMNS if row.get(key)}
        if "image" not in paths:
            listing.problems.append(f"{manifest}: the row {row} has no image. Fill or remove it.")
            continue
        # Outputs mirror this name, so it must not lead out of their folder.
        parts = [part for part in Path(paths["image"]).parts if part not in ("/", "..", "~")]
        files = {key: str(manifest.parent / Path(path).expanduser()) for key, path in paths.items()}
        name = split_ending("/".join(parts))[0]
        sequence = row.get("sequence") or "/".join(parts[:-1])
        encoding = ANNOTATIONS * (split_ending(files.get("label", ""))[1] == "json")
        fields = {"sequence": sequence, "split": row.get("split", ""), "encoding": encoding}
        listing.frames.append(Frame(name, **fields, **files, legend=None))
    return listing


def _rows(manifest: Path) -> list[dict[str, str]]:
    try:
        text = manifest.read_text(encoding="utf-8-sig")
    except (OSError, UnicodeError) as error:
        raise UserError(
            f"{manifest.resolve()}: cannot be read ({error}). It must be a CSV file in UTF-8."
        ) from None
    header, *rows = cells_under("image", text) or [[]]
    if not header:
        raise UserError(f"{manifest}: has no header with an `image` column. Add one.")
    _check_columns(manifest, header)
    return [dict(zip(header, row, strict=False)) for row in rows]


def _check_columns(manifest: Path, header: list[str]) -> None:
    """Other columns are the user's own, unless they look like a slip."""
    for column in header:
        nearest = difflib.get_close_matches(column, _CSV_COLUMNS, n=1, cutoff=0.85)
        if nearest and (nearest != [column] or header.count(column) > 1):
            raise UserError(f"{manifest}: the column `{column}` should be `{nearest[0]}`, once.")
