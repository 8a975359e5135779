"""Learn monocular depth from one data set's sequences."""

from pathlib import Path

import safetensors.torch
import torch

from tdodif.config.datasets import Depth
from tdodif.data.images import image_size
from tdodif.depth.monocular import DepthNetwork, Triplets, ViewSynthesis
from tdodif.files import atomic
from tdodif.models.checkpoints import load_weights, read_weights
from tdodif.models.device import default_device
from tdodif.parallel import Workers
from tdodif.stages.fitting import fingerprint_of
from tdodif.stages.fog import camera_of
from tdodif.stages.selection import Selection
from tdodif.store import FORMAT_VERSION, check_version
from tdodif.training.loop import Progress, fit
from tdodif.training.optimiser import parameter_groups

BATCH_SIZE = 4


def depth_model(
    out: Path, *, workers: Workers, frames: Selection, settings: Depth, threads: int = 1
) -> None:
    listed = {frame.name: frame for frame in frames.frames()}
    paths = [
        (Path(first.image), Path(middle.image), Path(listed[middle.near].image))
        for first in listed.values()
        if (middle := listed.get(first.near)) and middle.near
    ]
    example = next(iter(listed.values()))
    size = image_size(example.image)
    degrees = camera_of(example, size, settings.field_of_view).field_of_view(size[1])
    crop = settings.size[0], settings.size[1] * 5 // 6

    torch.set_num_threads(threads)
    torch.manual_seed(0)
    network = DepthNetwork(settings.encoder, settings.pretrained)
    objective = ViewSynthesis(network).to(default_device())
    encoder = network.encoder.parameters() if settings.pretrained else ()
    groups = parameter_groups(objective, encoder, settings.lr / 10)
    saved = Progress(out.with_suffix(".training"), fingerprint_of((frames, settings, threads)))
    fit(
        objective,
        Triplets(paths, degrees, settings.size, crop, BATCH_SIZE, seed=0),
        torch.optim.Adam(groups, settings.lr),
        steps=settings.steps,
        rate_factor=lambda elapsed: 1 - elapsed,
        loader_workers=max(0, workers.count - threads),
        saved=saved,
    )
    with atomic(out) as partial:
        header = {"version": str(FORMAT_VERSION)}
        partial.write_bytes(safetensors.torch.save(network.cpu().state_dict(), header))
    saved.state_file.unlink(missing_ok=True)


def load_depth_network(path: Path, encoder: str) -> DepthNetwork:
    weights = read_weights(path)
    with safetensors.safe_open(path, "pt") as file:
        check_version(path, int(file.metadata()["version"]))
    network = DepthNetwork(encoder, pretrained=False)
    load_weights(network, weights, path)
    return network
