"""The label stages' peak memory at 300 and at 3,000 frames of 1920x1080. Needs Linux."""

import subprocess
import sys
from collections.abc import Iterator
from itertools import cycle, islice
from pathlib import Path

import tdodif
from benchmarks.harness import Row, first_shard, link, real_fog, run_job, scratch, trained_settings
from tdodif.data.images import read_image, resize_image
from tdodif.models.inference import predict_logits
from tdodif.parallel import Workers
from tdodif.plan import Plan, once, rounds
from tdodif.plan.inventory import Part
from tdodif.plan.run import Job
from tdodif.store import FLOW, PREDICTIONS, SUPERPIXELS

SEQUENCE = 100  # frames. One sequence's jobs are run, and the others' histograms are copies.
_PEAK = """
import re, sys
from pathlib import Path
from tdodif.stages import run_stage
run_stage(sys.argv[1], [Path(sys.argv[2])], threads=4)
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
            run_job(plan, once.frames)
            inventory, shard = plan.runs[0].data, first_shard(plan)
            frames = inventory.frames(Part("target", shard))
            for folder, (store, values) in records.items():
                repeated = islice(cycle(values), SEQUENCE)
                store.write(Path(folder, f"{shard}.h5"), frames, repeated, Workers())
            peaks.append({"histogram": _peak(plan, rounds.histogram, shard=shard)})
            for other in inventory.shards(Part("target"))[1:]:
                Path(f"round1/histograms/{other}.h5").symlink_to(f"{shard}.h5")
            peaks[-1]["thresholds"] = _peak(plan, rounds.thresholds)
            peaks[-1]["diffuse"] = _peak(plan, rounds.diffuse, shard=shard)
    for stage, small in peaks[0].items():
        yield f"`{stage}` on 4 threads, of 3,000 frames", f"{small} of 300", peaks[1][stage]


def _peak(plan: Plan, job: Job, **wildcards: str) -> str:
    output = job.path.format(n=1).replace("*", wildcards.get("shard", ""))
    command = [sys.executable, "-c", _PEAK, plan.request(job, {"n": "1", **wildcards}), output]
    return f"{int(subprocess.check_output(command)) / 1024:.0f} MB"
