"""The network's one pass over a shard in this round."""

from pathlib import Path

from tdodif.data.images import read_image
from tdodif.models.inference import predict_logits
from tdodif.parallel import Workers
from tdodif.stages.selection import Selection
from tdodif.stages.weights import Weights
from tdodif.store import PREDICTIONS


def predict(out: Path, *, workers: Workers, model: Weights, target: Selection) -> None:
    frames = target.frames()
    images = workers.map(lambda frame: read_image(frame.image), frames)
    PREDICTIONS.write(out, frames, predict_logits(model.load(), images, workers), workers)
