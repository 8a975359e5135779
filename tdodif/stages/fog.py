"""Render one source shard in fog, from its depth."""

from tdodif.data.camera import camera_of
from tdodif.data.fog import render_fog
from tdodif.data.images import read_image, write_image
from tdodif.data.manifest import Frame
from tdodif.files import atomic
from tdodif.jobs import FogJob
from tdodif.jobs.inputs import foggy_image
from tdodif.parallel import Workers, progress
from tdodif.store import DEPTH


def fog(job: FogJob, workers: Workers) -> None:
    frames = job.source.frames()
    with atomic(job.output) as folder:

        def write(frame: Frame) -> None:
            image, metres = read_image(frame.image), DEPTH.read(job.depth.path, frame)
            camera = camera_of(frame.camera, metres.shape, job.field_of_view)
            for beta in job.densities:
                foggy = render_fog(image, metres, camera, beta)
                write_image(foggy_image(folder, frame, beta), foggy)

        list(progress(workers.map(write, frames), len(frames), "fog"))
