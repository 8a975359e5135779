"""Make the images that are not on disk: the frames chosen from videos, or the demo street."""

import json
from functools import partial
from pathlib import Path

import numpy as np

from tdodif.config.datasets import Street
from tdodif.data.images import write_image
from tdodif.errors import UserError
from tdodif.files import atomic
from tdodif.jobs import RenderJob
from tdodif.layouts.walk import Clip
from tdodif.parallel import Workers, progress


def render(job: RenderJob, workers: Workers) -> None:
    origin = job.origin
    with atomic(job.output) as folder:
        if origin.street:
            _drive(folder, origin.street, workers)
        extracted = workers.map(partial(_extract, folder), origin.clips)
        list(progress(extracted, len(origin.clips), "videos"))


def _extract(folder: Path, clip: Clip) -> None:
    from tdodif.data.video import tracks_of

    track, waiting = tracks_of(clip.video)[clip.track], dict(clip.images)
    for number, frame in progress(track.sample(clip.rate), max(waiting) + 1, "video"):
        if number in waiting:
            write_image(folder / waiting.pop(number), track.picture(frame))
        if not waiting:
            return
    raise UserError(f"{clip.video}: changed while the run was going on. Start it again.")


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
