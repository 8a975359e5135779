"""Learn monocular depth from one data set's sequences."""

from pathlib import Path

import torch

from tdodif.data.camera import camera_of
from tdodif.data.images import image_size
from tdodif.depth.monocular import DepthNetwork, Triplets, ViewSynthesis
from tdodif.depth.monocular.model_file import save_depth_network
from tdodif.jobs import DepthModelJob
from tdodif.models.device import default_device
from tdodif.parallel import Workers
from tdodif.training.loop import Progress, fit
from tdodif.training.optimiser import parameter_groups

BATCH_SIZE = 4


def depth_model(job: DepthModelJob, workers: Workers) -> None:
    settings = job.settings
    listed = {frame.name: frame for frame in job.frames.frames()}
    paths = [
        (Path(first.image), Path(middle.image), Path(listed[middle.near].image))
        for first in listed.values()
        if (middle := listed.get(first.near)) and middle.near
    ]
    example = next(iter(listed.values()))
    size = image_size(example.image)
    degrees = camera_of(example.camera, size, settings.field_of_view).field_of_view(size[1])
    crop = settings.size[0], settings.size[1] * 5 // 6

    torch.set_num_threads(job.threads)
    torch.manual_seed(0)
    network = DepthNetwork(settings.encoder, settings.pretrained)
    objective = ViewSynthesis(network).to(default_device())
    encoder = network.encoder.parameters() if settings.pretrained else ()
    groups = parameter_groups(objective, encoder, settings.lr / 10)
    saved = Progress(job.output.with_suffix(".training"), job.identity)
    fit(
        objective,
        Triplets(paths, degrees, settings.size, crop, BATCH_SIZE, seed=0),
        torch.optim.Adam(groups, settings.lr),
        steps=settings.steps,
        rate_factor=lambda elapsed: 1 - elapsed,
        loader_workers=max(0, workers.count - job.threads),
        saved=saved,
    )
    save_depth_network(job.output, network)
    saved.state_file.unlink(missing_ok=True)
