"""What never moves in the footage of each camera of a data set."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from tdodif.data import fixed_parts
from tdodif.data.bonnet import MASKS_TABLE
from tdodif.data.images import Size, fit_within, image_size, read_image, resize_image, write_image
from tdodif.data.manifest import Frame, spread
from tdodif.data.names import pattern_of
from tdodif.files import atomic, digest, write_table
from tdodif.jobs import BonnetJob
from tdodif.parallel import Workers, progress


def bonnet(job: BonnetJob, workers: Workers) -> None:
    rows: dict[tuple[object, ...], str] = {}
    cameras = _by_camera(job.frames.frames())
    with atomic(job.output) as folder:
        for (_, size), frames in progress(cameras.items(), len(cameras), "cameras"):
            small, shown = fit_within(size, fixed_parts.SIDE), spread(frames, fixed_parts.FRAMES)
            images = workers.map(lambda frame, small=small: _shrunk(frame, small), shown)  # type: ignore[misc]
            if (mask := fixed_parts.find_fixed_parts(list(images))).any():
                name = f"{digest(mask.tobytes().hex())}.png"
                write_image(folder / name, np.uint8(255) * mask)
                rows |= {(frame.sequence, *size): name for frame in frames}
        columns = "sequence", "height", "width", "mask"
        write_table(folder / MASKS_TABLE, columns, ((*key, name) for key, name in rows.items()))


def _shrunk(frame: Frame, size: Size) -> np.ndarray:
    return resize_image(read_image(frame.image, at_least=size), size)


def _by_camera(frames: Sequence[Frame]) -> dict[tuple[str, Size], list[Frame]]:
    """A camera is a folder that has enough frames, or else those whose names are alike."""

    def folder_of(frame: Frame) -> str:
        file = Path(frame.video).name
        return frame.sequence.replace(file, pattern_of(file)) if file else frame.sequence

    counts, cameras = Counter(map(folder_of, frames)), defaultdict(list)
    for frame in frames:
        name = folder_of(frame)
        name = name if 2 * counts[name] >= fixed_parts.FRAMES else pattern_of(name)
        cameras[name, image_size(frame.image)].append(frame)
    return cameras
