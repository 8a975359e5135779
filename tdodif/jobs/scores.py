"""The jobs that score a round's model or labels, or hand them out."""

from typing import Self

from tdodif.contents import Incidental
from tdodif.data.classes import Classes
from tdodif.data.manifest import Part
from tdodif.jobs.footage import hidden, select
from tdodif.jobs.inputs import Hidden, NamedClasses, Selection, Weights
from tdodif.jobs.job import Job, Made, NetworkJob
from tdodif.jobs.models import ModelJob
from tdodif.jobs.rounds import DiffuseJob, model_job
from tdodif.jobs.run import Run
from tdodif.jobs.start import (
    RehearseJob,
    RenormaliseJob,
    StudentJob,
    TeacherJob,
    has_teacher,
    start,
    weights,
)

# The models that are scored besides each round's, by the folder of their scores.
_OTHER_MODELS: dict[str, type[ModelJob]] = {
    "teacher": TeacherJob,
    "round0/renormalised": RenormaliseJob,
    "round0/rehearsed": RehearseJob,
    "round0/student": StudentJob,
}
MODEL_FOLDERS = "|".join([r"round(0|[1-9]\d*)", *_OTHER_MODELS])


def _model_in(run: Run, folder: str) -> Weights:
    if folder in _OTHER_MODELS:
        return weights(run, run.shared(_OTHER_MODELS[folder]))
    return weights(run, model_job(run, int(folder.removeprefix("round"))))


def models_up_to(run: Run, n: int) -> list[str]:
    """The folders of all the models that a run of `n` rounds makes, in the order of making."""
    if n == 0:
        return ["round0"]
    before = [folder for folder, kind in _OTHER_MODELS.items() if type(start(run)) is kind]
    rounds = [f"round{i}" for i in range(1, n + 1)]
    return ["round0", *before, *["teacher"] * has_teacher(run), *rounds]


def probed_up_to(run: Run, n: int) -> list[str]:
    return [folder for folder in models_up_to(run, n) if "/" not in folder]


class EvaluateJob(NetworkJob):
    paths = "{run}{model}/eval.csv", "{run}{model}/confusions.h5"
    version = 3

    model: Weights
    test: Selection
    classes: NamedClasses
    allow_test_in_target: bool  # a score stands only once the check has passed under this setting
    for_the_verdict: Incidental[list[Made]]  # which the run ends with

    @classmethod
    def of(cls, run: Run, model: str) -> Self:
        n = model.removeprefix("round")
        earlier = []
        if n.isdecimal() and int(n):
            if run.config.test:
                earlier += [run.made(cls, model=m) for m in models_up_to(run, int(n))[:-1]]
            if has_teacher(run) or not run.config.test:
                earlier += [run.made(ProbeJob, model=m) for m in probed_up_to(run, int(n))]
        return cls(
            model=_model_in(run, model),
            test=select(run, Part("test"), "image", "label"),
            classes=run.classes,
            allow_test_in_target=run.config.allow_test_in_target,
            for_the_verdict=earlier,
        )


class LabelQualityJob(Job):
    paths = ("{run}round{n}/label_quality.csv",)

    target: Selection
    labelled: Selection | None  # whose frames the models have learnt by heart
    labels: Made
    diffusion: list[str]
    classes: NamedClasses

    @classmethod
    def of(cls, run: Run, n: int) -> Self:
        return cls(
            target=select(run, run.target(n), "label", *["image"] * bool(run.config.labelled)),
            labelled=select(run, Part("labelled"), "image") if run.config.labelled else None,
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


class ProbeJob(NetworkJob):
    paths = ("{run}{model}/probe.h5",)
    version = 3

    model: Weights
    target: Selection
    bonnet: Hidden

    @classmethod
    def of(cls, run: Run, model: str) -> Self:
        return cls(
            model=_model_in(run, model),
            target=select(run, run.target(1), "image", "near"),  # every later round has these too
            bonnet=hidden(run),
        )
