"""Round N: retrain the last round's model on the source and the pseudo labels."""

import math
from functools import partial

import torch

from tdodif.errors import UserError
from tdodif.evaluation.metrics import coverage
from tdodif.jobs import TrainJob
from tdodif.jobs.job import path_of
from tdodif.models.spec import Spec
from tdodif.parallel import Workers
from tdodif.store import LABELS
from tdodif.training.batch_norm import adopt_statistics, freeze_statistics
from tdodif.training.objective import SelfTraining
from tdodif.training.optimiser import class_weights
from tdodif.training.samples import (
    Batches,
    Crops,
    SourceCrops,
    TargetCrops,
    fit_crops,
    labelled_crops,
)
from tdodif.training.session import Session

LEAST_STEPS = 200  # a small network needs them to come near its labels


def train(job: TrainJob, workers: Workers) -> None:
    if job.target.labels and job.settings.target_weight:
        stored = (
            LABELS.read(job.target.labels.path, f, "final") for f in job.target.selection.frames()
        )
        if not any(coverage(steps["final"]) for steps in stored):
            raise UserError(
                f"Round {job.n} has no pseudo label at all, so there is nothing to learn from the "
                "target. Lower pseudo_labels.floor, and check the model and the bonnet."
            )
    session = job.session(workers.count)
    session.run(partial(_train, session, job))


def _train(session: Session, job: TrainJob) -> None:
    settings, seed, n = job.settings, job.seed, job.n
    torch.manual_seed(seed)
    model = job.model.load()
    if settings.depth_weight and not model.correlation:
        model.add_correlation(model.probe().features.shape[1])
    domains = _domains(job, model.spec)
    fit_crops(*domains.values(), reused=model.remembers_features)
    target, source = domains["target"], domains.get("source")
    balance = torch.ones(len(model.spec.classes))
    if isinstance(source, SourceCrops):
        balance = class_weights(source, settings.class_balance)

    steps = settings.steps
    if steps is None:
        per_epoch = len(target.frames) / (settings.batch_size * session.processes)
        steps = math.ceil(
            settings.epochs * per_epoch if settings.epochs else max(LEAST_STEPS, 2 * per_epoch)
        )
    objective = SelfTraining(model, settings, balance).train()
    if settings.batch_norm == "frozen":
        freeze_statistics(objective)
    batches = Batches(domains, settings.batch_size, [seed, n])
    history = session.fit(objective, batches, settings, steps, 1000 * seed + n, job.rate_share)

    if objective.mean:
        objective.mean.copy_to(model, share=1 / max(1, n))  # the rounds before it count as much
    if settings.batch_norm == "target":
        adopt_statistics(model, target.frames, job.augment)
    session.finish(model, history)


def _domains(job: TrainJob, spec: Spec) -> dict[str, Crops]:
    target, depth = job.target, {key: store.path for key, store in job.depth.items()}
    frames = target.selection.frames()
    crops = TargetCrops(
        frames,
        spec,
        job.augment,
        depth,
        hide=target.bonnet.hide,
        labels=path_of(target.labels),
        superpixels=path_of(target.superpixels),
    )
    if target.flow:
        crops.flow, crops.flow_threshold = target.flow.store.path, target.flow.threshold
    domains: dict[str, Crops] = {"target": crops}
    if job.source and job.settings.steps != 0:
        own = job.source.frames()
        source = SourceCrops(own, spec, job.augment, depth, classes=job.source.classes)
        source.looks, source.restyled = frames, job.settings.restyle
        domains["source"] = source
    if (few := job.labelled) and job.settings.steps != 0:
        domains["labelled"] = labelled_crops(few.frames(), spec, job.augment, few.classes)
    return domains
