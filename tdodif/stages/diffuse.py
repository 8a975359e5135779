"""One shard's pseudo labels: the confident ones, then each diffusion in the configured order."""

from itertools import chain, islice, pairwise
from typing import NamedTuple

import numpy as np

from tdodif.data.manifest import Frame
from tdodif.jobs import DiffuseJob
from tdodif.labels.prediction import Prediction, level_of_probability
from tdodif.labels.spatial import diffuse_spatial
from tdodif.labels.stored import read_prediction, read_thresholds
from tdodif.labels.temporal import NO_MATCH, diffuse_temporal, match_pixels
from tdodif.labels.thresholds import confident_labels
from tdodif.parallel import Workers
from tdodif.store import FLOW, LABELS, SUPERPIXELS


class _Labelled(NamedTuple):
    frame: Frame
    prediction: Prediction
    steps: dict[str, np.ndarray]

    @property
    def latest(self) -> np.ndarray:
        return next(reversed(self.steps.values()))

    def then(self, step: str, labels: np.ndarray) -> _Labelled:
        """A copy, since the frame before this one still needs the labels as they were."""
        return self._replace(steps={**self.steps, step: labels})


def diffuse(job: DiffuseJob, workers: Workers) -> None:
    levels, floor, flow = read_thresholds(job.thresholds.path), job.floor, job.flow
    floors = np.full_like(levels, level_of_probability(floor))

    def confident(frame: Frame) -> _Labelled:
        prediction = read_prediction(job.predictions.path, frame, job.bonnet.hide)
        start = _Labelled(frame, prediction, {"prediction": prediction.classes})
        return start.then("confident", confident_labels(prediction, levels))

    def spatial(far: _Labelled) -> _Labelled:
        assert job.superpixels
        ids = SUPERPIXELS.read(job.superpixels.path, far.frame)
        likely = confident_labels(far.prediction, floors) if floor else far.prediction.classes
        return far.then("spatial", diffuse_spatial(far.latest, likely, ids))

    def temporal(pair: tuple[_Labelled | None, _Labelled | None]) -> _Labelled:
        far, near = pair
        assert far
        if not (flow and near and (motion := FLOW.find(flow.store.path, far.frame))):
            return far.then("temporal", far.latest)
        matches = match_pixels(motion, flow.threshold, far.latest.shape)
        job.bonnet.hide(far.frame, matches, NO_MATCH)
        labels = diffuse_temporal(far.latest, near.latest, far.prediction, near.prediction, matches)
        return far.then("temporal", labels)

    frames = job.target.frames()
    stream = workers.map(confident, job.target.with_near() if flow else frames)
    for step in job.steps:
        if step == "spatial":
            stream = workers.map(spatial, stream)
        else:
            stream = workers.map(temporal, islice(pairwise(chain(stream, [None])), len(frames)))
    records = ({**labelled.steps, "final": labelled.latest} for labelled in stream)
    LABELS.write(job.output, frames, records, workers)
