"""Flow and its raw confidence for one shard's pairs, once for all rounds."""

from itertools import pairwise
from pathlib import Path

import numpy as np

from tdodif.data.images import fit_within, image_size, read_image, resize_image
from tdodif.data.manifest import Frame
from tdodif.flow import FlowEstimator
from tdodif.flow.dis import dis_flow
from tdodif.parallel import Workers
from tdodif.stages.selection import Selection
from tdodif.store import FLOW


def flow(
    out: Path,
    *,
    workers: Workers,
    target: Selection,
    method: str,
    max_side: int,
    weights: str | None = None,
    fingerprint: str = "",
) -> None:
    def load(frame: Frame) -> np.ndarray:
        image = read_image(frame.image)
        return resize_image(image, fit_within((image.shape[0], image.shape[1]), max_side))

    frames = target.with_near()
    paired = {
        far.name: far
        for far, near in pairwise(frames)
        if far.near and image_size(far.image) == image_size(near.image)
    }
    images = pairwise(workers.map(load, frames))
    pairs = (pair for frame, pair in zip(frames, images, strict=False) if frame.name in paired)
    if method == "dis":
        flows = workers.map(lambda pair: dis_flow(*pair), pairs)
    else:
        flows = network_estimator(method, weights, workers.count)(pairs)
    FLOW.write(out, list(paired.values()), flows, workers)


def network_estimator(method: str, weights: str | None, threads: int = 1) -> FlowEstimator:
    import torch

    from tdodif.flow.pdcnet import load_pdcnet
    from tdodif.flow.raft import load_raft
    from tdodif.models.device import default_device

    torch.set_num_threads(threads)
    if method == "pdcnet":
        return load_pdcnet(Path(str(weights)), default_device())
    return load_raft(Path(weights) if weights else None, default_device())
