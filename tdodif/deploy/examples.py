"""The frames that an export is calibrated and checked on."""

from collections.abc import Iterator
from itertools import islice
from pathlib import Path

import numpy as np

from tdodif.data.images import read_image
from tdodif.data.manifest import Part, is_manifest, read_manifest, spread
from tdodif.deploy.footage import Stills, clips_in
from tdodif.parallel import Workers

COUNT = 32
_VIDEO_RATE = 1.0


def example_frames(given: Path | None, model: Path) -> list[np.ndarray]:
    """From the footage that is `given`, or else from the target of the run that made `model`."""
    if given:
        return list(_spread_over(given))
    for run in model.resolve().parents[:4]:
        if (manifest := run / "frames.csv").is_file() and is_manifest(manifest):
            frames = spread(Part("target").choose(read_manifest(manifest)), COUNT)
            return [read_image(file) for f in frames if (file := run / f.image).is_file()]
    return []


def _spread_over(source: Path) -> Iterator[np.ndarray]:
    clips = spread(clips_in(source, _VIDEO_RATE), COUNT)
    each = COUNT // len(clips)
    for clip in clips:
        if isinstance(clip, Stills):
            yield from map(read_image, spread(list(clip.files.values()), each))
        else:
            yield from (image for _, image in islice(clip.read(Workers()), each))
