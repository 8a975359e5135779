"""Count one shard's pixels by predicted class and confidence."""

from pathlib import Path

from tdodif.data.bonnet import Bonnet
from tdodif.data.classes import IGNORE
from tdodif.data.manifest import Frame
from tdodif.labels.prediction import Prediction, decode
from tdodif.labels.thresholds import add_to_histogram, empty_histogram
from tdodif.parallel import Workers, progress
from tdodif.stages.selection import Selection
from tdodif.store import PREDICTIONS, write_counts


def histogram(
    out: Path,
    *,
    workers: Workers,
    target: Selection,
    predictions: Path,
    class_count: int,
    bonnet: Bonnet,
) -> None:
    frames, counts = target.frames(), empty_histogram(class_count)
    decoded = workers.map(lambda frame: read_prediction(predictions, frame, bonnet), frames)
    for prediction in progress(decoded, len(frames), "histogram"):
        add_to_histogram(counts, prediction)
    write_counts(out, "histogram", {"pixels": counts})


def read_prediction(store: Path, frame: Frame, bonnet: Bonnet) -> Prediction:
    prediction = decode(*PREDICTIONS.read(store, frame))
    bonnet.hide(prediction.classes, IGNORE)
    return prediction
