"""The jobs that lead from one round's model, through pseudo labels, to the next round's."""

from typing import Self

from tdodif.data.manifest import Part
from tdodif.errors import UserError
from tdodif.jobs.depth import DepthJob
from tdodif.jobs.footage import SuperpixelsJob, hidden, select, trusted_flow
from tdodif.jobs.inputs import Hidden, NamedClasses, Selection, Target, TrustedFlow, Weights
from tdodif.jobs.job import Job, Made, NetworkJob
from tdodif.jobs.models import AdaptingJob, ModelJob
from tdodif.jobs.run import Run
from tdodif.jobs.start import (
    PretrainJob,
    TeacherJob,
    completed,
    has_teacher,
    start,
    training,
    weights,
)


def model_job(run: Run, n: int) -> ModelJob:
    return run.shared(TrainJob, n=n) if n else run.shared(PretrainJob)


def _start_of(run: Run, n: int) -> Weights:
    return weights(run, model_job(run, n - 1) if n > 1 else start(run))


class TrainJob(AdaptingJob):
    paths = "{run}round{n}/model.safetensors", "{run}round{n}/losses.csv"

    @classmethod
    def of(cls, run: Run, n: int) -> Self:
        config, part = run.config, run.target(n)
        if not config.can_train:
            raise UserError(
                "model.name: an ONNX file cannot train. Ask for round1/labels, or use `recipe: "
                "recommended` with a teacher, whose `teacher.student` then takes over."
            )
        settings = completed(run, config.train)
        target = Target(selection=select(run, part, "image"), bonnet=hidden(run))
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
        return cls(
            **training(run),
            model=_start_of(run, n),
            target=target,
            depth=depth,
            settings=settings,
            n=n,
            rate_share=1 / n if has_teacher(run) and not settings.average else 1,
        )


class PredictJob(NetworkJob):
    paths = ("{run}round{n}/predictions/{shard}.h5",)
    version = 3

    model: Weights
    target: Selection
    zooms: list[float]
    teacher: Made | None = None  # its predictions, to mix with the model's

    @classmethod
    def stage(cls) -> str:
        return "predict"

    @classmethod
    def of(cls, run: Run, n: int, shard: str | None = None) -> Self:
        part, taught = run.target(n, shard), has_teacher(run)
        return cls(
            model=_start_of(run, n),
            target=select(run, part, "image"),
            zooms=[1] if taught else run.config.pseudo_labels.zooms,
            teacher=run.shards(TeacherPredictJob, part, n=n) if taught else None,
        )


class TeacherPredictJob(PredictJob):
    paths = ("{run}teacher/predictions/{shard}.h5",)

    @classmethod
    def of(cls, run: Run, n: int | None = None, shard: str | None = None) -> Self:
        return cls(
            model=weights(run, run.shared(TeacherJob)),
            target=select(run, run.target(n, shard), "image"),
            zooms=run.config.pseudo_labels.zooms,
        )


class HistogramJob(Job):
    paths = ("{run}round{n}/histograms/{shard}.h5",)
    version = 3

    target: Selection
    predictions: Made
    bonnet: Hidden
    classes: NamedClasses

    @classmethod
    def of(cls, run: Run, n: int, shard: str | None = None) -> Self:
        part = run.target(n, shard)
        return cls(
            target=select(run, part),
            predictions=run.shards(PredictJob, part, n=n),
            bonnet=hidden(run),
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
    bonnet: Hidden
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
            bonnet=hidden(run),
            steps=list(steps),
            floor=run.config.pseudo_labels.floor,
            superpixels=run.shards(SuperpixelsJob, part, near, n=n) if "spatial" in steps else None,
            flow=flow,
        )
