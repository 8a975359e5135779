"""What a round's model makes of the report's sample of target frames."""

import numpy as np
import torch

from tdodif.data.classes import IGNORE
from tdodif.data.images import fit_within, read_image, resize_image, resize_map
from tdodif.data.manifest import Frame
from tdodif.evaluation.sample import MAX_SIDE, at_points, sample_of
from tdodif.jobs import ProbeJob
from tdodif.labels.prediction import likeliest_classes
from tdodif.models.device import mixed_precision
from tdodif.models.inference import TILE, predict_logits
from tdodif.models.segmenter import Segmenter
from tdodif.parallel import Workers, progress
from tdodif.store import write_counts


def probe(job: ProbeJob, workers: Workers) -> None:
    segmenter, frames = job.model.load(), job.target.frames()
    sampled, shown = sample_of(frames)
    names = {name for frame in sampled for name in (frame.name, frame.near)}
    wanted = [frame for frame in frames if frame.name in names]
    images = workers.map(lambda frame: read_image(frame.image), wanted)
    predicted = progress(predict_logits(segmenter, images, workers), len(wanted), "probe")
    arrays = {}
    for frame, logits in zip(wanted, predicted, strict=True):
        classes = likeliest_classes(*logits)
        job.bonnet.hide(frame, classes, IGNORE)
        arrays[f"classes/{frame.name}"] = resize_map(classes, fit_within(logits.size, MAX_SIDE))
    for frame in shown:
        arrays |= _inner_maps(segmenter, frame)
    write_counts(job.output, "probe", arrays)


@torch.no_grad()
def _inner_maps(model: Segmenter, frame: Frame) -> dict[str, np.ndarray]:
    image = read_image(frame.image)
    size = fit_within(model.spec.working_size((image.shape[0], image.shape[1])), TILE)
    pixels = torch.tensor(resize_image(image, size), device=model.device)
    with mixed_precision(model.device):
        features = model(pixels[None].permute(0, 3, 1, 2)).features
        maps = {"features": features[0].permute(1, 2, 0)}
        if model.correlation:
            maps["attention"] = model.correlation.attention(features)[0]  # type: ignore[operator]
    arrays = {kind: values.float().cpu().numpy() for kind, values in maps.items()}
    arrays["features"] = at_points(arrays["features"])
    return {f"{kind}/{frame.name}": values for kind, values in arrays.items()}
