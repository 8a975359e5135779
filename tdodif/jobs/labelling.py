"""The job that proposes frames for a person to label."""

from typing import Self

from tdodif.config.settings import ToLabel
from tdodif.data.classes import Classes
from tdodif.data.manifest import Part
from tdodif.jobs.footage import hidden, select
from tdodif.jobs.inputs import Hidden, Selection, Weights
from tdodif.jobs.job import NetworkJob
from tdodif.jobs.rounds import model_job
from tdodif.jobs.run import Run
from tdodif.jobs.start import TeacherJob, has_teacher, weights


class ToLabelJob(NetworkJob):
    paths = ("{run}round{n}/to_label",)

    settings: ToLabel
    target: Selection
    done: list[Selection]  # frames that have labels already
    skipped: list[str]  # the target's `choose.skip`, which the new test frames join
    model: Weights
    teacher: Weights | None
    bonnet: Hidden
    classes: Classes

    @classmethod
    def of(cls, run: Run, n: int) -> Self:
        choose = run.config.target.choose
        return cls(
            settings=run.config.to_label,
            target=select(run, run.target(None), "image"),
            done=[select(run, Part(role), "image") for role in ("labelled", "test")],
            skipped=choose.skip if choose else [],
            model=weights(run, model_job(run, n)),
            teacher=weights(run, run.shared(TeacherJob)) if has_teacher(run) else None,
            bonnet=hidden(run),
            classes=run.classes,
        )
