"""What can be found wrong with a data set without decoding a single frame."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import numpy as np

from tdodif.data.camera import Camera
from tdodif.data.classes import CITYSCAPES, IGNORE, Classes
from tdodif.data.encodings import form_of, settle_encoding
from tdodif.data.images import Size, image_size
from tdodif.data.manifest import Frame
from tdodif.errors import UserError
from tdodif.layouts.walk import Listing
from tdodif.parallel import Workers, progress
from tdodif.truth import ANNOTATIONS, labels_of

_ROAD, _ROAD_AS_LABEL_ID = 0, 7


def file_problems(
    listing: Listing, classes: Classes, bonnet_rows: tuple[int, int] | None, workers: Workers
) -> Iterator[str]:
    """Unreadable headers, and labels of the wrong size or values.

    It also fills in each frame's `encoding`, and adds to the listing's warnings.
    """
    frames = [frame for frame in listing.frames if frame.video or not frame.origin]
    guessed = [frame for frame in frames if frame.label and not frame.encoding]
    forms = _each(lambda frame: form_of(frame.label, len(classes)), guessed, workers)
    readable = {f.label: x for f, x in zip(guessed, forms, strict=True) if not isinstance(x, str)}
    try:
        settled = settle_encoding(readable, classes, listing.legend)
    except UserError as error:
        yield str(error)
        return
    for frame in guessed:
        frame.encoding = (frame.label in readable and readable[frame.label].encoding) or settled

    def inspect(frame: Frame) -> tuple[int, set[int]]:
        size = listing.clips[frame.sequence].size if frame.video else image_size(frame.image)
        return size[0], _inspect(frame, size, classes)

    seen: set[int] = set()
    heights, whole = {}, True
    for frame, result in zip(frames, _each(inspect, frames, workers), strict=True):
        if isinstance(result, str):
            whole = False
            yield result
        else:
            heights[result[0]] = frame.video or frame.image
            seen |= result[1]
    if bonnet_rows and heights and bonnet_rows[1] > (least := min(heights)):
        yield (
            f"bonnet_rows {list(bonnet_rows)} reach outside {heights[least]}, which has {least} "
            "rows. Correct them, or give a `bonnet_mask`, which is stretched to each frame."
        )
    if seen and whole:
        explained = listing.legend.mapping or listing.legend.names
        by_guess = not explained and any(frame.encoding == "train_ids" for frame in guessed)
        yield from _implausible(seen, classes, frames[0].role, by_guess)
        absent = [name for index, name in enumerate(classes.names) if index not in seen]
        if absent and frames[0].role == "source":
            listing.warnings.append(
                f"{frames[0].dataset}: its labels never show {', '.join(absent)}, so nothing can "
                "be learnt of that from them. If they should, check `encoding` and `mapping`."
            )


def _each[Result](
    work: Callable[[Frame], Result], frames: Sequence[Frame], workers: Workers
) -> list[Result | str]:
    def or_message(frame: Frame) -> Result | str:
        try:
            return work(frame)
        except UserError as error:
            return str(error)

    return list(progress(workers.map(or_message, frames), len(frames), "check"))


def _implausible(seen: set[int], classes: Classes, role: str, by_guess: bool) -> Iterator[str]:
    first, second = classes.names[:2]
    like_label_ids = _ROAD_AS_LABEL_ID in seen and not seen & {_ROAD, IGNORE}
    if seen == {IGNORE} and role != "target":
        yield "has no labelled pixel. Check its labels, and `encoding`."
    elif by_guess and seen == {0, IGNORE}:
        yield (
            f"its masks hold only 0 and 255, which would be `{first}` and no label at all. If 255 "
            f"is a class, set `mapping: {{0: {first}, 255: {second}}}` or the like. If it is not, "
            "set `encoding: train_ids`."
        )
    elif by_guess and like_label_ids and classes.names == CITYSCAPES.names:
        yield (
            "its labels hold 7 but never 0, which is road as label ids but no road at all as "
            "train ids. Set `encoding` to label_ids or train_ids."
        )


def _inspect(frame: Frame, size: Size, classes: Classes) -> set[int]:
    """The labels that the frame has."""
    if frame.camera:
        Camera.from_cityscapes(Path(frame.camera))
    for companion in filter(None, (frame.label * (frame.encoding != ANNOTATIONS), frame.right)):
        if (other := image_size(companion)) != size:
            raise UserError(
                f"{companion}: has the size {other[1]}x{other[0]}, but its image {frame.image} "
                f"has {size[1]}x{size[0]}. Make them the same."
            )
    if not frame.label:
        return set()
    return set(np.flatnonzero(np.bincount(labels_of(frame, classes, size).ravel())).tolist())
