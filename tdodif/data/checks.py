"""What can be found wrong with the data without decoding a single frame."""

import hashlib
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cache
from pathlib import Path

import numpy as np

from tdodif.data.camera import Camera
from tdodif.data.classes import CITYSCAPES, IGNORE, Classes
from tdodif.data.images import image_size
from tdodif.data.label_files import read_labels
from tdodif.data.manifest import Frame
from tdodif.errors import UserError
from tdodif.parallel import Workers, progress

_ROAD, _ROAD_AS_LABEL_ID = 0, 7


def file_problems(frames: Sequence[Frame], classes: Classes, workers: Workers) -> Iterator[str]:
    """Unreadable headers, and labels of the wrong size, values or encoding."""

    def inspect(frame: Frame) -> set[int] | UserError:
        try:
            return _inspect(frame, classes)
        except UserError as error:
            return error

    found: dict[str, set[int]] = defaultdict(set)
    results = progress(workers.map(inspect, frames), len(frames), "check")
    for frame, result in zip(frames, results, strict=True):
        if isinstance(result, UserError):
            yield f"{frame.dataset}: {result}"
        elif frame.label:
            found[frame.dataset] |= result
    guessed = {frame.dataset for frame in frames if not frame.encoding}
    for dataset, seen in found.items():
        if seen == {IGNORE} and dataset != "target":
            yield f"{dataset}: has no labelled pixel. Check its labels, and `encoding`."
        ambiguous = _ROAD_AS_LABEL_ID in seen and _ROAD not in seen and IGNORE not in seen
        if ambiguous and dataset in guessed and classes.names == CITYSCAPES.names:
            yield (
                f"{dataset}: its labels hold 7 but never 0, which is road as label ids but no road "
                "at all as train ids. Set `encoding` to label_ids or train_ids."
            )


def _inspect(frame: Frame, classes: Classes) -> set[int]:
    """The labels that the frame has."""
    size = image_size(frame.image)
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


def leaks(frames: Sequence[Frame], roles: Sequence[str]) -> Iterator[str]:
    """Test images that are, byte for byte, also among the images of `roles`."""

    def outline(frame: Frame) -> object:
        # An image that the workflow has yet to make is known by its place alone.
        return frame.image if frame.origin else Path(frame.image).stat().st_size

    @cache
    def content(image: str) -> bytes:
        return hashlib.sha1(Path(image).read_bytes()).digest()

    tests: dict[object, list[Frame]] = defaultdict(list)
    for frame in frames:
        if frame.role == "test":
            tests[outline(frame)].append(frame)
    for frame in frames:
        for test in tests.get(outline(frame), []) if frame.role in roles else []:
            if frame.origin or content(test.image) == content(frame.image):
                opt_in = ", or set `allow_test_in_target: true`" if frame.role == "target" else ""
                yield (
                    f"{test.dataset}: {test.image} is also in {frame.dataset}, as {frame.image}, "
                    f"which would inflate the score. Remove one{opt_in}."
                )
