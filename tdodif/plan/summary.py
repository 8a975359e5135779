"""The lines that a run starts and ends with."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from tdodif.evaluation.metrics import mean_iou
from tdodif.evaluation.verdict import judge
from tdodif.jobs import EvaluateJob, ProbeJob
from tdodif.jobs.scores import models_up_to, probed_up_to
from tdodif.plan import Plan
from tdodif.records import Record
from tdodif.store import Arrays, read_counts


def choices(plan: Plan) -> Iterator[str]:
    """A line for each data set of the main run that does not keep all of its frames."""
    for key, listing in plan.runs[0].data.listings.items():
        uses = Counter(use for _, use in listing.uses)
        if len(uses) > 1:
            parts = ", ".join(f"{count:,} {use}" for use, count in uses.most_common())
            yield f"The {key} has {uses.total():,} frames: {parts}."


def summary(plan: Plan, made: Sequence[Path]) -> Iterator[str]:
    """The devices and warnings of what was `made`, and the scores that hold for this config."""
    plan.look_again()
    records = list(filter(None, map(Record.beside, made)))
    if devices := sorted({record.device for record in records} - {""}):
        yield f"Networks ran on {' and '.join(devices)}."
    for warning in dict.fromkeys(text for record in records for text in record.warnings):
        yield f"Warning: {warning}"
    if any(
        path.name in ("eval.csv", "report.html") and "variants" not in path.parts for path in made
    ):
        yield from _outcome(plan)


def _outcome(plan: Plan) -> Iterator[str]:
    run = plan.runs[0]

    def read(kind: type[EvaluateJob | ProbeJob], models: list[str]) -> dict[str, Arrays]:
        jobs = {model: run.shared(kind, model=model) for model in models}
        done = {model: job.outputs[-1] for model, job in jobs.items() if plan.is_done(job)}
        return {model: read_counts(file, file.stem) for model, file in done.items()}

    numbers = (file.parent.name.removeprefix("round") for file in Path().glob("round*/eval.csv"))
    rounds = map(int, filter(str.isdecimal, numbers))
    last = max(
        (n for n in rounds if run.config.can_train and read(EvaluateJob, [f"round{n}"])), default=0
    )
    confusions = read(EvaluateJob, models_up_to(run, last))
    probes = read(ProbeJob, probed := probed_up_to(run, last))
    probes = probes if len(probes) == len(probed) else {}
    verdict = judge(last, probes, confusions, run.classes.names, run.has_source) if last else None

    columns = {
        name: {model: float(mean_iou(each[name].sum(0))) for model, each in confusions.items()}
        for name in next(iter(confusions.values()), ())
    }
    if verdict and verdict.agreements:
        columns["against the teacher"] = verdict.agreements
    yield from _table(models_up_to(run, last), columns)
    if verdict:
        yield ""
        yield from verdict.findings
        yield from (f"WARNING: {harm}" for harm in verdict.harms)
        yield verdict.advice


def _table(models: Sequence[str], columns: Mapping[str, Mapping[str, float]]) -> Iterator[str]:
    rows = [["Mean IoU", *columns]]
    for model in models:
        cells = [f"{column[model]:.1f}" if model in column else "" for column in columns.values()]
        rows += [[model, *cells]] * any(cells)
    if rows[1:]:
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        yield ""
        for title, *cells in rows:
            figures = map(str.rjust, cells, widths[1:], strict=True)
            yield "  ".join([title.ljust(widths[0]), *figures]).rstrip()
