"""GPU throughput against a plain float32 loop: `python -m benchmarks.gpu`. Downloads nothing."""

import argparse
import os
import subprocess
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import torch
from torch.nn import functional as F

from benchmarks.harness import Row, scratch
from tdodif.config import resolve
from tdodif.data.images import read_image, resize_image, write_image
from tdodif.data.manifest import Frame
from tdodif.data.street import render
from tdodif.models.device import default_device
from tdodif.models.inference import predict_logits
from tdodif.models.initial import initial_model
from tdodif.parallel import Workers
from tdodif.store import PREDICTIONS
from tdodif.training.loop import fit
from tdodif.training.objective import Supervised
from tdodif.training.optimiser import make_optimizer
from tdodif.training.samples import Batches, SourceCrops


def _timed(work: Callable[[int], object], count: int) -> tuple[float, str]:
    """Items a second after a warm-up, and how busy nvidia-smi finds the GPU meanwhile."""
    work(max(1, count // 10))
    watcher = None
    if torch.cuda.is_available():
        torch.cuda.synchronize()
        gpu = f"--id=GPU-{torch.cuda.get_device_properties().uuid}"
        query = "--query-gpu=utilization.gpu", "--format=csv,noheader,nounits", "--loop-ms=200"
        watcher = subprocess.Popen(["nvidia-smi", gpu, *query], stdout=subprocess.PIPE, text=True)
    start = time.perf_counter()
    work(count)
    rate = count / (time.perf_counter() - start)
    if not watcher:
        return rate, "no GPU"
    watcher.terminate()
    return rate, f"{np.mean(list(map(float, watcher.communicate()[0].split()))):.0f}% busy"


def measure(name: str, size: tuple[int, int], count: int, cores: int) -> Iterator[Row]:
    settings = {"target": {"images": "."}, "model": {"name": name, "pretrained": False}}
    config, device = resolve(settings), default_device()
    scene = render(0, 0, (size[0] // 2, size[1] // 2), fog=0.02)
    write_image(Path("image.png"), resize_image(scene.image, size))
    write_image(Path("label.png"), scene.labels.repeat(2, 0).repeat(2, 1))
    frames = [
        Frame(str(index), "image.png", label="label.png", encoding="train_ids")
        for index in range(count)
    ]
    plain = initial_model(config.model, config.class_set).to(device)
    ours = initial_model(config.model, config.class_set).place(device)
    crop = config.augment.model_copy(update={"crop": tuple(np.minimum(size, 512).tolist())})
    batches = Batches(
        {"source": SourceCrops(frames, ours.spec, crop, classes=config.class_set)}, 4, [0]
    )

    def normalised(images: torch.Tensor) -> torch.Tensor:
        return ((images.to(device) - plain.mean) / plain.std).contiguous()

    @torch.no_grad()
    def predict_plainly(n: int) -> None:
        for frame in frames[:n]:
            image = torch.tensor(read_image(frame.image)).permute(2, 0, 1)[None]
            np.save("logits.npy", plain.eval().network(normalised(image))[0].cpu().numpy())

    def predict(n: int) -> None:
        workers = Workers(cores)
        images = workers.map(lambda frame: read_image(frame.image), frames[:n])
        PREDICTIONS.write(Path("s.h5"), frames[:n], predict_logits(ours, images, workers), workers)

    def train_plainly(n: int) -> None:
        optimizer = torch.optim.Adam(plain.train().parameters(), 1e-5)
        for batch in (batches(index)["source"] for index in range(n)):
            labels = batch["labels"].to(device).long()
            logits = F.interpolate(
                plain.network(normalised(batch["image"]))[0], labels.shape[1:], mode="bilinear"
            )
            loss = F.cross_entropy(logits, labels, ignore_index=255)
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            loss.item()

    def train(n: int) -> None:
        torch.backends.cudnn.benchmark = True  # as the training stages set it
        gentle = config.pretrain.model_copy(update={"lr": 1e-5, "dice_weight": 0})
        objective = Supervised(ours, gentle, torch.ones(19)).train()
        fit(objective, batches, make_optimizer(ours, gentle), steps=n, loader_workers=cores - 1)

    for what, baseline, work in (
        ("frames", predict_plainly, predict),
        ("steps", train_plainly, train),
    ):
        (slow, idle), (fast, busy) = _timed(baseline, count), _timed(work, count)
        yield f"{what} a second", f"{slow:.1f}, {idle}", f"{fast:.1f} ({fast / slow:.1f}x), {busy}"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="refinenet101")
    parser.add_argument(
        "--size", type=int, nargs=2, default=(1080, 1920), metavar=("HEIGHT", "WIDTH")
    )
    parser.add_argument("--count", type=int, default=200, help="frames, and training steps")
    parser.add_argument("--cores", type=int, default=min(6, os.cpu_count() or 1))
    given = parser.parse_args()
    print(torch.cuda.get_device_name() if torch.cuda.is_available() else "CPU")
    with scratch():
        for row in measure(given.model, tuple(given.size), given.count, given.cores):
            print(f"| {' | '.join(row)} |")
