"""Label quality by variant, round and step, with its mean and standard deviation over seeds."""

from tdodif.evaluation.charts import save, sweep_chart
from tdodif.jobs import LabelSweepJob
from tdodif.parallel import Workers
from tdodif.report.tables import gather, write_frame


def label_sweep(job: LabelSweepJob, workers: Workers) -> None:
    table, plot = job.outputs
    quality = gather(job.tables, ["step"], ["coverage", "miou"])
    summary = quality.groupby(["variant", "round", "step"], sort=False).agg(
        coverage=("coverage", "mean"),
        coverage_std=("coverage", "std"),
        miou=("miou", "mean"),
        miou_std=("miou", "std"),
        seeds=("coverage", "size"),
    )
    write_frame(table, summary.reset_index())
    save(sweep_chart(summary.reset_index(), panels="step", values=["coverage", "miou"]), plot)
