"""A default round on a GPU, beside plain float32 loops. It downloads nothing."""

import argparse
import os
import shutil
import subprocess
import time
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import cycle, islice
from pathlib import Path
from typing import Any, NamedTuple

import cv2
import numpy as np
import torch
from torch.nn import functional as F

from benchmarks.harness import Row, scratch
from tdodif import jobs, runner
from tdodif.data import street
from tdodif.data.images import Size, read_image, resize_image, resize_map, write_image
from tdodif.files import read_table
from tdodif.gpus import refuse_unusable_gpu
from tdodif.jobs import Job
from tdodif.models.device import describe_device
from tdodif.models.segmenter import Segmenter
from tdodif.parallel import Workers
from tdodif.plan import Plan

PLAIN_COUNT = 24  # frames or steps, from which a plain loop's whole time is reckoned
SOURCE_FRAMES = 16


class Timing(NamedTuple):
    seconds: float
    busy: list[float]  # nvidia-smi's readings meanwhile, in percent

    def __str__(self) -> str:
        return f"{self.seconds:.1f} s" + (f", {np.mean(self.busy):.0f}% busy" if self.busy else "")


def _total(timings: Sequence[Timing]) -> Timing:
    return Timing(sum(t.seconds for t in timings), [each for t in timings for each in t.busy])


def _timed(work: Callable[[], object]) -> Timing:
    watcher = None
    if torch.cuda.is_available() and shutil.which("nvidia-smi"):
        gpu = f"--id=GPU-{torch.cuda.get_device_properties(0).uuid}"
        query = "--query-gpu=utilization.gpu", "--format=csv,noheader,nounits", "--loop-ms=200"
        watcher = subprocess.Popen(["nvidia-smi", gpu, *query], stdout=subprocess.PIPE, text=True)
    start = time.perf_counter()
    try:
        work()
        seconds = time.perf_counter() - start
    finally:
        if watcher:
            watcher.terminate()
    readings = watcher.communicate()[0].split() if watcher else []
    return Timing(seconds, [float(reading) for reading in readings if reading.isdigit()])


def _render(folder: str, seed: int, count: int, size: Size, fog: float, workers: Workers) -> None:
    def write(index: int) -> None:
        # Smaller and then enlarged, or rendering would take longer than the round.
        scene = street.render(seed, index, (size[0] // 3, size[1] // 3), fog)
        write_image(Path(f"{folder}/images/{index}.jpg"), resize_image(scene.image, size))
        write_image(Path(f"{folder}/labels/{index}.png"), resize_map(scene.labels, size))

    list(workers.map(write, range(count)))


def _plain_logits(model: Segmenter, images: np.ndarray) -> torch.Tensor:
    return model(torch.tensor(images).to(model.device).permute(0, 3, 1, 2)).logits


@torch.no_grad()
def _predict_plainly(job: jobs.PredictJob, model: Segmenter, count: int) -> None:
    for frame in islice(cycle(job.target.frames()), count):
        image = read_image(frame.image)
        sizes = (model.spec.working_size(image.shape[:2], zoom) for zoom in job.zooms)
        looks = [_plain_logits(model, resize_image(image, size)[None]) for size in sizes]
        logits = sum(F.interpolate(look, looks[0].shape[2:], mode="bilinear") for look in looks)
        np.save("logits.npy", logits.cpu().numpy())


def _train_plainly(job: jobs.TrainJob, model: Segmenter, count: int) -> None:
    """On as many crops as the job's two domains give, with none of its augmentations."""
    optimizer = torch.optim.Adam([p for p in model.train().parameters() if p.requires_grad], 1e-5)
    frames, crop = cycle(job.source.frames()), tuple(map(slice, job.augment.crop))
    for _ in range(count):
        batch = list(islice(frames, 2 * job.settings.batch_size))
        logits = _plain_logits(model, np.stack([read_image(f.image)[crop] for f in batch]))
        labels = torch.tensor(np.stack([cv2.imread(f.label, 0)[crop] for f in batch]))
        logits = F.interpolate(logits, labels.shape[1:], mode="bilinear")
        loss = F.cross_entropy(logits, labels.to(model.device).long(), ignore_index=255)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        loss.item()


def _plainly(loop: Callable[[Any, Segmenter, int], None], job: Any, count: int) -> Timing:
    model, tried = job.model.load(), min(count, PLAIN_COUNT)
    loop(job, model, 1)
    seconds, busy = _timed(partial(loop, job, model, tried))
    return Timing(seconds * count / tried, busy)


def measure(size: Size, frames: int, steps: int | None, cores: int) -> Iterator[Row]:
    _render("clear", 1, min(frames, SOURCE_FRAMES), size, 0, Workers(cores))
    _render("fog", 2, frames, size, 0.02, Workers(cores))
    settings = {
        "classes": [*street.CLASSES, *(f"class {i}" for i in range(len(street.CLASSES), 19))],
        "source": {"images": "clear/images", "labels": "clear/labels"},
        "target": {"images": "fog/images"},
        "model": {"pretrained": False, "freeze_encoder": True},  # as a pretrained one is
        "augment": {"crop": [min(side, 512) for side in size]},
        # Enough that the labels are areas, as real ones are, and not noise.
        "pretrain": {"steps": steps or 100},
        "rehearse": {"steps": 0},
        "train": {"steps": steps},
    }
    plan = Plan(settings, cores=cores)
    training = plan.job(jobs.TrainJob, {"n": 1})
    for job in plan.job(jobs.PretrainJob, {}).with_earlier():
        runner.run_job(job, cores)
    by_rule: dict[str, list[Job]] = {}
    for job in training.with_earlier():
        if not job.output.exists():
            by_rule.setdefault(job.rule(), []).append(job)

    ours: list[Timing] = []
    for rule, shards in by_rule.items():
        ours.append(_total([_timed(partial(runner.run_job, job, cores)) for job in shards]))
        if rule == "predict":
            count = sum(len(job.target.frames()) for job in shards)
            what, baseline = f"{count} frames", _plainly(_predict_plainly, shards[0], count)
        elif rule == "train":
            count = len(read_table(training.outputs[1]))
            what, baseline = f"{count} steps", _plainly(_train_plainly, training, count)
        else:
            yield f"`{rule}`", "", str(ours[-1])
            continue
        ratio = baseline.seconds / ours[-1].seconds
        yield f"`{rule}`, {what}", str(baseline), f"{ours[-1]} ({ratio:.1f}x)"
    yield f"round 1 at {size[1]}x{size[0]}, one job after another", "", str(_total(ours))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--size", type=int, nargs=2, default=(1080, 1920), metavar=("HEIGHT", "WIDTH")
    )
    parser.add_argument("--frames", type=int, default=100)
    parser.add_argument("--steps", type=int, help="of training; by default as a round takes")
    parser.add_argument("--cores", type=int, default=min(6, os.cpu_count() or 1))
    given = parser.parse_args()
    refuse_unusable_gpu()
    torch.set_num_threads(1)  # as in a job, which spreads frames over its own threads
    cv2.setNumThreads(1)
    print(f"| {describe_device()}, {given.cores} cores | plain float32 loop | measured |")
    print("|---|---|---|")
    with scratch():
        for row in measure(tuple(given.size), given.frames, given.steps, given.cores):
            print(f"| {' | '.join(row)} |", flush=True)
