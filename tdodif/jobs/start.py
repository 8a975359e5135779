"""The jobs before round 1: the user's model, its labels of clear footage, and the teacher."""

from functools import cache
from pathlib import Path
from typing import Any, Self

from tdodif.config.model import Model
from tdodif.config.settings import Augment, Pretrain, Teacher, Train
from tdodif.data.manifest import Part
from tdodif.errors import UserError
from tdodif.jobs.depth import FogJob
from tdodif.jobs.footage import hidden, select
from tdodif.jobs.inputs import (
    Hidden,
    NamedClasses,
    Selection,
    Source,
    Target,
    Weights,
    has_training_label,
)
from tdodif.jobs.job import Job, Made, NetworkJob
from tdodif.jobs.models import AdaptingJob, ModelJob, TrainingJob
from tdodif.jobs.run import Run
from tdodif.store import model_header

# The most confident share of each class, where the target must serve as clear footage.
_CLEAREST = 0.25


def weights(run: Run, job: Job) -> Weights:
    settings = run.config.model
    allowed = settings.name if settings.family == "callable" else None
    return Weights(file=Made.by(job), allow_import=allowed)


def _target(run: Run) -> Selection:
    return select(run, run.target(1), "image")


def _clear_footage(run: Run) -> Selection:
    return select(run, Part("source"), "image", "label") if run.has_source else _target(run)


def training(run: Run, for_round_0: bool = False) -> dict[str, Any]:
    """The fields of a `TrainingJob`."""
    config, source = run.config, None
    guessed = not for_round_0 and run.labels_clear_footage
    if run.has_source or guessed:
        foggy = config.sources if any(config.fog.densities) else {}
        source = Source(
            selection=_clear_footage(run),
            classes=run.classes,
            densities=config.fog.densities,
            foggy={key: run.shards(FogJob, Part(key), key=key) for key in foggy},
            clear_labels=run.made(LabelClearJob) if guessed else None,
        )
    labelled = None
    if config.labelled and not for_round_0:
        frames = select(run, Part("labelled"), "image", "label")
        labelled = Source(selection=frames, classes=run.classes)
    return {
        "config": run.settings,
        "source": source,
        "labelled": labelled,
        "augment": config.augment,
        "seed": config.seed,
        "processes": config.compute.train_processes,
        "threads": config.compute.train_threads,
    }


def completed(run: Run, settings: Train) -> Train:
    """With the defaults that depend on where the labels come from."""
    taught = has_teacher(run)
    usual = {
        # Only true labels can hold a model steady while its statistics move.
        "batch_norm": "joint" if run.source_has_labels else "frozen",
        # A model should fit a teacher's labels closely, but drifts if it does that with its own.
        "optimizer": "muon" if taught else "adam",
        "encoder_lr_factor": 0.5 if taught else 0.1,
        "average": not taught,
    }
    return settings.model_copy(
        update={key: value for key, value in usual.items() if getattr(settings, key) is None}
    )


class PretrainJob(TrainingJob):
    paths = "{run}round0/model.safetensors", "{run}round0/losses.csv"

    model: Weights | Model
    classes: NamedClasses
    settings: Pretrain | None = None  # None takes the model as it is
    looks: Selection | None = None  # frames that half of the crops are restyled after

    @property
    def runs_network(self) -> bool:
        return self.settings is not None

    @classmethod
    def stage(cls) -> str:
        return "pretrain"

    @classmethod
    def of(cls, run: Run) -> Self:
        model = run.config.model
        if model.is_trained:
            return cls(config=run.settings, model=model, classes=run.classes)
        fields = training(run, for_round_0=True)
        return cls(**fields, model=model, classes=run.classes, settings=run.config.pretrain)


class RenormaliseJob(ModelJob):
    paths = ("{run}round0/renormalised.safetensors",)
    version = 2

    model: Weights
    frames: Selection
    augment: Augment

    @classmethod
    def of(cls, run: Run) -> Self:
        early = run.labels_clear_footage  # a rehearsal then needs this model's labels
        return cls(
            config=run.settings,
            model=weights(run, run.shared(PretrainJob) if early else _rehearsed(run)),
            frames=_clear_footage(run) if early else _target(run),
            augment=run.config.augment,
        )


