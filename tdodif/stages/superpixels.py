"""Superpixels for one shard, once for all rounds."""

from pathlib import Path

from tdodif.data.images import read_image
from tdodif.labels.superpixels import slic
from tdodif.parallel import Workers
from tdodif.stages.selection import Selection
from tdodif.store import SUPERPIXELS


def superpixels(out: Path, *, workers: Workers, target: Selection, count: int) -> None:
    frames = target.frames()
    ids = workers.map(lambda frame: slic(read_image(frame.image), count), frames)
    SUPERPIXELS.write(out, frames, ids, workers)
