"""What users wait for at the prompt: dry runs, start-up, and `tdodif predict`. In wall time."""

import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from itertools import cycle, islice
from pathlib import Path

import numpy as np
import yaml

from benchmarks.harness import Row, link, real_fog, scratch, trained_settings
from tdodif import ASSETS
from tdodif.config import resolve
from tdodif.data.images import read_image
from tdodif.data.video import write_video
from tdodif.models.initial import initial_model
from tdodif.models.model_file import save_model

BIN = Path(sys.executable).parent
SEQUENCE = 382  # frames, as in Foggy Zurich's average clip
CLIP_FRAMES = 31
TURNS = 3
PLAIN_LOOP = """
import sys, av, cv2, onnxruntime
options = onnxruntime.SessionOptions()
options.intra_op_num_threads = 1
session = onnxruntime.InferenceSession("m.onnx", options)
height, width = session.get_inputs()[0].shape[2:]
for index, frame in enumerate(av.open(sys.argv[1]).decode(video=0)):
    image = frame.to_ndarray(format="rgb24")
    image = cv2.resize(image, (width, height), interpolation=cv2.INTER_AREA)
    [[ids]] = session.run(None, {"image": image.transpose(2, 0, 1)[None].astype("float32", "C")})
    cv2.imwrite(f"plain/{index:06d}.png", ids)
"""


def wall_seconds(*command: object) -> float:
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
            seconds = wall_seconds(BIN / "snakemake", "round4/eval.csv", *options)
        yield f"dry run of `round4/eval.csv`, {total:,} frames", "", f"{seconds:.1f} s"

    importing = wall_seconds(sys.executable, "-c", "import torch, timm")
    for stage in ("diffuse", "train"):
        code = f"import os, tdodif.startup as s; s.speed_up_imports(); import tdodif.stages.{stage}"
        code += ", timm" * (stage == "train")
        seconds = wall_seconds(sys.executable, "-c", f"{code}; os._exit(0)")
        yield (
            f"start-up of `{stage}`",
            f"{importing:.1f} s to import torch and timm",
            f"{seconds:.1f} s",
        )

    with scratch():
        yield from against_onnx_runtime(Path(settings["model"]["checkpoint"]), "ResNet-18", paths)
    with scratch():
        # Weights do not change the cost. The rest is as the CamVid examples' model has it.
        untrained = {"pretrained": False, "freeze_encoder": True, "long_side": 672}
        config = resolve({"target": {"images": "."}, "model": untrained})
        model = initial_model(config.model, config.class_set)
        model.limit_view((336, 448))
        save_model(Path("m.safetensors"), model)
        yield from against_onnx_runtime(Path("m.safetensors"), "untrained DINOv2-S", paths)


def against_onnx_runtime(model: Path, name: str, frames: Sequence[Path]) -> Iterator[Row]:
    """`tdodif predict` on a video, and a plain loop over the model's float32 export."""
    wall_seconds(BIN / "tdodif", "export", model, "--out", "m.onnx", "--ids", "--frames", frames[0])
    Path("plain").mkdir()
    predict = BIN / "tdodif", "predict", model, "clip.mp4", "--threads", 1, "--out"
    commands = {
        "plain": (sys.executable, "-c", PLAIN_LOOP, "clip.mp4"),
        "by default": (*predict, "by default"),
        "with --every-frame": (*predict, "with --every-frame", "--every-frame"),
    }
    best = []
    for count in (1, CLIP_FRAMES):
        write_video(Path("clip.mp4"), map(read_image, islice(cycle(frames), count)), 25)
        # The best of each, in turns, because a shared processor's speed wanders.
        turns = [[wall_seconds(*command) for command in commands.values()] for _ in range(TURNS)]
        best.append(np.min(turns, axis=0))
    (slow_start, our_start, _), (slow, *ours) = best[0], (best[1] - best[0]) / (CLIP_FRAMES - 1)
    yield (
        f"`tdodif predict`, {name}, 1 thread: the first frame of a 1920x1080 video",
        f"{slow_start:.1f} s for ONNX Runtime in float32",
        f"{our_start:.1f} s ({slow_start / our_start:.1f}x)",
    )
    for way, fast in zip(list(commands)[1:], ours, strict=True):
        pairs = ((mask, Path(way, "clip", mask.name)) for mask in Path("plain").iterdir())
        equal = np.mean([np.mean(np.equal(*map(read_image, pair))) for pair in pairs])
        measured = f"{fast:.2f} s ({slow / fast:.1f}x), with {equal:.1%} of the pixels equal"
        yield f"each further frame, {way}", f"{slow:.2f} s", measured
