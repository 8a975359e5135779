"""What can be found wrong with the data without decoding a single frame."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np

from tdodif.data.camera import Camera
from tdodif.data.classes import CITYSCAPES, IGNORE, Classes
from tdodif.data.images import Size, image_size
from tdodif.data.label_files import read_labels
from tdodif.data.manifest import Frame
from tdodif.errors import UserError
from tdodif.parallel import Workers, progress

_ROAD, _ROAD_AS_LABEL_ID = 0, 7


def file_problems(
    frames: Sequence[Frame],
    video_sizes: Mapping[str, Size],
    classes: Classes,
    bonnet_rows: tuple[int, int] | None,
    workers: Workers,
) -> Iterator[str]:
    """In one data set: unreadable headers, and labels of the wrong size, values or encoding."""

    def inspect(frame: Frame) -> tuple[Size, set[int]] | UserError:
        try:
            size = video_sizes.get(frame.sequence) or image_size(frame.image)
            return size, _inspect(frame, size, classes)
        except UserError as error:
            return error

    seen: set[int] = set()
    heights = {}
    results = progress(workers.map(inspect, frames), len(frames), "check")
    for frame, result in zip(frames, results, strict=True):
        if isinstance(result, UserError):
            yield str(result)
        else:
            heights[result[0][0]] = frame.video or frame.image
            seen |= result[1]
    if bonnet_rows and heights and bonnet_rows[1] > (least := min(heights)):
        yield (
            f"bonnet_rows {list(bonnet_rows)} reach outside {heights[least]}, which has {least} "
            "rows. Correct them, or give a `bonnet_mask`, which is stretched to each frame."
        )
    if seen == {IGNORE} and frames[0].role != "target":
        yield "has no labelled pixel. Check its labels, and `encoding`."
    ambiguous = _ROAD_AS_LABEL_ID in seen and _ROAD not in seen and IGNORE not in seen
    if ambiguous and not frames[0].encoding and classes.names == CITYSCAPES.names:
        yield (
            "its labels hold 7 but never 0, which is road as label ids but no road at all as train "
            "ids. Set `encoding` to label_ids or train_ids."
        )


def _inspect(frame: Frame, size: Size, classes: Classes) -> set[int]:
    """The labels that the frame has."""
    if frame.camera:
        Camera.from_cityscapes(Path(frame.camera))
    for companion in filter(None, (frame.label, frame.right)):
        if (other := image_size(companion)) != size:
            raise UserError(
                f"{companion}: has the size {other[1]}x{other[0]}, but its image {frame.image} "
                f"has {size[1]}x{size[0]}. Make them the same."
            )
    if not frame.label:
        return set()
    labels = read_labels(frame.label, classes, frame.encoding)
    return set(np.flatnonzero(np.bincount(labels.ravel())).tolist())
