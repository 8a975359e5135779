"""Round 0's model with the target's batch-norm statistics, to make round 1's pseudo labels."""

from pathlib import Path

from tdodif.config.settings import Augment
from tdodif.models.model_file import save_model
from tdodif.parallel import Workers
from tdodif.stages.selection import Selection
from tdodif.stages.weights import Weights
from tdodif.training.batch_norm import adopt_statistics


def renormalise(
    out: Path, *, workers: Workers, model: Weights, target: Selection, augment: Augment
) -> None:
    segmenter = model.load()
    adopt_statistics(segmenter, target.frames(), augment)
    save_model(out, segmenter)
