"""Mean IoU by variant and round, with its mean and standard deviation over seeds."""

from tdodif.evaluation.charts import save, sweep_chart
from tdodif.jobs import SweepJob
from tdodif.parallel import Workers
from tdodif.report.tables import gather, write_frame


def sweep(job: SweepJob, workers: Workers) -> None:
    table, plot = job.outputs
    scores = gather(job.tables, ["dataset", "class"], ["iou"])
    means = scores[scores["class"] == "mean"].groupby(["variant", "dataset", "round"], sort=False)
    summary = means["iou"].agg(miou="mean", miou_std="std", seeds="size").reset_index()
    write_frame(table, summary)
    save(sweep_chart(summary, panels="dataset", values=["miou"]), plot)
