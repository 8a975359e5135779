"""Small data sets, and Snakemake as users call it."""

import csv
import os
import re
import shutil
import subprocess
import sys
from collections import Counter
from functools import cache
from pathlib import Path

import numpy as np
import pytest
import yaml
from PIL import Image
from typer.testing import CliRunner

from tdodif.cli import app
from tdodif.config.base import merge
from tdodif.data import street
from tdodif.data.video import tracks_of
from tdodif.plan import Plan
from tdodif.runner import run_job

ROOT = Path(__file__).parents[1]
BIN = Path(sys.executable).parent
TINY = "tests.networks:Tiny"
SIZE = (96, 128)
# What the `finished` run has made.
TARGETS = ("round2/eval.csv", "round0/eval.csv", "round1/label_quality.csv", "round1/labels")


def lacking(reason):
    (pytest.fail if os.environ.get("TDODIF_REQUIRE_ALL") else pytest.skip)(reason)


@cache
def view(seed, index, fog=0.0, size=SIZE):
    return street.render(seed, index, size, fog)


def save(path, array, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    (array if isinstance(array, Image.Image) else Image.fromarray(array)).save(path, **options)
    return path


def write_drive(folder, seed, count, fog=0.0, sequence="drive"):
    for index in range(count):
        save(folder / f"images/{sequence}/{index}.png", view(seed, index, fog).image)
        save(folder / f"labels/{sequence}/{index}.png", view(seed, index, fog).labels)


def small_project(folder, **changes):
    """Three short drives in `folder`, and the settings that adapt a tiny model on them."""
    write_drive(folder / "day", 1, 6)
    write_drive(folder / "fog", 2, 5, fog=0.02)
    write_drive(folder / "held_out", 3, 2, fog=0.02)
    settings = {
        "classes": list(street.CLASSES),
        "source": {"images": "day/images", "labels": "day/labels"},
        "target": {"images": "fog/images", "labels": "fog/labels"},
        "test": {"fog": {"images": "held_out/images", "labels": "held_out/labels"}},
        "model": {"name": TINY},
        "teacher": None,
        "recipe": "paper",
        "augment": {"crop": [64, 64]},
        "pretrain": {"steps": 30},
        "superpixels": {"count": 40},
        "train": {"steps": 3},
    }
    return merge(settings, changes)


def environment(**extra):
    path = f"{BIN}{os.pathsep}{os.environ['PATH']}"
    return {**os.environ, "PATH": path, "PYTHONPATH": str(ROOT), **extra}


def run(*command, ok=True, cwd=None, **extra):
    """A command's output. It must succeed or, with ok=False, fail without a traceback."""
    done = subprocess.run(
        list(map(str, command)),
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        cwd=cwd,
        env=environment(**extra),
    )
    assert (done.returncode == 0) == ok, done.stdout[-6000:]
    assert ok or "Traceback" not in done.stdout, done.stdout[-6000:]
    return done.stdout


def snakemake_command(folder, settings, *arguments, cores=1):
    config = folder / "settings.yaml"
    config.write_text(yaml.safe_dump(settings, sort_keys=False))
    where = ["--snakefile", ROOT / "Snakefile", "--directory", folder, "--configfile", config]
    return [BIN / "snakemake", *arguments, "--cores", str(cores), *where]


def snakemake(folder, settings, *arguments, cores=1, **options):
    return run(*snakemake_command(folder, settings, *arguments, cores=cores), **options)


def planned(folder, settings, *targets):
    """How many jobs of each rule a dry run would start."""
    output = snakemake(folder, settings, *targets, "--dry-run")
    return Counter(re.findall(r"^(?:local)?rule (\w+):", output, re.MULTILINE))


def run_here(settings, kind, **wildcards):
    """Run a job and all that it needs in this process and folder, which saves their start-up."""
    plan = Plan(settings)
    for job in plan.job(kind, wildcards).with_earlier():
        if not plan.is_done(job):
            if job.output.is_dir():  # as Snakemake does
                shutil.rmtree(job.output)
            run_job(job)
    return plan


def started(output):
    """The first output of each job that a run finished."""
    return re.findall(r"^\[\d+/\d+\] (\S+)", output, re.MULTILINE)


def tdodif(*arguments, **options):
    return run(sys.executable, "-c", "import tdodif.cli; tdodif.cli.main()", *arguments, **options)


def rows(path):
    with path.open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def mean_score(path, dataset="fog"):
    return next(
        float(r["iou"]) for r in rows(path) if (r["dataset"], r["class"]) == (dataset, "mean")
    )


def pngs(folder):
    return {str(p.relative_to(folder)): np.array(Image.open(p)) for p in folder.rglob("*.png")}


def assert_same_pngs(first, second):
    first, second = pngs(first), pngs(second)
    assert first
    np.testing.assert_equal(first, second)


def write_clip(path, images, times, rotation=0):
    """A lossless video that shows each image from its time, in seconds."""
    from fractions import Fraction

    import av

    path.parent.mkdir(parents=True, exist_ok=True)
    with av.open(str(path), "w") as container:
        stream = container.add_stream("libx264rgb", rate=10, options={"crf": "0"})
        stream.cctx.height, stream.cctx.width, stream.cctx.pix_fmt = *images[0].shape[:2], "rgb24"
        stream.cctx.time_base = Fraction(1, 1000)
        if rotation:
            stream.set_display_rotation(rotation)
        for image, time in zip(images, times, strict=True):
            frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(image), format="rgb24")
            frame.pts, frame.time_base = round(1000 * time), Fraction(1, 1000)
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return path


def write_tracks(path, tracks, rate=10, **settings):
    """H.264 as cameras write it, with a list of images for each track."""
    import av

    path.parent.mkdir(parents=True, exist_ok=True)
    with av.open(str(path), "w") as container:
        streams = [container.add_stream("libx264", rate=rate) for _ in tracks]
        for stream, images in zip(streams, tracks, strict=True):
            stream.cctx.height, stream.cctx.width = images[0].shape[:2]
            for name, value in {"options": {"g": str(rate), "bf": "0"}, **settings}.items():
                setattr(stream.cctx, name, value)
        for stream, images in zip(streams, tracks, strict=True):
            for image in images:
                container.mux(stream.encode(av.VideoFrame.from_ndarray(image, format="rgb24")))
            container.mux(stream.encode())
    return path


def pictures(path, rate=None):
    [track] = tracks_of(path)
    return [track.picture(frame) for _, frame in track.sample(rate)]


def call(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
