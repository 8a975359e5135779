"""The final pseudo labels as palette PNGs."""

from pathlib import Path

from tdodif.data.classes import Classes
from tdodif.data.label_files import write_labels
from tdodif.data.manifest import Frame
from tdodif.files import atomic
from tdodif.parallel import Workers, progress
from tdodif.stages.selection import Selection
from tdodif.store import LABELS


def export_labels(
    out: Path, *, workers: Workers, target: Selection, labels: Path, classes: Classes
) -> None:
    frames = target.frames()
    with atomic(out) as folder:

        def write(frame: Frame) -> None:
            write_labels(folder / f"{frame.name}.png", LABELS.read(labels, frame)["final"], classes)

        list(progress(workers.map(write, frames), len(frames), "labels"))
