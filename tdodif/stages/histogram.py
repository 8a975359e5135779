"""Count one shard's pixels by predicted class and confidence."""

from tdodif.jobs import HistogramJob
from tdodif.labels.stored import read_prediction
from tdodif.labels.thresholds import add_to_histogram, empty_histogram
from tdodif.parallel import Workers, progress
from tdodif.store import write_counts


def histogram(job: HistogramJob, workers: Workers) -> None:
    frames, counts = job.target.frames(), empty_histogram(len(job.classes))
    decoded = workers.map(
        lambda f: read_prediction(job.predictions.path, f, job.bonnet.hide), frames
    )
    for prediction in progress(decoded, len(frames), "histogram"):
        add_to_histogram(counts, prediction)
    write_counts(job.output, "histogram", {"pixels": counts})
