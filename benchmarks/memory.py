"""The label stages' peak memory at 300 and at 3,000 frames of 1920x1080. Needs Linux."""

import subprocess
import sys
from collections.abc import Iterator
from itertools import cycle, islice
from pathlib import Path

import tdodif
from benchmarks.harness import Row, first_shard, link, real_fog, run_job, scratch, trained_settings
from tdodif import jobs
from tdodif.data.images import read_image, resize_image
from tdodif.data.manifest import Part
from tdodif.jobs import Job
from tdodif.models.inference import predict_logits
from tdodif.parallel import Workers
from tdodif.plan import Plan
from tdodif.store import FLOW, PREDICTIONS, SUPERPIXELS

SEQUENCE = 100  # frames. One sequence's jobs are run, and the others' histograms are copies.
_PEAK = """
import re, sys
from pathlib import Path
from tdodif.runner import Job, run_job
run_job(Job.from_json(sys.argv[1]), threads=4)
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


def _peak(plan: Plan, job: Job, **wildcards: str) -> str:
    command = [sys.executable, "-c", _PEAK, plan.job(job, {"n": 1, **wildcards}).to_json()]
    return f"{int(subprocess.check_output(command)) / 1024:.0f} MB"
