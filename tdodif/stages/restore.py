"""Put a model that was made before back in its place, with its losses and its record."""

from tdodif.files import link, write_table
from tdodif.jobs import RestoreJob
from tdodif.parallel import Workers
from tdodif.records import record_file


def restore(job: RestoreJob, workers: Workers) -> None:
    link(job.kept, job.output)
    for losses in job.outputs[1:]:
        if (kept := job.kept.with_name(losses.name)).exists():
            link(kept, losses)
        else:  # no reason to train again
            write_table(losses, ["step"], [])
    link(record_file(job.kept), record_file(job.output))
