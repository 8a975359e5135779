"""Merge the shards' histograms into one threshold per class."""

from tdodif.jobs import ThresholdsJob
from tdodif.labels.prediction import level_of_probability
from tdodif.labels.stored import write_thresholds
from tdodif.labels.thresholds import class_thresholds, empty_histogram
from tdodif.parallel import Workers, progress
from tdodif.store import read_counts


def thresholds(job: ThresholdsJob, workers: Workers) -> None:
    shards = {frame.shard for frame in job.target.frames()}
    counts = empty_histogram(len(job.classes))
    for shard in progress(shards, len(shards), "thresholds"):
        counts += read_counts(job.histograms.path / f"{shard}.h5", "histogram")["pixels"]
    levels = class_thresholds(counts, job.portion).clip(min=level_of_probability(job.floor))
    write_thresholds(job.output, job.classes.names, counts, levels)
