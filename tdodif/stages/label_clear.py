"""Round 0's labels of clear footage, which the teacher learns from and the model is held to."""

from dataclasses import replace

from tdodif.data.images import read_image
from tdodif.data.label_files import write_labels
from tdodif.data.manifest import Frame, spread
from tdodif.files import atomic
from tdodif.jobs import LabelClearJob
from tdodif.jobs.inputs import clear_label, has_training_label
from tdodif.labels.prediction import Prediction
from tdodif.labels.stored import read_prediction
from tdodif.labels.thresholds import (
    add_to_histogram,
    class_thresholds,
    confident_labels,
    empty_histogram,
)
from tdodif.models.ensemble import mean_logits
from tdodif.parallel import Workers, progress
from tdodif.store import PREDICTIONS

MAX_FRAMES = 1000  # more than training has the steps for


def label_clear(job: LabelClearJob, workers: Workers) -> None:
    model = job.model.load()
    frames = spread([f for f in job.frames.frames() if not has_training_label(f)], MAX_FRAMES)
    images = workers.map(lambda frame: read_image(frame.image), frames)
    with atomic(job.output) as folder:
        # The logits wait on disk until their thresholds are known.
        keys = [replace(f, name=f"{f.dataset}/{f.name}", shard="logits") for f in frames]
        PREDICTIONS.write(
            folder / "logits.h5", keys, mean_logits(model, images, workers, job.zooms), workers
        )

        def read(key: Frame) -> Prediction:
            return read_prediction(folder, key, job.bonnets[key.dataset].hide)

        histogram = empty_histogram(len(model.spec.classes))
        for prediction in workers.map(read, keys):
            add_to_histogram(histogram, prediction)
        thresholds = class_thresholds(histogram, job.portion)

        def write(index: int) -> None:
            labels = confident_labels(read(keys[index]), thresholds)
            write_labels(clear_label(folder, frames[index]), labels, model.spec.class_set)

        list(progress(workers.map(write, range(len(frames))), len(frames), "clear labels"))
        (folder / "logits.h5").unlink()
