"""Superpixels for one shard, once for all rounds."""

from tdodif.data.images import read_image
from tdodif.jobs import SuperpixelsJob
from tdodif.labels.superpixels import slic
from tdodif.parallel import Workers
from tdodif.store import SUPERPIXELS


def superpixels(job: SuperpixelsJob, workers: Workers) -> None:
    frames = job.target.frames()
    ids = workers.map(lambda frame: slic(read_image(frame.image), job.count), frames)
    SUPERPIXELS.write(job.output, frames, ids, workers)
