"""Round 0's model, trained on a source with the target's look before it labels anything.

Self-training keeps whatever the first labels get confidently wrong, so they are worth this wait.
"""

from pathlib import Path

from tdodif.config.settings import Augment, Rehearse, Train
from tdodif.parallel import Workers
from tdodif.stages.fitting import Source
from tdodif.stages.selection import Selection
from tdodif.stages.train import Target, train
from tdodif.stages.weights import Weights


def rehearse(
    model_file: Path,
    losses_file: Path,
    *,
    workers: Workers,
    model: Weights,
    source: Source | None,
    target: Selection,
    settings: Rehearse,
    augment: Augment,
    seed: int,
    processes: int = 1,
    threads: int = 1,
) -> None:
    train(
        model_file,
        losses_file,
        workers=workers,
        model=model,
        source=source,
        target=Target(target),
        depth={},
        settings=Train(**settings.model_dump(), restyle=1, target_weight=0),
        augment=augment,
        seed=seed,
        n=0,
        processes=processes,
        threads=threads,
    )
