"""Mean IoU by variant and round, with its mean and standard deviation over seeds."""

from pathlib import Path

from tdodif.evaluation.charts import save, sweep_chart
from tdodif.parallel import Workers
from tdodif.stages.results import Result, gather, write_frame


def sweep(table: Path, plot: Path, *, workers: Workers, results: list[Result]) -> None:
    scores = gather(results, ["dataset", "class"], ["iou"])
    means = scores[scores["class"] == "mean"].groupby(["variant", "dataset", "round"], sort=False)
    summary = means["iou"].agg(miou="mean", miou_std="std", seeds="size").reset_index()
    write_frame(table, summary)
    save(sweep_chart(summary, panels="dataset", values=["miou"]), plot)
