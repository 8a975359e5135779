"""The lines that a run ends with."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from tdodif.files import read_table
from tdodif.jobs import EvaluateJob
from tdodif.plan import Plan
from tdodif.records import Record


def summary(plan: Plan, made: Sequence[Path]) -> Iterator[str]:
    """The scores that hold for this config, and the devices and warnings of what was `made`."""
    plan.look_again()
    yield from _scores(plan)
    records = list(filter(None, map(Record.beside, made)))
    if devices := sorted({record.device for record in records} - {""}):
        yield f"Networks ran on {' and '.join(devices)}."
    for warning in dict.fromkeys(text for record in records for text in record.warnings):
        yield f"Warning: {warning}"


def _scores(plan: Plan) -> Iterator[str]:
    numbers = (folder.name.removeprefix("round") for folder in Path().glob("round*"))
    rounds = sorted(map(int, filter(str.isdecimal, numbers)))
    jobs = {n: plan.runs[0].shared(EvaluateJob, n=n) for n in rounds}
    means = {
        n: {row["dataset"]: row["iou"] for row in read_table(job.output) if row["class"] == "mean"}
        for n, job in jobs.items()
        if plan.is_done(job)
    }
    names = list(next(iter(means.values()), ()))
    if names:
        yield "\nMean IoU" + "".join(f"  {name:>6}" for name in names)
        for n, scores in means.items():
            cells = (f"  {float(scores[name]):>{max(6, len(name))}.1f}" for name in names)
            yield f"round {n:<2}" + "".join(cells)
