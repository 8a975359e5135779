"""What users wait for at the prompt: dry runs, start-up, and `tdodif predict`. In wall time."""

import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path

import yaml

from benchmarks.harness import Row, link, real_fog, scratch, trained_settings
from tdodif import ASSETS

BIN = Path(sys.executable).parent
SEQUENCE = 382  # frames, as in Foggy Zurich's average clip
PLAIN_LOOP = """
import sys, torch, tdodif
from pathlib import Path
from PIL import Image
model = tdodif.load_model(sys.argv[1], "cpu")
torch.set_num_threads(2)
for path in Path("frames").iterdir():
    image = torch.tensor(tdodif.read_image(path)).permute(2, 0, 1)[None]
    with torch.no_grad():
        logits = model(image).logits
    logits = torch.nn.functional.interpolate(logits, image.shape[2:], mode="bilinear")
    Image.fromarray(logits.argmax(1)[0].byte().numpy()).save(f"{path.stem}.png")
"""


def _seconds(*command: object) -> float:
    start = time.perf_counter()
    subprocess.run(list(map(str, command)), check=True, capture_output=True)
    return time.perf_counter() - start


def measure(data: Path) -> Iterator[Row]:
    settings, paths = trained_settings(data), real_fog(data)
    for total in (3054, 30_000):
        with scratch():
            for start in range(0, total, SEQUENCE):
                link(paths[:1] * min(SEQUENCE, total - start), f"frames/{start}")
            Path("c.yaml").write_text(yaml.safe_dump(settings | {"target": {"images": "frames"}}))
            options = "--dry-run", "--snakefile", ASSETS / "Snakefile", "--configfile", "c.yaml"
            seconds = _seconds(BIN / "snakemake", "round4/eval.csv", *options)
        yield f"dry run of `round4/eval.csv`, {total:,} frames", "", f"{seconds:.1f} s"

    importing = _seconds(sys.executable, "-c", "import torch, timm")
    for stage in ("diffuse", "train"):
        code = f"import os, tdodif.startup as s; s.speed_up_imports(); import tdodif.stages.{stage}"
        code += ", timm" * (stage == "train")
        seconds = _seconds(sys.executable, "-c", f"{code}; os._exit(0)")
        yield (
            f"start-up of `{stage}`",
            f"{importing:.1f} s to import torch and timm",
            f"{seconds:.1f} s",
        )

    model = settings["model"]["checkpoint"]
    for count in (1, 20):
        with scratch():
            link(paths[:count], "frames")
            plain = _seconds(sys.executable, "-c", PLAIN_LOOP, model)
            ours = _seconds(
                BIN / "tdodif", "predict", model, "frames", "--out", "out", "--threads", 2
            )
        what = f"`tdodif predict`, ResNet-18, {count} of 1920x1080, 2 threads"
        yield what, f"{plain:.1f} s for a float32 loop", f"{ours:.1f} s ({plain / ours:.1f}x)"
