"""What the benchmarks share: the clock, the unit, and real stages on real frames."""

import os
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import chdir, contextmanager
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import skimage.segmentation
from natsort import natsorted

from tdodif import ASSETS, jobs, runner
from tdodif.data.images import read_image
from tdodif.jobs import Job
from tdodif.plan import Plan

Row = tuple[str, str, str]  # what, baseline, measured

CLASSES = [f"class {index}" for index in range(19)]


def cpu_seconds(work: Callable[[], object]) -> float:
    start = time.process_time()
    work()
    return time.process_time() - start


@cache
def unit(frame: Path) -> float:
    """The CPU seconds of one scikit-image SLIC call on this frame: the best of three."""
    image = read_image(frame)
    return min(
        cpu_seconds(lambda: skimage.segmentation.slic(image, 500, sigma=1)) for _ in range(3)
    )


def real_fog(data: Path) -> list[Path]:
    return natsorted(data.glob("real-fog/*.jpg"))


@contextmanager
def scratch() -> Iterator[None]:
    with TemporaryDirectory() as folder, chdir(folder):
        yield


def link(frames: Sequence[Path], folder: str) -> None:
    Path(folder).mkdir(parents=True)
    for index, frame in enumerate(frames):
        Path(folder, f"{index}{frame.suffix}").symlink_to(frame)


def run_job(plan: Plan, kind: type[Job], **wildcards: Any) -> None:
    """Run a job's real stage in this process, on one thread."""
    runner.run_job(plan.job(kind, wildcards))


def snakemake(*arguments: object, cores: int = 2, checkout: Path = ASSETS) -> tuple[float, str]:
    """The wall time and output of a command on this folder's config.yaml."""
    command = [sys.executable, "-m", "snakemake", *arguments, "--cores", cores]
    command += ["--snakefile", checkout / "Snakefile", "--configfile", "config.yaml"]
    start, environment = time.perf_counter(), os.environ | {"PYTHONPATH": str(checkout)}
    done = subprocess.run(list(map(str, command)), env=environment, capture_output=True, text=True)
    if done.returncode:
        sys.exit(done.stderr)
    return time.perf_counter() - start, done.stdout + done.stderr


def first_shard(plan: Plan) -> str:
    return plan.runs[0].data.listings["target"].frames[0].shard


@cache
def trained_settings(data: Path) -> dict[str, Any]:
    """The paper's recipe with a ResNet-18 that gives realistic logits for 19 classes.

    It is trained briefly on CamVid's 11, and kept in runs/benchmark. The other 8 never win, as
    most of Cityscapes' never do in one frame.
    """
    folder = Path(__file__).resolve().parents[1] / "runs/benchmark"
    settings = {
        "classes": CLASSES,
        "source": {"images": f"{data}/camvid/day/images", "labels": f"{data}/camvid/day/labels"},
        "target": {"images": f"{data}/camvid/fog/train/images"},
        "model": {"name": "timm/resnet18.a1_in1k"},
        "augment": {"crop": [224, 288]},
        "pretrain": {"steps": 300},
        "recipe": "paper",
    }
    if not (folder / "round0/model.safetensors").exists():
        folder.mkdir(parents=True, exist_ok=True)
        with chdir(folder):
            run_job(Plan(settings), jobs.FramesJob)
            run_job(Plan(settings), jobs.PretrainJob)
    return settings | {"model": {"checkpoint": str(folder / "round0/model.safetensors")}}
