"""Flow and its raw confidence for one shard's pairs, once for all rounds."""

from itertools import pairwise

import numpy as np

from tdodif.data.images import fit_within, image_size, read_image, resize_image
from tdodif.data.manifest import Frame
from tdodif.flow.dis import dis_flow
from tdodif.jobs import FlowJob
from tdodif.parallel import Workers
from tdodif.store import FLOW


def flow(job: FlowJob, workers: Workers) -> None:
    def load(frame: Frame) -> np.ndarray:
        image = read_image(frame.image)
        return resize_image(image, fit_within((image.shape[0], image.shape[1]), job.max_side))

    frames = job.target.with_near()
    paired = {
        far.name: far
        for far, near in pairwise(frames)
        if far.near and image_size(far.image) == image_size(near.image)
    }
    wanted = paired.keys() | {frame.near for frame in paired.values()}
    frames = [frame for frame in frames if frame.name in wanted]
    images = pairwise(workers.map(load, frames))
    pairs = (pair for frame, pair in zip(frames, images, strict=False) if frame.name in paired)
    if job.network:
        import torch

        from tdodif.flow.networks import network_estimator

        torch.set_num_threads(workers.count)
        flows = network_estimator(job.network.method, job.network.weights)(pairs)
    else:
        flows = workers.map(lambda pair: dis_flow(*pair), pairs)
    FLOW.write(job.output, list(paired.values()), flows, workers)
