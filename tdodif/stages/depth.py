"""Depth in metres for one shard, at each frame's own size."""

from collections.abc import Callable
from pathlib import Path

import numpy as np

from tdodif.config.datasets import Depth
from tdodif.data.camera import camera_of
from tdodif.data.images import image_size, read_image, resize_map
from tdodif.data.manifest import Frame
from tdodif.jobs import DepthJob
from tdodif.jobs.job import path_of
from tdodif.parallel import Workers
from tdodif.store import DEPTH


def depth(job: DepthJob, workers: Workers) -> None:
    frames, settings = job.frames.frames(), job.settings
    measured = settings.method in ("files", "stereo")
    estimate = _by_geometry(settings) if measured else _by_network(settings, path_of(job.network))
    DEPTH.write(job.output, frames, workers.map(estimate, frames), workers)


def _by_geometry(settings: Depth) -> Callable[[Frame], np.ndarray]:
    from tdodif.depth.files import read_depth
    from tdodif.depth.stereo import fill_holes, stereo_depth

    def estimate(frame: Frame) -> np.ndarray:
        size = image_size(frame.image)
        camera = camera_of(frame.camera, size, settings.field_of_view, settings.baseline)
        if frame.right:
            return stereo_depth(read_image(frame.image), read_image(frame.right), camera)
        assert settings.encoding
        metres = resize_map(read_depth(Path(frame.depth), settings.encoding, camera), size)
        raw_matches = settings.encoding == "cityscapes_disparity"
        return fill_holes(metres, read_image(frame.image)) if raw_matches else metres

    return estimate


def _by_network(settings: Depth, weights: Path | None) -> Callable[[Frame], np.ndarray]:
    from tdodif.models.device import default_device

    if weights is None:
        from tdodif.depth.pretrained import PretrainedDepth

        model = PretrainedDepth(settings.model, default_device())
        return lambda frame: model(read_image(frame.image))

    from tdodif.depth.monocular import predict
    from tdodif.depth.monocular.model_file import load_depth_network

    network = load_depth_network(weights, settings.encoder).to(default_device())
    return lambda frame: predict(network, read_image(frame.image), settings.size)