class LabelClearJob(NetworkJob):
    paths = ("{run}round0/clear_labels",)
    version = 3

    model: Weights
    frames: Selection
    bonnets: dict[str, Hidden]  # by data set
    zooms: list[float]
    portion: float

    @classmethod
    def of(cls, run: Run) -> Self:
        frames = _clear_footage(run)
        unlabelled = (f.dataset for f in run.data.frames(frames.part) if not has_training_label(f))
        return cls(
            model=weights(run, _labeller(run)),
            frames=frames,
            bonnets={key: hidden(run, key) for key in dict.fromkeys(unlabelled)},
            zooms=run.config.pseudo_labels.zooms,
            portion=1 if run.has_source else _CLEAREST,
        )


class RehearseJob(AdaptingJob):
    """Round 0's model, trained on a source with the target's look before it labels anything.

    Self-training keeps whatever the first labels get confidently wrong, so they are worth the wait.
    """

    paths = "{run}round0/rehearsed/model.safetensors", "{run}round0/rehearsed/losses.csv"

    @classmethod
    def of(cls, run: Run) -> Self:
        given = run.config.rehearse.model_dump() | {"steps": _rehearsal_steps(run)}
        settings = Train(**given, restyle=1, target_weight=0, average=True)
        return cls(
            **training(run),
            model=weights(run, _trainable(run)),
            target=Target(selection=_target(run)),
            settings=completed(run, settings),
        )


class TeacherJob(PretrainJob):
    paths = "{run}teacher/model.safetensors", "{run}teacher/losses.csv"

    @classmethod
    def of(cls, run: Run) -> Self:
        teacher = _teacher(run)
        if not has_teacher(run):
            return cls(config=run.settings, model=weights(run, start(run)), classes=run.classes)
        return cls._learning(run, teacher.name, freeze_encoder=True, long_side=teacher.long_side)

    @classmethod
    def _learning(cls, run: Run, name: str, **model: Any) -> Self:
        teacher = _teacher(run)
        return cls(
            **training(run) | {"augment": Augment(crop=teacher.crop)},
            model=Model(name=name, pretrained=teacher.pretrained, **model),
            classes=run.classes,
            settings=Pretrain(**teacher.model_dump(include=set(Pretrain.model_fields))),
            looks=_target(run),
        )


class StudentJob(TeacherJob):
    """One of our networks, which takes over from an ONNX file."""

    paths = "{run}round0/student/model.safetensors", "{run}round0/student/losses.csv"

    @classmethod
    def of(cls, run: Run) -> Self:
        return cls._learning(run, _teacher(run).student, long_side=run.config.model.long_side)


def _teacher(run: Run) -> Teacher:
    if run.config.teacher is None:
        raise UserError("This config has no teacher. Use `recipe: recommended`, and set one.")
    return run.config.teacher


@cache  # every shard's job asks, and the answer opens the checkpoint
def has_teacher(run: Run) -> bool:
    """Whether there is a second network. A model that is such an encoder teaches itself."""
    teacher, model = run.config.teacher, run.config.model
    if teacher is None:
        return False
    stored = model_header(Path(model.checkpoint)) if model.checkpoint else None
    name = stored["name"] if stored else model.name
    any_size = (
        "name" not in teacher.model_fields_set and name.startswith("timm/") and "dino" in name
    )
    return not (name == teacher.name or any_size) or model.freeze_encoder is False


def _rehearsal_steps(run: Run) -> int:
    config, steps = run.config, run.config.rehearse.steps
    usual = config.pretrain.steps // 8 if run.source_has_labels else 0
    possible = run.has_source or run.labels_clear_footage
    return (usual if steps is None else steps) if possible else 0


def _labeller(run: Run) -> ModelJob:
    """Round 0, with the statistics of the clear footage that it must label, if there is any."""
    wanted = run.labels_clear_footage and run.config.pseudo_labels.renormalise is not False
    return run.shared(
        RenormaliseJob if wanted and run.config.model.family != "onnx" else PretrainJob
    )


def _trainable(run: Run) -> ModelJob:
    takes_over = run.config.model.family == "onnx" and run.config.teacher
    return run.shared(StudentJob) if takes_over else _labeller(run)


def _rehearsed(run: Run) -> ModelJob:
    wanted = _rehearsal_steps(run) and run.config.can_train
    return run.shared(RehearseJob) if wanted else _trainable(run)


def start(run: Run) -> ModelJob:
    """The model that round 1 takes its labels from, and starts with."""
    late = run.config.pseudo_labels.renormalise and not run.labels_clear_footage
    return run.shared(RenormaliseJob) if late else _rehearsed(run)
