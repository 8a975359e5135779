"""How well agreement with the teacher follows true accuracy, in the runs of examples/results.yaml.

python -m benchmarks.verdict RUN_FOLDER DATA_ROOT
"""

import os
import sys
from pathlib import Path

import numpy as np
import yaml
from scipy.stats import spearmanr

from tdodif import ASSETS
from tdodif.evaluation.metrics import mean_iou
from tdodif.evaluation.verdict import Verdict, judge
from tdodif.jobs import EvaluateJob, ProbeJob
from tdodif.jobs.run import Run
from tdodif.jobs.start import has_teacher
from tdodif.plan import Plan
from tdodif.store import read_counts

ROUNDS = [f"round{n}" for n in range(5)]


def _verdict(run: Run, taught: Run) -> Verdict:
    """On `run`, by the teacher of `taught` and without any label."""
    jobs = {model: run.shared(ProbeJob, model=model) for model in ROUNDS}
    jobs["teacher"] = taught.shared(ProbeJob, model="teacher")
    probes = {model: read_counts(job.output, "probe") for model, job in jobs.items()}
    return judge(len(ROUNDS) - 1, probes, {}, run.classes.names, run.has_source)


def _scores(run: Run) -> list[float]:
    files = (run.shared(EvaluateJob, model=model).outputs[1] for model in ROUNDS)
    name = next(name for name in run.config.test if name != "clear")
    return [float(mean_iou(read_counts(file, "confusions")[name].sum(0))) for file in files]


def main(folder: Path, data_root: Path) -> None:
    settings = yaml.safe_load((ASSETS / "examples/results.yaml").read_text())
    os.chdir(folder)
    plan = Plan(settings | {"data_root": str(data_root)})
    runs = [run for run in plan.runs[1:] if plan.is_done(run.shared(EvaluateJob, model=ROUNDS[-1]))]
    unlabelled = [run for run in runs if run.has_source and not run.source_has_labels]
    taught = list(filter(has_teacher, unlabelled))
    agreed = np.diff([list(_verdict(run, run).agreements.values()) for run in taught])
    true = np.diff(list(map(_scores, taught)))
    for title, first in (("all rounds", 0), ("after round 1", 1)):
        pairs = agreed[:, first:].ravel(), true[:, first:].ravel()
        print(f"{title}: Spearman {spearmanr(*pairs)[0]:.2f} over {len(pairs[0])} changes")

    by_title = {run.title: run for run in runs}
    verdict = _verdict(by_title["real fog drifting"], by_title["real fog judge"])
    print(verdict.agreements, *verdict.findings, *verdict.harms, verdict.advice, sep="\n")


if __name__ == "__main__":
    main(*(Path(argument).resolve() for argument in sys.argv[1:]))
