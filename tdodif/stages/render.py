"""Make the images of a data set that has none on disk: a video's frames, or the demo street."""

import json
from pathlib import Path

import numpy as np

from tdodif.config.datasets import Street
from tdodif.data.images import write_image
from tdodif.files import atomic
from tdodif.jobs import RenderJob
from tdodif.parallel import Workers, progress


def render(job: RenderJob, workers: Workers) -> None:
    origin = job.origin
    with atomic(job.output) as folder:
        if origin.street:
            _drive(folder, origin.street, workers)
        elif origin.video and origin.rate:
            _extract(folder, origin.video, origin.rate, workers)


def _extract(folder: Path, video: str, rate: float, workers: Workers) -> None:
    from tdodif.data.video import read_video, sample_count

    def write(numbered: tuple[int, np.ndarray]) -> None:
        write_image(folder / f"{numbered[0]:06d}.png", numbered[1])

    written = workers.map(write, enumerate(read_video(video, rate)))
    list(progress(written, sample_count(video, rate), "video"))


def _drive(folder: Path, street: Street, workers: Workers) -> None:
    from tdodif.data import street as scene

    def write(index: int) -> None:
        view = scene.render(street.seed, index, street.size, street.fog)
        write_image(folder / f"images/{index:06d}.png", view.image)
        write_image(folder / f"labels/{index:06d}.png", view.labels)
        np.save(folder / f"depth/{index:06d}.npy", view.depth)

    (folder / "depth").mkdir(parents=True)
    list(progress(workers.map(write, range(street.frames)), street.frames, "street"))
    camera = scene.street_camera(street.size)
    intrinsic = {"fx": camera.fx, "fy": camera.fy, "u0": camera.cx, "v0": camera.cy}
    calibration = {"intrinsic": intrinsic, "extrinsic": {"baseline": 0}}
    (folder / "camera.json").write_text(json.dumps(calibration))
