"""Find everything that is cheap to find wrong, and if nothing is, write the frame manifest."""

from tdodif.data.images import read_image
from tdodif.data.manifest import write_manifest
from tdodif.errors import UserError
from tdodif.jobs import FramesJob
from tdodif.layouts import list_frames
from tdodif.parallel import Workers
from tdodif.preflight import data_problems, weight_problems


def frames(job: FramesJob, workers: Workers) -> None:
    listings = [
        list_frames(data, key, job.shard_size, key in job.with_depth)
        for key, data in job.datasets.items()
    ]
    listed = [frame for listing in listings for frame in listing.frames]
    problems = [problem for listing in listings for problem in listing.problems] or [
        *data_problems(listed, job.classes, job.allow_test_in_target, workers),
        *weight_problems(job.model, job.flow, job.classes),
    ]
    if problems:
        raise UserError(*problems)
    for mask in filter(None, (dataset.bonnet_mask for dataset in job.datasets.values())):
        read_image(mask)
    write_manifest(job.output, listed)
