"""The jobs that compare rounds, and the runs of a sweep."""

from tdodif.plan import once, rounds
from tdodif.plan.run import Arguments, Job, Need, Run, writes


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


@writes("round{n}/probe.h5")
def probe(run: Run, n: int) -> Arguments:
    # Round 1's frames, which every later round has too.
    target = once.select(run, run.target(1), "image", "near")
    return {"model": rounds.model(run, n), "target": target, "bonnet": rounds.bonnet(run)}


def _beside(need: Need, name: str) -> Need:
    """Another output of the same job."""
    path = f"{need.value.rpartition('/')[0]}/{name}"
    return Need(path, [path])


@writes("round{n}/report.html")
def report(run: Run, n: int) -> Arguments:
    config, every, part = run.config, range(n + 1), run.target(1)
    steps = config.pseudo_labels.diffusion
    labelled = every[1:] if config.train.target_weight and config.train.steps != 0 else ()
    spatial = labelled and "spatial" in steps
    temporal = once.uses_flow(run) and config.target.sequential
    evidence = {
        "classes": config.class_set,
        "target": once.select(run, part, "label", "encoding"),
        "confusion_files": [
            _beside(run.need(rounds.evaluate, n=i), "confusions.h5") for i in every
        ],
        "probe_files": [run.need(probe, n=i) for i in every],
        "loss_files": [_beside(rounds.model(run, i)["path"], "losses.csv") for i in every],
        "quality_tables": [
            {"variant": run.title, "round": i, "table": run.need(rounds.label_quality, n=i)}
            for i in labelled
        ],
        "diffusion": steps,
        "labels": run.need_shards(rounds.diffuse, part, n=n) if labelled else None,
        "superpixels": run.need_shards(once.superpixels, part) if spatial else None,
        "flow": run.need_shards(once.flow, part) if temporal else None,
        "flow_threshold": config.flow.threshold,
        "logs": f"{run.folder}logs",
    }
    return {"evidence": evidence, "config": config.model_dump(mode="json", exclude={"sweep"})}
