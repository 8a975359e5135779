"""The jobs that score a round's model or labels, or hand them out."""

from typing import Self

from tdodif.contents import Incidental
from tdodif.data.bonnet import Bonnet
from tdodif.data.classes import Classes
from tdodif.data.manifest import Part
from tdodif.jobs.footage import select
from tdodif.jobs.inputs import NamedClasses, Selection, Weights
from tdodif.jobs.job import Job, Made
from tdodif.jobs.rounds import DiffuseJob, model_job, weights
from tdodif.jobs.run import Run


class EvaluateJob(Job):
    paths = "{run}round{n}/eval.csv", "{run}round{n}/confusions.h5"

    model: Weights
    test: Selection
    classes: NamedClasses
    allow_test_in_target: bool  # a score stands only once the check has passed under this setting
    earlier: Incidental[Made | None]  # so that a run can end with every round's score

    @classmethod
    def of(cls, run: Run, n: int) -> Self:
        return cls(
            model=weights(run, model_job(run, n)),
            test=select(run, Part("test"), "image", "label"),
            classes=run.classes,
            allow_test_in_target=run.config.allow_test_in_target,
            earlier=run.made(cls, n=n - 1) if n and run.config.test else None,
        )


class LabelQualityJob(Job):
    paths = ("{run}round{n}/label_quality.csv",)

    target: Selection
    labels: Made
    diffusion: list[str]
    classes: NamedClasses

    @classmethod
    def of(cls, run: Run, n: int) -> Self:
        return cls(
            target=select(run, run.target(n), "label"),
            labels=run.shards(DiffuseJob, run.target(n), n=n),
            diffusion=list(run.config.pseudo_labels.diffusion),
            classes=run.classes,
        )


class ExportLabelsJob(Job):
    paths = ("{run}round{n}/labels",)

    target: Selection
    labels: Made
    classes: Classes

    @classmethod
    def of(cls, run: Run, n: int) -> Self:
        labels = run.shards(DiffuseJob, run.target(n), n=n)
        return cls(target=select(run, run.target(n)), labels=labels, classes=run.classes)


class ProbeJob(Job):
    paths = ("{run}round{n}/probe.h5",)

    model: Weights
    target: Selection
    bonnet: Bonnet

    @classmethod
    def of(cls, run: Run, n: int) -> Self:
        return cls(
            model=weights(run, model_job(run, n)),
            target=select(run, run.target(1), "image", "near"),  # every later round has these too
            bonnet=run.config.target.bonnet,
        )
