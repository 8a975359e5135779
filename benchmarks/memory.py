"""The label stages' peak memory at 300 and at 3,000 frames of 1920x1080. Needs Linux."""

import subprocess
import sys
from collections.abc import Iterator
from itertools import cycle, islice
from pathlib import Path

import numpy as np

import tdodif
from benchmarks.harness import Row, first_shard, link, real_fog, run_job, scratch, trained_settings
from tdodif import jobs
from tdodif.data.images import read_image, resize_image, write_image
from tdodif.data.manifest import Part, write_manifest
from tdodif.data.maps import Flow, Logits
from tdodif.jobs import Job
from tdodif.models.inference import predict_logits
from tdodif.parallel import Workers
from tdodif.plan import Plan
from tdodif.plan.costs import labelling_cost
from tdodif.store import FLOW, PREDICTIONS, SUPERPIXELS

SEQUENCE = 100  # frames. One sequence's jobs are run, and the others' histograms are copies.
_PEAK = """
import re, sys
from pathlib import Path
from tdodif.runner import Job, run_job
from tdodif.startup import keep_freed_memory
keep_freed_memory()
run_job(Job.from_json(sys.argv[1]), threads=int(sys.argv[2]))
print(re.search(r"VmHWM:\\s*(\\d+)", Path("/proc/self/status").read_text())[1])
"""


def measure(data: Path) -> Iterator[Row]:
    settings = trained_settings(data) | {"source": None, "target": {"images": "frames"}}
    paths = real_fog(data)[:4]
    images = [read_image(path) for path in paths]
    model = tdodif.load_model(settings["model"]["checkpoint"], "cpu")
    records = {
        "round1/predictions": (PREDICTIONS, list(predict_logits(model, images, Workers()))),
        "flow": (FLOW, [tdodif.dis_flow(*(resize_image(i, (540, 960)) for i in images[:2]))]),
        "superpixels": (SUPERPIXELS, [tdodif.slic(images[0], 500)]),
    }
    peaks = []
    for total in (300, 3000):
        with scratch():
            for sequence in range(total // SEQUENCE):
                link(list(islice(cycle(paths), SEQUENCE)), f"frames/{sequence}")
            plan = Plan(settings)
            run_job(plan, jobs.FramesJob)
            inventory, shard = plan.runs[0].data, first_shard(plan)
            frames = inventory.frames(Part("target", shard))
            for folder, (store, values) in records.items():
                repeated = islice(cycle(values), SEQUENCE)
                store.write(Path(folder, f"{shard}.h5"), frames, repeated, Workers())
            peaks.append({"histogram": _peak(plan, jobs.HistogramJob, shard=shard)})
            for other in inventory.shards(Part("target"))[1:]:
                Path(f"round1/histograms/{other}.h5").symlink_to(f"{shard}.h5")
            peaks[-1]["thresholds"] = _peak(plan, jobs.ThresholdsJob)
            peaks[-1]["diffuse"] = _peak(plan, jobs.DiffuseJob, shard=shard)
    for stage, small in peaks[0].items():
        yield f"`{stage}` on 4 threads, of 3,000 frames", f"{small} of 300", peaks[1][stage]
    for size, classes in (((1080, 1920), 19), ((2160, 3840), 150)):
        with scratch():
            yield from against_the_request(paths[0], size, classes)


def against_the_request(frame: Path, size: tuple[int, int], classes: int) -> Iterator[Row]:
    """With logits at half the frame's size, which are the largest that are stored."""
    cost, half = labelling_cost(size[0] * size[1], classes), (size[0] // 2, size[1] // 2)
    write_image(Path("one.jpg"), image := resize_image(read_image(frame), size))
    link([Path("one.jpg").absolute()] * 6 * cost.threads, "frames")
    names = [f"class {index}" for index in range(classes)]
    model = {"checkpoint": "one.jpg"}  # never opened
    plan = Plan(
        {"classes": names, "model": model, "target": {"images": "frames"}, "recipe": "paper"}
    )
    frames, shard = plan.runs[0].data.listed, first_shard(plan)
    write_manifest(Path("frames.csv"), frames)
    coarse = np.random.default_rng(0).normal(0, 4, (classes, 12, 20)).astype(np.float32)
    still = Flow(np.zeros((540, 960, 2), np.float32), np.ones((540, 960), np.float32))
    for folder, store, record in (
        (
            "round1/predictions",
            PREDICTIONS,
            Logits(np.stack([resize_image(p, half) for p in coarse]), size),
        ),
        ("flow", FLOW, still),
        ("superpixels", SUPERPIXELS, tdodif.slic(image, 500)),
    ):
        store.write(Path(folder, f"{shard}.h5"), frames, [record] * len(frames), Workers())
    peaks = [_peak(plan, jobs.HistogramJob, cost.threads, shard=shard)]
    run_job(plan, jobs.ThresholdsJob, n=1)
    peaks.append(_peak(plan, jobs.DiffuseJob, cost.threads, shard=shard))
    what = f"`histogram` and `diffuse` at {size[1]}x{size[0]} with {classes} classes"
    yield what, f"{cost.megabytes} MB asked for", " and ".join(peaks)


def _peak(plan: Plan, job: type[Job], threads: int = 4, **wildcards: str) -> str:
    command = [
        sys.executable,
        "-c",
        _PEAK,
        plan.job(job, {"n": 1, **wildcards}).to_json(),
        str(threads),
    ]
    return f"{int(subprocess.check_output(command)) / 1024:.0f} MB"
