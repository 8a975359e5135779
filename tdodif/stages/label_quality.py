"""How much each step labels and, where the target has true labels, how well."""

import numpy as np

from tdodif.data.label_files import read_labels
from tdodif.data.manifest import Frame
from tdodif.evaluation.metrics import confusion_matrix, coverage, mean_iou
from tdodif.files import write_table
from tdodif.jobs import LabelQualityJob
from tdodif.parallel import Workers, progress
from tdodif.store import LABELS


def label_quality(job: LabelQualityJob, workers: Workers) -> None:
    steps, count = ["prediction", "confident", *job.diffusion], len(job.classes)

    def measure(frame: Frame) -> tuple[list[float], list[np.ndarray]]:
        stored = LABELS.read(job.labels.path, frame)
        maps = [stored[step] for step in steps]
        if not frame.label:
            return list(map(coverage, maps)), [np.zeros((count, count), int)]
        truth = read_labels(frame.label, job.classes, frame.encoding)
        return list(map(coverage, maps)), [confusion_matrix(truth, m, count) for m in maps]

    frames = job.target.frames()
    covered, confusions = np.zeros(len(steps)), np.zeros((len(steps), count, count), int)
    for shares, matrices in progress(workers.map(measure, frames), len(frames), "label quality"):
        covered += shares
        confusions += matrices
    rows = zip(steps, covered / len(frames), mean_iou(confusions), strict=True)
    write_table(job.output, ["step", "coverage", "miou"], rows)
