"""Round 0's model with batch-norm statistics halfway to those of some footage."""

from tdodif.jobs import RenormaliseJob
from tdodif.models.model_file import save_model
from tdodif.parallel import Workers
from tdodif.training.batch_norm import adopt_statistics

# Not all the way: the footage's statistics also hold its mix of classes, which is no weather.
SHARE = 0.5


def renormalise(job: RenormaliseJob, workers: Workers) -> None:
    segmenter = job.model.load()
    adopt_statistics(segmenter, job.frames.frames(), job.augment, SHARE)
    save_model(job.output, segmenter)
