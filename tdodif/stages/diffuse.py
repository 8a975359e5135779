"""One shard's pseudo labels: the confident ones, then each diffusion in the configured order."""

from collections.abc import Sequence
from itertools import chain, islice, pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np

from tdodif.data.bonnet import Bonnet
from tdodif.data.manifest import Frame
from tdodif.labels.prediction import Prediction, level_of_probability
from tdodif.labels.spatial import diffuse_spatial
from tdodif.labels.temporal import NO_MATCH, diffuse_temporal, match_pixels
from tdodif.labels.thresholds import confident_labels
from tdodif.parallel import Workers
from tdodif.stages.histogram import read_prediction
from tdodif.stages.selection import Selection
from tdodif.stages.thresholds import read_thresholds
from tdodif.store import FLOW, LABELS, SUPERPIXELS


class _Labelled(NamedTuple):
    frame: Frame
    prediction: Prediction
    steps: dict[str, np.ndarray]

    @property
    def latest(self) -> np.ndarray:
        return next(reversed(self.steps.values()))

    def then(self, step: str, labels: np.ndarray) -> "_Labelled":
        """A copy, since the frame before this one still needs the labels as they were."""
        return self._replace(steps={**self.steps, step: labels})


def diffuse(
    out: Path,
    *,
    workers: Workers,
    target: Selection,
    predictions: Path,
    thresholds: Path,
    bonnet: Bonnet,
    steps: Sequence[str],
    floor: float = 0,
    superpixels: Path = Path(),
    flow: Path = Path(),
    flow_threshold: float = 0.5,
) -> None:
    levels = read_thresholds(thresholds)
    floors = np.full_like(levels, level_of_probability(floor))

    def confident(frame: Frame) -> _Labelled:
        prediction = read_prediction(predictions, frame, bonnet)
        start = _Labelled(frame, prediction, {"prediction": prediction.classes})
        return start.then("confident", confident_labels(prediction, levels))

    def spatial(far: _Labelled) -> _Labelled:
        ids = SUPERPIXELS.read(superpixels, far.frame)
        likely = confident_labels(far.prediction, floors) if floor else far.prediction.classes
        return far.then("spatial", diffuse_spatial(far.latest, likely, ids))

    def temporal(pair: tuple[_Labelled | None, _Labelled | None]) -> _Labelled:
        far, near = pair
        assert far
        motion = FLOW.find(flow, far.frame) if far.frame.near else None
        if near is None or motion is None:
            return far.then("temporal", far.latest)
        matches = match_pixels(motion, flow_threshold, far.latest.shape)
        bonnet.hide(matches, NO_MATCH)
        labels = diffuse_temporal(far.latest, near.latest, far.prediction, near.prediction, matches)
        return far.then("temporal", labels)

    frames = target.frames()
    stream = workers.map(confident, target.with_near() if "temporal" in steps else frames)
    for step in steps:
        if step == "spatial":
            stream = workers.map(spatial, stream)
        else:
            stream = workers.map(temporal, islice(pairwise(chain(stream, [None])), len(frames)))
    records = ({**labelled.steps, "final": labelled.latest} for labelled in stream)
    LABELS.write(out, frames, records, workers)
