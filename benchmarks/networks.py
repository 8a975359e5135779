"""The cost of the two losses, of PDC-Net and of the default encoder, on one CPU thread."""

from collections.abc import Iterator
from functools import partial
from itertools import pairwise
from pathlib import Path

import numpy as np
import torch

import tdodif
from benchmarks.harness import (
    Row,
    cpu_seconds,
    first_shard,
    link,
    real_fog,
    run_job,
    scratch,
    trained_settings,
    unit,
)
from tdodif import jobs
from tdodif.config.base import merge
from tdodif.data.images import Size, read_image
from tdodif.flow.pdcnet import load_pdcnet
from tdodif.flow.pdcnet.network import PDCNet
from tdodif.models.device import mixed_precision
from tdodif.models.encoders import Encoder
from tdodif.plan import Plan

STEPS = 20


def measure(data: Path) -> Iterator[Row]:
    camvid = sorted(data.glob("camvid/fog/train/images/*/*.jpg"))
    with scratch():
        yield _losses(data, camvid[:10])
        torch.save(PDCNet(plus=False).state_dict(), "random.pth")  # weights do not change the cost
        estimate = load_pdcnet(Path("random.pth"), "cpu")
    pairs = list(pairwise(map(read_image, camvid[:9])))
    seconds = cpu_seconds(lambda: list(estimate(pairs))) / len(pairs)
    yield "PDC-Net at 480x360", "2.4 units", f"{seconds / unit(real_fog(data)[0]):.2f} units"
    yield _encoder(frame=(504, 672), window=(336, 448))
    yield _encoder(frame=(1078, 1918), window=(512, 512))


@torch.no_grad()
def _encoder(frame: Size, window: Size) -> Row:
    """Frozen, in windows and with our kernels, against timm's own pass over the whole frame."""
    encoder = Encoder("vit_small_patch14_dinov2", pretrained=False).eval().requires_grad_(False)
    encoder.window = window
    image = torch.rand(1, 3, *frame)
    with mixed_precision(image.device):
        whole, ours = (
            min(cpu_seconds(partial(run, image)) for _ in range(2))
            for run in (encoder.model.forward_features, encoder)
        )
    what = f"DINOv2-S at {frame[1]}x{frame[0]}, in windows of {window[1]}x{window[0]}"
    return what, f"{whole:.2f} s whole", f"{ours:.2f} s ({whole / ours:.1f}x)"


def _losses(data: Path, paths: list[Path]) -> Row:
    """The real training stage, reading included, with and without the two losses."""
    link(paths, "frames")
    changes = {"target": {"images": "frames"}, "train": {"batch_norm": "joint"}}
    settings = merge(trained_settings(data), changes)
    plan = Plan(settings)
    shard = first_shard(plan)
    run_job(plan, jobs.FramesJob)
    run_job(plan, jobs.PretrainJob)
    for job in (jobs.FlowJob, jobs.SuperpixelsJob):
        run_job(plan, job, shard=shard)
    for job in (jobs.PredictJob, jobs.HistogramJob):
        run_job(plan, job, n=1, shard=shard)
    run_job(plan, jobs.ThresholdsJob, n=1)
    run_job(plan, jobs.DiffuseJob, n=1, shard=shard)

    def step_seconds(**weights: float) -> float:
        def job_seconds(steps: int) -> float:
            plan = Plan(merge(settings, {"train": {"steps": steps, **weights}}))
            return cpu_seconds(partial(run_job, plan, jobs.TrainJob, n=1))

        return float(np.median([job_seconds(STEPS + 1) - job_seconds(1) for _ in range(3)])) / STEPS

    plain, full = step_seconds(spatial_weight=0, temporal_weight=0), step_seconds()
    model = tdodif.load_model("round0/model.safetensors", "cpu").train()
    with torch.no_grad(), mixed_precision(model.device):
        forward = partial(model, torch.zeros(2, 3, 224, 288))
        near = float(np.median([cpu_seconds(forward) for _ in range(STEPS)]))
    added = f"{(full - near) / plain - 1:+.0%}, and {near / plain:+.0%} for the near pass"
    return "the spatial and temporal losses, ResNet-18", f"a step of {plain:.2f} s", added
