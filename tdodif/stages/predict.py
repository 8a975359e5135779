"""The logits that this round's labels of a shard are made from."""

from tdodif.data.images import read_image
from tdodif.jobs import PredictJob
from tdodif.labels.mixture import mix
from tdodif.models.ensemble import mean_logits
from tdodif.parallel import Workers
from tdodif.store import PREDICTIONS


def predict(job: PredictJob, workers: Workers) -> None:
    frames = job.target.frames()
    images = workers.map(lambda frame: read_image(frame.image), frames)
    logits = mean_logits(job.model.load(), images, workers, job.zooms)
    if teacher := job.teacher:
        pairs = zip(frames, logits, strict=True)
        logits = workers.map(
            lambda pair: mix(PREDICTIONS.read(teacher.path, pair[0]), pair[1]), pairs
        )
    PREDICTIONS.write(job.output, frames, logits, workers)
