"""The final pseudo labels as palette PNGs."""

from tdodif.data.label_files import write_labels
from tdodif.data.manifest import Frame
from tdodif.files import atomic
from tdodif.jobs import ExportLabelsJob
from tdodif.parallel import Workers, progress
from tdodif.store import LABELS


def export_labels(job: ExportLabelsJob, workers: Workers) -> None:
    frames = job.target.frames()
    with atomic(job.output) as folder:

        def write(frame: Frame) -> None:
            labels = LABELS.read(job.labels.path, frame, "final")["final"]
            write_labels(folder / f"{frame.name}.png", labels, job.classes)

        list(progress(workers.map(write, frames), len(frames), "labels"))
