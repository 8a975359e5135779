"""Rounds 0 to N on one self-contained page, with its figures and signals as files too."""

import base64
import logging
from collections import Counter

import jinja2
import numpy as np
import yaml

from tdodif.evaluation import signals
from tdodif.evaluation.charts import save
from tdodif.evaluation.metrics import mean_iou
from tdodif.evaluation.steadiness import neighbour_agreement
from tdodif.evaluation.verdict import judge
from tdodif.files import atomic, write_table
from tdodif.jobs import ReportJob
from tdodif.labels.temporal import NO_MATCH
from tdodif.parallel import Workers, progress
from tdodif.report.evidence import Evidence
from tdodif.report.figures import figures

SIGNALS = ("round", "coverage", "changed", "agreement", "teacher_agreement")
LITTLE_TRUST = 0.05
_FLOW_WARNING = (
    "The flow trusts almost nothing, so temporal diffusion does little. Raise the frame rate, "
    "lower flow.threshold, or set `sequential: false`."
)


def report(job: ReportJob, workers: Workers) -> None:
    evidence, (page, table, figure_folder) = Evidence(job), job.outputs
    classes, rounds = evidence.classes, range(evidence.last + 1)
    maps = [[evidence.predicted(n, frame.name) for frame in evidence.sampled] for n in rounds]
    shares = np.array([signals.class_shares(probe, len(classes)) for probe in evidence.probes])
    verdict = judge(
        evidence.last, evidence.all_probes, evidence.all_confusions, classes.names, job.has_source
    )
    coverage = evidence.quality.groupby("round")["coverage"].last()
    rows = [
        (
            n,
            coverage.get(n, np.nan),
            signals.changed_share(maps[n - 1], maps[n]) if n else np.nan,
            _agreement(evidence, n),
            verdict.agreements.get(f"round{n}", np.nan),
        )
        for n in rounds
    ]
    write_table(table, SIGNALS, rows)

    embedded = {}
    with atomic(figure_folder) as folder:
        for name, figure in progress(figures(evidence, shares), None, "figures"):
            save(figure, folder / f"{name}.png")
            embedded[name] = base64.b64encode((folder / f"{name}.png").read_bytes()).decode()

    trust = [np.mean(matches != NO_MATCH) for _, matches in evidence.matches]
    trusted = float(np.mean(trust or [0])) if evidence.flow else None
    if flow_warning := _FLOW_WARNING * (trusted is not None and trusted < LITTLE_TRUST):
        logging.getLogger(__name__).warning(flow_warning)
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("tdodif.report", ""), autoescape=True
    )
    html = environment.get_template("page.html").render(
        last=evidence.last,
        verdict=verdict,
        scores={
            model: {name: float(mean_iou(images.sum(0))) for name, images in each.items()}
            for model, each in evidence.all_confusions.items()
            if each
        },
        flow_warning=flow_warning,
        signals=rows,
        with_labels=list(job.with_labels),
        uses={key: Counter(r["use"] for r in own) for key, own in evidence.timelines.items()},
        trusted=trusted,
        sampled=len(evidence.sampled),
        legend=zip(classes.names, classes.colours, strict=True),
        figures=embedded,
        config=yaml.safe_dump(job.config, allow_unicode=True, default_flow_style=None),
    )
    with atomic(page) as partial:
        partial.write_text(html, encoding="utf-8")


def _agreement(evidence: Evidence, n: int) -> float:
    pairs = [
        (evidence.predicted(n, frame.name), evidence.predicted(n, frame.near), matches)
        for frame, matches in evidence.matches
    ]
    return neighbour_agreement(pairs, len(evidence.classes))
