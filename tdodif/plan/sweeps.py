"""The jobs that compare the runs of a sweep."""

from tdodif.plan import rounds
from tdodif.plan.run import Arguments, Job, Run, writes


def _tables(main: Run, job: Job, first: int, last: int) -> list[Arguments]:
    """Each variant's table for each round. Without a sweep, the main run's."""
    tables = []
    for run in main.runs[1:] or [main]:
        stop = run.config.sweep.last_round
        for n in range(first, 1 + (last if stop is None else min(last, stop))):
            table = run.need(job, n=n)
            tables.append({"variant": run.title or "base", "round": n, "table": table})
    return tables


@writes("round{n}/sweep.csv")
def sweep(run: Run, n: int) -> Arguments:
    return {"results": _tables(run, rounds.evaluate, 0, n)}


@writes("round{n}/label_sweep.csv")
def label_sweep(run: Run, n: int) -> Arguments:
    return {"results": _tables(run, rounds.label_quality, 1, n)}
