"""The jobs that lead from one round's model, through pseudo labels, to the next round's."""

from typing import Any, Self

from tdodif.config.model import Model
from tdodif.config.settings import Augment, Pretrain, Train
from tdodif.data.bonnet import Bonnet
from tdodif.data.manifest import Part
from tdodif.errors import UserError
from tdodif.jobs.depth import DepthJob, FogJob
from tdodif.jobs.footage import SuperpixelsJob, select, trusted_flow
from tdodif.jobs.inputs import NamedClasses, Selection, Source, Target, TrustedFlow, Weights
from tdodif.jobs.job import Job, Made
from tdodif.jobs.models import ModelJob, TrainingJob
from tdodif.jobs.run import Run


def model_job(run: Run, n: int) -> TrainingJob:
    return run.shared(TrainJob, n=n) if n else run.shared(PretrainJob)


def weights(run: Run, job: Job) -> Weights:
    settings = run.config.model
    allowed = settings.name if settings.family == "callable" else None
    return Weights(file=Made.by(job), allow_import=allowed)


def _rehearsed(run: Run) -> Weights:
    return weights(run, run.shared(RehearseJob if run.config.rehearsal_steps else PretrainJob))


def _start_of(run: Run, n: int) -> Weights:
    if n > 1:
        return weights(run, model_job(run, n - 1))
    renormalised = run.config.pseudo_labels.renormalise
    return weights(run, run.shared(RenormaliseJob)) if renormalised else _rehearsed(run)


def _source(run: Run) -> Source | None:
    config = run.config
    if not config.source:
        return None
    foggy = config.sources if any(config.fog.densities) else {}
    return Source(
        selection=select(run, Part("source"), "image", "label"),
        classes=run.classes,
        densities=config.fog.densities,
        foggy={key: run.shards(FogJob, Part(key), key=key) for key in foggy},
    )


def _training(run: Run) -> dict[str, Any]:
    """The fields of a `TrainingJob`."""
    return {
        "config": run.settings,
        "source": _source(run),
        "augment": run.config.augment,
        "seed": run.config.seed,
        "processes": run.config.compute.train_processes,
        "threads": run.config.compute.train_threads,
    }


class PretrainJob(TrainingJob):
    paths = "{run}round0/model.safetensors", "{run}round0/losses.csv"

    model: Model
    classes: NamedClasses
    settings: Pretrain | None = None  # None imports the model as it is

    @classmethod
    def of(cls, run: Run) -> Self:
        model = run.config.model
        if model.is_trained:
            return cls(config=run.settings, model=model, classes=run.classes)
        return cls(**_training(run), model=model, classes=run.classes, settings=run.config.pretrain)


class TrainJob(TrainingJob):
    paths = "{run}round{n}/model.safetensors", "{run}round{n}/losses.csv"

    model: Weights
    target: Target
    depth: dict[str, Made] = {}  # by data set
    settings: Train
    n: int

    @classmethod
    def of(cls, run: Run, n: int) -> Self:
        config, settings, part = run.config, run.config.train, run.target(n)
        if config.model.family == "onnx":
            raise UserError("model.name: an ONNX file cannot train. Ask for round1/labels instead.")
        target = Target(selection=select(run, part, "image"), bonnet=config.target.bonnet)
        depth = {}
        if settings.steps != 0:
            if settings.temporal_weight:
                target.flow = trusted_flow(run, n)
            if settings.target_weight or target.flow:
                target.labels = run.shards(DiffuseJob, part, n=n)
            if settings.spatial_weight:
                target.superpixels = run.shards(SuperpixelsJob, part, n=n)
            if settings.depth_weight:
                keys = (*config.sources, "target")
                depth = {key: run.shards(DepthJob, Part(key), key=key) for key in keys}
        start = _start_of(run, n)
        return cls(
            **_training(run), model=start, target=target, depth=depth, settings=settings, n=n
        )


class RehearseJob(TrainJob):
    """Round 0's model, trained on a source with the target's look before it labels anything.

    Self-training keeps whatever the first labels get confidently wrong, so they are worth the wait.
    """

    paths = "{run}round0/rehearsed/model.safetensors", "{run}round0/rehearsed/losses.csv"

    @classmethod
    def stage(cls) -> str:
        return TrainJob.stage()

    @classmethod
    def of(cls, run: Run, n: int = 0) -> Self:
        settings = run.config.rehearse.model_dump() | {"steps": run.config.rehearsal_steps}
        return cls(
            **_training(run),
            model=weights(run, model_job(run, 0)),
            target=Target(selection=select(run, run.target(1), "image")),
            settings=Train(**settings, restyle=1, target_weight=0),
            n=n,
        )


class RenormaliseJob(ModelJob):
    paths = ("{run}round0/renormalised.safetensors",)

    model: Weights
    target: Selection
    augment: Augment

    @classmethod
    def of(cls, run: Run) -> Self:
        target, augment = select(run, run.target(1), "image"), run.config.augment
        return cls(config=run.settings, model=_rehearsed(run), target=target, augment=augment)


class PredictJob(Job):
    paths = ("{run}round{n}/predictions/{shard}.h5",)

    model: Weights
    target: Selection
    zooms: list[float]

    @classmethod
    def of(cls, run: Run, n: int, shard: str | None = None) -> Self:
        target, zooms = select(run, run.target(n, shard), "image"), run.config.pseudo_labels.zooms
        return cls(model=_start_of(run, n), target=target, zooms=zooms)


class HistogramJob(Job):
    paths = ("{run}round{n}/histograms/{shard}.h5",)

    target: Selection
    predictions: Made
    bonnet: Bonnet
    classes: NamedClasses

    @classmethod
    def of(cls, run: Run, n: int, shard: str | None = None) -> Self:
        part = run.target(n, shard)
        return cls(
            target=select(run, part),
            predictions=run.shards(PredictJob, part, n=n),
            bonnet=run.config.target.bonnet,
            classes=run.classes,
        )


class ThresholdsJob(Job):
    paths = ("{run}round{n}/thresholds.csv",)

    target: Selection
    histograms: Made
    classes: NamedClasses
    portion: float
    floor: float

    @classmethod
    def of(cls, run: Run, n: int) -> Self:
        return cls(
            target=select(run, run.target(n)),
            histograms=run.shards(HistogramJob, run.target(n), n=n),
            classes=run.classes,
            portion=run.config.pseudo_labels.portion,
            floor=run.config.pseudo_labels.floor,
        )


class DiffuseJob(Job):
    paths = ("{run}round{n}/pseudo_labels/{shard}.h5",)

    target: Selection
    predictions: Made
    thresholds: Made  # whose identity also covers the near frame in the next shard
    bonnet: Bonnet
    steps: list[str]
    floor: float
    superpixels: Made | None
    flow: TrustedFlow | None

    @classmethod
    def of(cls, run: Run, n: int, shard: str | None = None) -> Self:
        steps, part = run.config.pseudo_labels.diffusion, run.target(n, shard)
        flow = trusted_flow(run, n, shard) if "temporal" in steps else None
        near = flow is not None
        return cls(
            target=select(run, part),
            predictions=run.shards(PredictJob, part, near, n=n),
            thresholds=run.made(ThresholdsJob, n=n),
            bonnet=run.config.target.bonnet,
            steps=list(steps),
            floor=run.config.pseudo_labels.floor,
            superpixels=run.shards(SuperpixelsJob, part, near, n=n) if "spatial" in steps else None,
            flow=flow,
        )
