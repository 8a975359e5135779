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
from tdodif.training.batch_norm import adopt_statistics, freeze_statistics
from tdodif.training.objective import SelfTraining
from tdodif.training.optimiser import class_weights
from tdodif.training.samples import Batches, Crops, TargetCrops, fit_crops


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
    seed: int,
    n: int,
    processes: int = 1,
    threads: int = 1,
) -> None:
    arguments = model, source, target, depth, settings, augment, seed, n
    foggy = source.foggy if source else {}
    stores = target.labels, target.superpixels, target.flow, *depth.values(), *foggy.values()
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
    seed: int,
    n: int,
) -> None:
    torch.manual_seed(seed)
    model = weights.load()
    if settings.depth_weight and not model.correlation:
        model.add_correlation(model.probe().features.shape[1])
    target_crops = target.crops(model.spec, augment, depth)
    domains: dict[str, Crops] = {"target": target_crops}
    balance = torch.ones(len(model.spec.classes))
    if source and settings.steps != 0:
        domains["source"] = crops = source.crops(model.spec, augment, depth)
        crops.looks, crops.restyled = target_crops.frames, settings.restyle
        balance = class_weights(crops, settings.class_balance)
    fit_crops(*domains.values())

    steps = settings.steps
    if steps is None:
        samples = settings.epochs * len(target_crops.frames)
        steps = math.ceil(samples / (settings.batch_size * session.processes))
    objective = SelfTraining(model, settings, balance).train()
    if settings.batch_norm == "frozen":
        freeze_statistics(objective)
    batches = Batches(domains, settings.batch_size, [seed, n])
    history = session.fit(objective, batches, settings, steps, 1000 * seed + n)

    if objective.mean:
        objective.mean.copy_to(model, share=1 / max(1, n))  # the rounds before it count as much
    if settings.batch_norm == "target":
        adopt_statistics(model, target_crops.frames, augment)
    session.finish(model, history)
