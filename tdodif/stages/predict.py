"""The logits that this round's labels of a shard are made from."""

from collections.abc import Sequence
from pathlib import Path

from tdodif.data.images import read_image
from tdodif.models.ensemble import mean_logits
from tdodif.parallel import Workers
from tdodif.stages.selection import Selection
from tdodif.stages.weights import Weights
from tdodif.store import PREDICTIONS


def predict(
    out: Path, *, workers: Workers, model: Weights, target: Selection, zooms: Sequence[float]
) -> None:
    frames = target.frames()
    images = workers.map(lambda frame: read_image(frame.image), frames)
    PREDICTIONS.write(out, frames, mean_logits(model.load(), images, workers, zooms), workers)
