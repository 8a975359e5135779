"""Find everything that is cheap to find wrong, and if nothing is, write the frame manifest."""

import logging
from pathlib import Path

from tdodif.contents import Contents
from tdodif.data.images import read_image
from tdodif.data.manifest import write_manifest
from tdodif.errors import UserError
from tdodif.footage.catalogue import catalogue, earlier_packs, remember_packs
from tdodif.footage.surveys import Surveys
from tdodif.footage.timeline import write_timeline
from tdodif.jobs import FramesJob
from tdodif.parallel import Workers
from tdodif.preflight import data_problems, weight_problems


def frames(job: FramesJob, workers: Workers) -> None:
    surveys, packs = Surveys(Path(), Contents(Path()), workers), earlier_packs(job.place["run"])
    datasets = {request.key: request.dataset for request in job.requests}
    listings = {request.key: catalogue(request, surveys, packs) for request in job.requests}
    problems = [problem for listing in listings.values() for problem in listing.problems] or [
        *data_problems(listings, datasets, job.classes, job.allow_test_in_target, surveys),
        *weight_problems(job.model, job.flow, job.classes),
    ]
    if problems:
        raise UserError(*problems)
    for mask in filter(None, (dataset.bonnet_mask for dataset in datasets.values())):
        read_image(mask)
    for warning in (warning for listing in listings.values() for warning in listing.warnings):
        logging.getLogger(__name__).warning(warning)
    listed = [frame for listing in listings.values() for frame in listing.frames]
    remember_packs(job.place["run"], listed, job.requests[0].shard_size)
    write_timeline(job.outputs[1], listings.values())
    write_manifest(job.output, listed)
