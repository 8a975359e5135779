"""Label quality by variant, round and step, with its mean and standard deviation over seeds."""

from pathlib import Path

from tdodif.evaluation.charts import save, sweep_chart
from tdodif.parallel import Workers
from tdodif.stages.results import Result, gather, write_frame


def label_sweep(table: Path, plot: Path, *, workers: Workers, results: list[Result]) -> None:
    quality = gather(results, ["step"], ["coverage", "miou"])
    summary = quality.groupby(["variant", "round", "step"], sort=False).agg(
        coverage=("coverage", "mean"),
        coverage_std=("coverage", "std"),
        miou=("miou", "mean"),
        miou_std=("miou", "std"),
        seeds=("coverage", "size"),
    )
    write_frame(table, summary.reset_index())
    save(sweep_chart(summary.reset_index(), panels="step", values=["coverage", "miou"]), plot)
