"""How much each step labels and, where the target has true labels, how well."""

import numpy as np

from tdodif.data.manifest import Frame
from tdodif.evaluation.metrics import confusion_matrix, coverage, mean_iou
from tdodif.files import write_table
from tdodif.footage.leaks import also_among
from tdodif.jobs import LabelQualityJob
from tdodif.parallel import Workers, progress
from tdodif.store import LABELS
from tdodif.truth import labels_of


def label_quality(job: LabelQualityJob, workers: Workers) -> None:
    steps, count = ["prediction", "confident", *job.diffusion], len(job.classes)

    def measure(frame: Frame) -> tuple[list[float], list[np.ndarray]]:
        stored = LABELS.read(job.labels.path, frame)
        maps = [stored[step] for step in steps]
        if not frame.label or frame.name in learnt:
            return list(map(coverage, maps)), [np.zeros((count, count), int)]
        truth = labels_of(frame, job.classes)
        return list(map(coverage, maps)), [confusion_matrix(truth, m, count) for m in maps]

    frames = job.target.frames()
    labelled = job.labelled.frames() if job.labelled and any(f.label for f in frames) else []
    learnt = {frames[index].name for index in also_among(frames, labelled, workers)}
    covered, confusions = np.zeros(len(steps)), np.zeros((len(steps), count, count), int)
    for shares, matrices in progress(workers.map(measure, frames), len(frames), "label quality"):
        covered += shares
        confusions += matrices
    rows = zip(steps, covered / len(frames), mean_iou(confusions), strict=True)
    write_table(job.output, ["step", "coverage", "miou"], rows)
