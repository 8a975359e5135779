"""Round 0: take the trained model that the user gave, or train one on the source."""

from functools import partial

import torch

from tdodif.jobs import PretrainJob
from tdodif.models.device import default_device
from tdodif.models.initial import initial_model
from tdodif.parallel import Workers
from tdodif.training.objective import Supervised
from tdodif.training.optimiser import class_weights
from tdodif.training.samples import Batches, SourceCrops, fit_crops
from tdodif.training.session import Session


def pretrain(job: PretrainJob, workers: Workers) -> None:
    session = job.session(workers.count)
    if job.settings:
        session.run(partial(_train, session, job))
    else:
        session.finish(initial_model(job.model, job.classes), [])


def _train(session: Session, job: PretrainJob) -> None:
    settings, seed = job.settings, job.seed
    assert settings
    assert job.source
    torch.manual_seed(seed)
    model = initial_model(job.model, job.classes).place(default_device())
    crops = SourceCrops(job.source.frames(), model.spec, job.augment, classes=job.classes)
    fit_crops(crops)
    model.limit_view(crops.augment.crop)
    weights = class_weights(crops, settings.class_balance)
    objective = Supervised(model, settings, weights).train()
    batches = Batches({"source": crops}, settings.batch_size, [seed, 0])
    session.finish(model, session.fit(objective, batches, settings, settings.steps, seed))
