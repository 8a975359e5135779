"""The jobs that compare rounds, and the runs of a sweep."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, Self

from tdodif.data.classes import Classes
from tdodif.data.manifest import Part
from tdodif.jobs.footage import FramesJob, SuperpixelsJob, select, trusted_flow
from tdodif.jobs.inputs import Selection, Table, TrustedFlow
from tdodif.jobs.job import Job, Made
from tdodif.jobs.rounds import DiffuseJob, model_job
from tdodif.jobs.run import Run
from tdodif.jobs.scores import EvaluateJob, LabelQualityJob, ProbeJob, models_up_to, probed_up_to


def _tables(main: Run, table: Callable[[Run, int], Made], first: int, last: int) -> list[Table]:
    """Each variant's table for each round. Without a sweep, the main run's."""
    return [
        Table(variant=run.title or "base", round=n, file=table(run, n))
        for run in main.runs[1:] or [main]
        for stop in [run.config.sweep.last_round]
        for n in range(first, 1 + (last if stop is None else min(last, stop)))
    ]


class SweepJob(Job):
    paths = "round{n}/sweep.csv", "round{n}/sweep.png"

    tables: list[Table]

    @classmethod
    def of(cls, run: Run, n: int) -> Self:
        return cls(
            tables=_tables(run, lambda each, i: each.made(EvaluateJob, model=f"round{i}"), 0, n)
        )


class LabelSweepJob(Job):
    paths = "round{n}/label_sweep.csv", "round{n}/label_sweep.png"

    tables: list[Table]

    @classmethod
    def of(cls, run: Run, n: int) -> Self:
        return cls(tables=_tables(run, lambda each, i: each.made(LabelQualityJob, n=i), 1, n))


class ReportJob(Job):
    """The lists have one entry for each round. A store is None if the run has no use for it."""

    paths = "{run}round{n}/report.html", "{run}round{n}/signals.csv", "{run}round{n}/figures"

    classes: Classes
    target: Selection
    has_source: bool
    timeline: Made
    with_labels: dict[str, Selection]  # by data set
    confusions: dict[str, Made]  # by model
    probes: dict[str, Made]
    losses: list[Made]
    quality: list[Table]
    diffusion: list[str]
    labels: Made | None
    superpixels: Made | None
    flow: TrustedFlow | None
    logs: Path
    config: dict[str, Any]

    @classmethod
    def of(cls, run: Run, n: int) -> Self:
        config, every, part = run.config, range(n + 1), run.target(1)
        steps = config.pseudo_labels.diffusion
        labelled = every[1:] if config.train.target_weight and config.train.steps != 0 else ()
        spatial = labelled and "spatial" in steps
        return cls(
            classes=run.classes,
            target=select(run, part, "label"),
            has_source=run.has_source,
            timeline=Made.by(run.shared(FramesJob), output=1),
            with_labels={
                key: select(run, Part(key), "image", "label")
                for key, listing in run.data.listings.items()
                if any(frame.label for frame in listing.frames)
            },
            confusions={
                m: Made.by(run.shared(EvaluateJob, model=m), 1) for m in models_up_to(run, n)
            },
            probes={m: run.made(ProbeJob, model=m) for m in probed_up_to(run, n)},
            losses=[Made.by(model_job(run, i), output=1) for i in every],
            quality=[
                Table(variant=run.title, round=i, file=run.made(LabelQualityJob, n=i))
                for i in labelled
            ],
            diffusion=list(steps),
            labels=run.shards(DiffuseJob, part, n=n) if labelled else None,
            superpixels=run.shards(SuperpixelsJob, part, n=1) if spatial else None,
            flow=trusted_flow(run, 1) if config.uses_flow else None,
            logs=Path(run.folder, "logs"),
            config={key: value for key, value in run.settings.items() if key != "sweep"},
        )
