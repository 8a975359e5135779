"""Frames for a person to label, with the best prediction filled in."""

import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import yaml

from tdodif.annotations import write_for_tools
from tdodif.data.classes import IGNORE
from tdodif.data.images import read_image, write_image
from tdodif.data.label_files import write_labels
from tdodif.data.manifest import Frame
from tdodif.errors import UserError
from tdodif.files import atomic, digest
from tdodif.footage.leaks import also_among
from tdodif.footage.spacing import in_the_gaps
from tdodif.jobs import ToLabelJob
from tdodif.labels.mixture import mix
from tdodif.labels.prediction import likeliest_classes
from tdodif.models.inference import predict_logits
from tdodif.models.segmenter import Segmenter
from tdodif.parallel import Workers, progress

_NEXT_STEPS = """\
# Copy this folder to one named `answered` under your data_root, and correct the labels there.
# Put what your tool saved where each `labels` says, and add these lines to your config.
"""


def to_label(job: ToLabelJob, workers: Workers) -> None:
    frames = job.target.frames()
    taken = also_among(frames, [frame for each in job.done for frame in each.frames()], workers)
    if not (chosen := in_the_gaps(len(frames), taken, job.settings.frames)):
        raise UserError("to_label: every target frame has labels already. Add footage.")
    tested = in_the_gaps(len(frames), {*taken, *chosen}, job.settings.test_frames, clearance=2)
    models = [each.load() for each in filter(None, (job.teacher, job.model))]
    config: dict[str, object] = {"labelled": _data_set("answered")}
    with atomic(job.output) as folder:
        _prefill(folder, [frames[index] for index in chosen], models, job, workers)
        if tested:
            _prefill(folder / "test", [frames[index] for index in tested], models, job, workers)
            near = sorted({i + step for i in tested for step in (-1, 0, 1)} & {*range(len(frames))})
            config["test"] = {"own": _data_set("answered/test")}
            config["target"] = {"choose": {"skip": job.skipped + [frames[i].name for i in near]}}
        text = _NEXT_STEPS + yaml.safe_dump(config, allow_unicode=True, sort_keys=False)
        (folder / "config.yaml").write_text(text, encoding="utf-8")


def _data_set(folder: str) -> dict[str, str]:
    """Not the prefilled labels, against which the model would get a perfect score."""
    return {"images": f"{folder}/images", "labels": f"{folder}/corrected"}


def _prefill(
    folder: Path,
    frames: Sequence[Frame],
    models: Sequence[Segmenter],
    job: ToLabelJob,
    workers: Workers,
) -> None:
    streams = (predict_logits(m, (read_image(f.image) for f in frames), workers) for m in models)
    prefilled: dict[str, np.ndarray] = {}
    for frame, *logits in progress(zip(frames, *streams, strict=True), len(frames), "to label"):
        labels = likeliest_classes(*(mix(*logits) if logits[1:] else logits[0]))
        job.bonnet.hide(frame, labels, IGNORE)
        # Tools flatten folders and rename files that have odd characters.
        name = re.sub(r"[^\w.-]", "_", frame.name).lstrip(".")
        name = f"{digest(frame.name)[:6]}_" * (f"{name}.png" in prefilled) + name
        write_image(folder / f"images/{name}.png", read_image(frame.image))  # upright, for any tool
        write_labels(folder / f"labels/{name}.png", labels, job.classes)
        prefilled[f"{name}.png"] = labels
    write_for_tools(folder, prefilled, job.classes)
