"""Round 0 or the teacher: take a trained model as it is, or train a new one on the source."""

from functools import partial

import torch

from tdodif.config.model import Model
from tdodif.config.settings import Pretrain
from tdodif.data.manifest import Frame
from tdodif.jobs import PretrainJob
from tdodif.jobs.inputs import Weights
from tdodif.models.device import default_device
from tdodif.models.initial import initial_model
from tdodif.parallel import Workers
from tdodif.training.objective import Supervised
from tdodif.training.optimiser import class_weights
from tdodif.training.samples import Batches, SourceCrops, fit_crops, labelled_crops
from tdodif.training.session import Session

RESTYLED = 0.5  # of the crops, if there are frames to restyle them after


def pretrain(job: PretrainJob, workers: Workers) -> None:
    session = job.session(workers.count)
    if isinstance(job.model, Weights):
        session.finish(job.model.load(), [])
    elif job.settings and job.source:
        frames = job.source.frames()
        session.run(partial(_train, session, job, job.model, job.settings, frames))
    else:
        session.finish(initial_model(job.model, job.classes), [])


def _train(
    session: Session, job: PretrainJob, start: Model, settings: Pretrain, frames: list[Frame]
) -> None:
    torch.manual_seed(job.seed)
    model = initial_model(start, job.classes).place(default_device())
    crops = SourceCrops(frames, model.spec, job.augment, classes=job.classes)
    if job.looks:
        crops.looks, crops.restyled = job.looks.frames(), RESTYLED
    domains = {"source": crops}
    if few := job.labelled:
        domains["labelled"] = labelled_crops(few.frames(), model.spec, job.augment, few.classes)
    fit_crops(*domains.values(), reused=model.remembers_features)
    model.limit_view(crops.augment.crop)
    weights = class_weights(crops, settings.class_balance)
    objective = Supervised(model, settings, weights).train()
    batches = Batches(domains, settings.batch_size, [job.seed, 0])
    session.finish(model, session.fit(objective, batches, settings, settings.steps, job.seed))
