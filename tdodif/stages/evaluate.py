"""Score a round's model on every test set, at the labels' own size."""

from collections import defaultdict

import numpy as np

from tdodif.data.images import read_image
from tdodif.data.manifest import Frame
from tdodif.data.maps import Logits
from tdodif.evaluation.metrics import class_iou, confusion_matrix, mean_iou
from tdodif.files import write_table
from tdodif.jobs import EvaluateJob
from tdodif.labels.prediction import likeliest_classes
from tdodif.models.inference import predict_logits
from tdodif.parallel import Workers, progress
from tdodif.store import write_counts
from tdodif.truth import labels_of


def evaluate(job: EvaluateJob, workers: Workers) -> None:
    classes, (table, confusions) = job.classes, job.outputs

    def compare(result: tuple[Frame, Logits]) -> np.ndarray:
        frame, logits = result
        truth = labels_of(frame, classes)
        return confusion_matrix(truth, likeliest_classes(*logits), len(classes))

    frames = job.test.frames()
    images = workers.map(lambda frame: read_image(frame.image), frames)
    logits = predict_logits(job.model.load(), images, workers) if frames else []
    matrices = workers.map(compare, zip(frames, logits, strict=True))
    per_image = defaultdict(list)
    for frame, matrix in zip(frames, progress(matrices, len(frames), "evaluate"), strict=True):
        per_image[frame.dataset.removeprefix("test.")].append(matrix)

    rows: list[tuple[object, ...]] = []
    for name, each in per_image.items():
        total = np.sum(each, axis=0)
        scores = zip(classes.names, class_iou(total), total.sum(axis=1), strict=True)
        rows += [(name, *score) for score in scores]
        rows.append((name, "mean", float(mean_iou(total)), total.sum()))
    write_counts(confusions, "confusions", {n: np.stack(each) for n, each in per_image.items()})
    write_table(table, ["dataset", "class", "iou", "pixels"], rows)
