"""Round N: retrain the last round's model on the source and the pseudo labels."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import torch

from tdodif.config.settings import Augment, Train
from tdodif.data.bonnet import Bonnet
from tdodif.models.segmenter import Spec
from tdodif.parallel import Workers
from tdodif.stages.fitting import Session, Source, fingerprint_of
from tdodif.stages.selection import Selection
from tdodif.stages.weights import Weights
from tdodif.training.batch_norm import freeze_statistics, reestimate_statistics
from tdodif.training.objective import SelfTraining
from tdodif.training.optimiser import class_weights
from tdodif.training.samples import Batches, Crops, TargetCrops, fit_crops

STATISTICS_BATCHES, STATISTICS_BATCH_SIZE = 16, 4


@dataclass(frozen=True)
class Target:
    """A store is given only if a loss term needs it."""

    selection: Selection
    bonnet: Bonnet = field(default_factory=Bonnet)
    labels: Path | None = None
    superpixels: Path | None = None
    flow: Path | None = None
    flow_threshold: float = 0.5

    def crops(self, spec: Spec, augment: Augment, depth: Mapping[str, Path]) -> TargetCrops:
        stores = {name: value for name, value in vars(self).items() if name != "selection"}
        return TargetCrops(self.selection.frames(), spec, augment, depth, **stores)


def train(
    model_file: Path,
    losses_file: Path,
    *,
    workers: Workers,
    model: Weights,
    source: Source | None,
    target: Target,
    depth: dict[str, Path],
    settings: Train,
    augment: Augment,
    seed: list[int],
    processes: int = 1,
    threads: int = 1,
) -> None:
    arguments = model, source, target, depth, settings, augment, seed
    stores = target.labels, target.superpixels, target.flow, *depth.values()
    identity = fingerprint_of((arguments, processes, threads), model.path, *stores)
    session = Session(model_file, losses_file, identity, processes, threads, workers.count)
    session.run(partial(_train, session, *arguments))


def _train(
    session: Session,
    weights: Weights,
    source: Source | None,
    target: Target,
    depth: dict[str, Path],
    settings: Train,
    augment: Augment,
    seed: list[int],
) -> None:
    torch.manual_seed(seed[0])
    model = weights.load()
    if settings.depth_weight and not model.correlation:
        model.add_correlation(model.probe().features.shape[1])
    given = {"source": source, "target": target}
    domains = {name: data.crops(model.spec, augment, depth) for name, data in given.items() if data}
    fit_crops(*domains.values())

    steps = settings.steps
    if steps is None:
        samples = settings.epochs * len(domains["target"].frames)
        steps = math.ceil(samples / (settings.batch_size * session.processes))
    labels = next(iter(domains.values())).some_labels()
    balance = class_weights(labels, len(model.spec.classes), settings.class_balance if steps else 0)
    objective = SelfTraining(model, settings, balance).train()
    if settings.batch_norm == "frozen":
        freeze_statistics(objective)
    batches = Batches(domains, settings.batch_size, seed)
    history = session.fit(objective, batches, settings, steps, sum(seed))

    if settings.batch_norm == "target":
        plain = Crops(domains["target"].frames, model.spec, domains["target"].augment)
        batches = Batches({"target": plain}, STATISTICS_BATCH_SIZE, seed)
        images = (batches(index)["target"]["image"] for index in range(STATISTICS_BATCHES))
        reestimate_statistics(model, images)
    session.finish(model, history)
