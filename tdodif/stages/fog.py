"""Render one source shard in fog, from its depth."""

from pathlib import Path

from tdodif.data.camera import Camera
from tdodif.data.fog import render_fog
from tdodif.data.images import Size, read_image, write_image
from tdodif.data.manifest import Frame
from tdodif.files import atomic
from tdodif.parallel import Workers, progress
from tdodif.stages.selection import Selection
from tdodif.store import DEPTH


def fog(
    out: Path,
    *,
    workers: Workers,
    source: Selection,
    depth: Path,
    densities: list[float],
    field_of_view: float,
) -> None:
    frames = source.frames()
    with atomic(out) as folder:

        def write(frame: Frame) -> None:
            image, metres = read_image(frame.image), DEPTH.read(depth, frame)
            camera = camera_of(frame, metres.shape, field_of_view)
            for beta in densities:
                write_image(
                    foggy_image(folder, frame, beta), render_fog(image, metres, camera, beta)
                )

        list(progress(workers.map(write, frames), len(frames), "fog"))


def foggy_image(shard_folder: Path, frame: Frame, beta: float) -> Path:
    return shard_folder / f"beta_{beta:g}" / f"{frame.name}.png"


def camera_of(frame: Frame, size: Size, degrees: float, baseline: float | None = None) -> Camera:
    if frame.camera:
        return Camera.from_cityscapes(Path(frame.camera))
    return Camera.from_field_of_view(degrees, size, baseline)
