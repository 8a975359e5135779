"""Finding each frame's labels among what a labelling tool saved."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from tdodif.annotations import images_in, read_legend
from tdodif.data.legend import stored_key
from tdodif.data.manifest import Frame
from tdodif.errors import UserError
from tdodif.layouts.masks import mask_name, photo_name
from tdodif.layouts.walk import LABEL_ENDINGS, Listing, all_files, some, split_ending
from tdodif.truth import ANNOTATIONS

_LEGENDS = "labelmap.txt", "_classes.csv"
_CVAT_MASKS = "SegmentationClass/"
# Where one image has several masks, the first of these suffixes wins. Any other comes after them.
_PREFERRED = "", "_labelTrainIds", "_labelIds", "_mask"


class _Label(NamedTuple):
    file: str
    encoding: str = ""
    entry: str = ""
    rank: int = 0


def attach_labels(listing: Listing, labels: str, role: str) -> None:
    """Give the frames their labels. Only a source and a test set need them for every frame."""
    root, paths = _files(labels)
    images = {frame.image for frame in listing.frames}
    paths = [path for path in paths if f"{root}/{path}" not in images]
    found = _match(listing.frames, _masks(root, paths))
    if any(found):
        _refuse_both_kinds(listing.frames, root, paths)
        _take_legend(listing, root, paths)
    else:
        found = _match(listing.frames, _annotations(root, paths, listing.frames))
    lacking = []
    for frame, choices in zip(listing.frames, found, strict=True):
        best = [each for each in choices if each.rank == min(other.rank for other in choices)]
        if len(best) == 1:
            frame.label, frame.encoding, frame.entry, _ = best[0]
        elif best:
            both = " and ".join(f"{each.file} {each.entry}".strip() for each in best[:2])
            listing.problems.append(f"{_shown(frame)} has two label files: {both}. Remove one.")
        else:
            lacking.append(_shown(frame))
    if len(lacking) == len(found) > 0:
        listing.problems.append(
            f"{Path(labels).resolve()} has no mask or annotation for any image, such as "
            f"{lacking[0]}. A mask must be lossless and have its image's name, with a suffix such "
            "as `_mask` at most."
        )
    elif role == "labelled" and lacking:
        listing.frames = [frame for frame in listing.frames if frame.label]
        listing.warnings.append(f"left out {some(lacking)}, which have no labels.")
    elif role != "target":
        listing.problems += (
            f"{image} has no label file in {Path(labels).resolve()}. Add it, or remove the image."
            for image in lacking
        )


def _shown(frame: Frame) -> str:
    return f"{frame.name} of {frame.video}" if frame.video else frame.image


def _files(labels: str) -> tuple[str, list[str]]:
    if not Path(labels).is_file():
        return labels, all_files(labels)
    if split_ending(labels)[1] != "json":
        raise UserError(f"{labels} is neither a folder nor a JSON file. Unpack it, if it is a zip.")
    return str(Path(labels).parent), [Path(labels).name]


def _masks(root: str, paths: Sequence[str]) -> Iterator[tuple[str, _Label]]:
    for path in [path for path in paths if _CVAT_MASKS in path] or paths:
        name, ending = split_ending(path.rpartition(_CVAT_MASKS)[2])
        if ending in LABEL_ENDINGS and not name.endswith("_instanceIds"):
            label = _Label(f"{root}/{path}", "label_ids" * name.endswith("_labelIds"))
            yield name, label
            if (plain := mask_name(name)) != name:
                ranks = [i for i, suffix in enumerate(_PREFERRED) if i and name.endswith(suffix)]
                yield plain, label._replace(rank=min(ranks, default=len(_PREFERRED)))


def _annotations(
    root: str, paths: Sequence[str], frames: Sequence[Frame]
) -> Iterator[tuple[str, _Label]]:
    names = {frame.name for frame in frames}
    for path in paths:
        (name, ending), file = split_ending(path), f"{root}/{path}"
        if ending == "json" and name in names:  # Labelme's, which need not be opened yet
            yield name, _Label(file, ANNOTATIONS)
        elif ending == "json":
            for image in images_in(file) or ():
                yield split_ending(image)[0] or image, _Label(file, ANNOTATIONS, image)


def _match(frames: Sequence[Frame], labels: Iterable[tuple[str, _Label]]) -> list[list[_Label]]:
    """By relative path. Tools flatten folders, so a name that only one frame has serves as well."""
    by_path, by_stem, stems = defaultdict(list), defaultdict(list), defaultdict(list)
    for name, label in labels:
        by_path[name].append(label)
        by_stem[_stem(name)].append(label)
    for frame in frames:
        stems[_stem(frame.name)].append(frame)

    def of(frame: Frame) -> list[_Label]:
        names = frame.name, photo_name(frame.name)
        choices = [by_path.get(name) for name in names]
        if len(stems[_stem(frame.name)]) == 1 and not frame.video:
            choices += (by_stem.get(_stem(name)) for name in names)
        return next(filter(None, choices), [])

    return list(map(of, frames))


def _stem(name: str) -> str:
    return re.sub(r"[^\w.-]", "_", name.rpartition("/")[2])


def _refuse_both_kinds(frames: Sequence[Frame], root: str, paths: Sequence[str]) -> None:
    """The masks may be the prefilled ones, and the annotations a person's corrections."""
    stems = {f"{_stem(frame.name)}.json" for frame in frames}
    drawn = next((f"{root}/{path}" for path in paths if _stem(path) in stems), None)
    if drawn and images_in(drawn):
        raise UserError(f"{root} holds masks, and annotations such as {drawn}. Name just one kind.")


def _take_legend(listing: Listing, root: str, paths: Sequence[str]) -> None:
    files = [f"{root}/{path}" for path in paths if path.rpartition("/")[2] in _LEGENDS]
    beside = Path(root).parent / _LEGENDS[0]
    if f"{root}/".endswith(_CVAT_MASKS) and beside.is_file():
        files.append(str(beside))
    legends = list(map(read_legend, files))
    if any(legend != legends[0] for legend in legends):
        raise UserError(f"{some(files)} differ. Give each export as a data set of its own.")
    if legends:
        names = {stored_key(stored): name for stored, name in legends[0].items()}
        listing.legend = replace(listing.legend, names=names)
