"""Round 0: take the trained model that the user gave, or train one on the source."""

from functools import partial
from pathlib import Path

import torch

from tdodif.config.settings import Augment, Model, Pretrain
from tdodif.data.classes import Classes
from tdodif.models.device import default_device
from tdodif.models.model_file import initial_model
from tdodif.parallel import Workers
from tdodif.stages.fitting import Session, Source, fingerprint_of
from tdodif.training.objective import Supervised
from tdodif.training.optimiser import class_weights
from tdodif.training.samples import Batches, fit_crops


def pretrain(
    model_file: Path,
    losses_file: Path,
    *,
    workers: Workers,
    model: Model,
    classes: Classes,
    source: Source | None = None,
    settings: Pretrain | None = None,
    augment: Augment | None = None,
    seed: int = 0,
    processes: int = 1,
    threads: int = 1,
    fingerprint: str = "",
) -> None:
    arguments = model, source, settings, augment, seed, processes, threads
    identity = fingerprint_of(arguments, *(source.foggy.values() if source else ()))
    session = Session(model_file, losses_file, identity, processes, threads, workers.count)
    if source and settings and augment:
        session.run(partial(_train, session, model, source, settings, augment, seed))
    else:
        session.finish(initial_model(model, classes), [])


def _train(
    session: Session, start: Model, source: Source, settings: Pretrain, augment: Augment, seed: int
) -> None:
    torch.manual_seed(seed)
    model = initial_model(start, source.classes).place(default_device())
    crops = source.crops(model.spec, augment, depth={})
    fit_crops(crops)
    model.limit_view(crops.augment.crop)
    weights = class_weights(crops, settings.class_balance)
    objective = Supervised(model, settings, weights).train()
    batches = Batches({"source": crops}, settings.batch_size, [seed, 0])
    session.finish(model, session.fit(objective, batches, settings, settings.steps, seed))
