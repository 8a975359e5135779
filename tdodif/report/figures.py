"""Each figure of the report that the run has the evidence for, by name."""

from collections.abc import Iterator, Sequence

import numpy as np
from matplotlib import colormaps
from matplotlib.figure import Figure
from skimage.segmentation import mark_boundaries

from tdodif.data.classes import Classes
from tdodif.data.images import fit_within, read_image, resize_image, resize_map
from tdodif.data.label_files import colour_palette, overlay
from tdodif.data.manifest import Frame, spread
from tdodif.evaluation import charts
from tdodif.evaluation.metrics import class_iou
from tdodif.evaluation.sample import MAX_SIDE, SAMPLED, SHOWN, at_points
from tdodif.evaluation.signals import score_interval
from tdodif.report.evidence import Evidence
from tdodif.report.timeline import timeline_chart
from tdodif.store import FLOW, LABELS, SUPERPIXELS
from tdodif.truth import labels_of

Pictures = dict[str, np.ndarray]


def figures(evidence: Evidence, shares: np.ndarray) -> Iterator[tuple[str, Figure]]:
    if evidence.confusions:
        yield from _test_figures(evidence)
    for key, rows in evidence.timelines.items():
        yield f"timeline-{key}", timeline_chart(rows)
    for index, (key, selection) in enumerate(evidence.job.with_labels.items()):
        yield f"labels-{index}", _true_labels(key, selection.frames(), evidence.classes)
    yield "shares", charts.share_chart(shares, evidence.classes)
    yield "predictions", charts.gallery([_before_and_after(evidence, f) for f in evidence.shown])
    if evidence.labels:
        yield "quality", charts.quality_chart(evidence.quality)
        yield "steps", charts.gallery([_steps(evidence, frame) for frame in evidence.shown])
    if f"attention/{evidence.shown[0].name}" in evidence.probes[-1]:
        yield "attention", charts.gallery([_attention(evidence, f) for f in evidence.shown])
    yield "features", _embedding(evidence)
    if losses := evidence.losses():
        yield "losses", charts.loss_chart(losses)
    if seconds := evidence.seconds():
        yield "time", charts.time_chart(seconds)


def _test_figures(evidence: Evidence) -> Iterator[tuple[str, Figure]]:
    scores, changes, matrices = {}, {}, {}
    for name, rounds in evidence.confusions.items():
        before, after = rounds[0].sum(0), rounds[-1].sum(0)
        scores[name] = np.array([score_interval(images) for images in rounds])
        changes[name] = class_iou(after) - class_iou(before)
        matrices[f"{name}, round 0"] = before
        matrices[f"{name}, round {evidence.last}"] = after
    yield "scores", charts.score_chart(scores)
    yield "changes", charts.change_chart(changes, evidence.classes)
    yield "confusions", charts.confusion_chart(matrices, evidence.classes)


def _small(frame: Frame) -> np.ndarray:
    image = read_image(frame.image)
    return resize_image(image, fit_within((image.shape[0], image.shape[1]), MAX_SIDE))


def _true_labels(key: str, frames: Sequence[Frame], classes: Classes) -> Figure:
    pictures, pixels = [], np.zeros(256)
    counted = spread([frame for frame in frames if frame.label], SAMPLED)
    for frame in counted:
        labels = labels_of(frame, classes)
        pixels += np.bincount(labels.ravel(), minlength=256)
        if frame in spread(counted, SHOWN):
            image = _small(frame)
            pictures.append(overlay(image, resize_map(labels, image.shape[:2]), classes))
    return charts.label_chart(key, pictures, pixels / pixels.sum(), classes)


def _before_and_after(evidence: Evidence, frame: Frame) -> Pictures:
    image = _small(frame)
    return {"frame": image} | {
        model: overlay(image, probe[f"classes/{frame.name}"], evidence.classes)
        for model, probe in evidence.all_probes.items()
        if model in ("round0", "teacher", f"round{evidence.last}")
    }


def _steps(evidence: Evidence, frame: Frame) -> Pictures:
    assert evidence.labels
    image = _small(frame)
    size, pictures = (image.shape[0], image.shape[1]), {"frame": image}
    if evidence.superpixels:
        ids = resize_map(SUPERPIXELS.read(evidence.superpixels, frame), size)
        pictures["superpixels"] = mark_boundaries(image, ids, mode="inner")
    if evidence.flow:
        flow = FLOW.find(evidence.flow, frame)
        pictures["flow confidence"] = colormaps["magma"](
            flow.confidence if flow else np.zeros(size)
        )
    stored, palette = LABELS.read(evidence.labels, frame), colour_palette(evidence.classes)
    steps = ["confident", *evidence.job.diffusion]
    return pictures | {step: palette[resize_map(stored[step], size)] for step in steps}


def _attention(evidence: Evidence, frame: Frame) -> Pictures:
    strength = evidence.probes[-1][f"attention/{frame.name}"]
    heat = colormaps["magma"](strength / max(strength.max(), 1e-12))
    return {"frame": _small(frame), "depth to semantics": heat}


def _embedding(evidence: Evidence) -> Figure:
    """Coloured by true class where the target has labels, or else by the round's prediction."""
    shown, palette = evidence.shown, colour_palette(evidence.classes)
    truths = {f.name: labels_of(f, evidence.classes) for f in shown if f.label}
    features, colours = [], []
    for n, probe in enumerate(evidence.probes):
        maps = [truths.get(frame.name, evidence.predicted(n, frame.name)) for frame in shown]
        features.append(np.concatenate([probe[f"features/{frame.name}"] for frame in shown]))
        colours.append(palette[np.concatenate([at_points(labels) for labels in maps])])
    return charts.embedding_chart(features, colours)
