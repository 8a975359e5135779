"""Round 0's model with batch-norm statistics halfway to the target's, to start round 1 from."""

from pathlib import Path

from tdodif.config.settings import Augment
from tdodif.models.model_file import save_model
from tdodif.parallel import Workers
from tdodif.stages.selection import Selection
from tdodif.stages.weights import Weights
from tdodif.training.batch_norm import adopt_statistics

# Not all the way: the target's statistics also hold its mix of classes, which is no weather.
SHARE = 0.5


def renormalise(
    out: Path, *, workers: Workers, model: Weights, target: Selection, augment: Augment
) -> None:
    segmenter = model.load()
    adopt_statistics(segmenter, target.frames(), augment, SHARE)
    save_model(out, segmenter)
