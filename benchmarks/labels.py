"""The time, disk and fidelity of the label stages, with their file I/O, on one thread."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import skimage.segmentation
import torch
from PIL import Image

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
from tdodif.data.images import fit_within, read_image, resize_image
from tdodif.data.maps import Logits
from tdodif.labels.prediction import Prediction
from tdodif.models.inference import predict_logits
from tdodif.parallel import Workers
from tdodif.plan import Plan
from tdodif.store import LABELS, PREDICTIONS

AUTHORS_UNITS = 3.0  # their code's cost outside the network, as measured elsewhere


def measure(data: Path) -> Iterator[Row]:
    camvid = sorted(data.glob("camvid/fog/train/images/*/*.jpg"))
    for size, paths in (("1920x1080", real_fog(data)[:20]), ("480x360", camvid)):
        with scratch():
            for what, baseline, measured in _one_round(data, paths):
                yield f"{size}: {what}", baseline, measured
    yield _superpixel_accuracy(data)


def _one_round(data: Path, paths: Sequence[Path]) -> Iterator[Row]:
    link(paths, "frames")
    settings = trained_settings(data) | {"source": None, "target": {"images": "frames"}}
    plan = Plan(settings)
    frames, shard = plan.runs[0].data.listings["target"].frames, first_shard(plan)
    images = [read_image(path) for path in paths]
    model = tdodif.load_model(settings["model"]["checkpoint"], "cpu")
    logits = list(predict_logits(model, images, Workers()))
    run_job(plan, jobs.FramesJob)
    run_job(plan, jobs.FlowJob, shard=shard)

    def label() -> None:
        PREDICTIONS.write(Path(f"round1/predictions/{shard}.h5"), frames, logits, Workers())
        run_job(plan, jobs.HistogramJob, n=1, shard=shard)
        run_job(plan, jobs.ThresholdsJob, n=1)
        run_job(plan, jobs.DiffuseJob, n=1, shard=shard)

    # The better of two, so that loading compiled code, once per job of 256 frames, is left out.
    segmenting, labelling = (
        min(cpu_seconds(work), cpu_seconds(work)) / len(paths) / unit(paths[0])
        for work in (lambda: run_job(plan, jobs.SuperpixelsJob, shard=shard), label)
    )
    yield "one unit", "", f"{unit(paths[0]):.2f} s"
    yield (
        "logits to final labels",
        "3.0 units",
        f"{labelling:.3f} units ({AUTHORS_UNITS / labelling:.0f}x)",
    )
    yield "superpixels", "1 unit", f"{segmenting:.3f} units"

    def megabytes(*folders: str) -> str:
        files = [file for folder in folders for file in Path(folder).rglob("*.h5")]
        return f"{sum(file.stat().st_size for file in files) / len(paths) / 1e6:.2f} MB"

    yield "disk per frame, each round", "9.6 MB at 1920x1080", megabytes("round1")
    yield "disk per frame, once", "24 MB at 1920x1080", megabytes("flow", "superpixels")
    stored = (LABELS.read(Path("round1/pseudo_labels"), frame)["final"] for frame in frames)
    equal = np.mean(
        [np.mean(a == b) for a, b in zip(stored, _in_float32(images, logits), strict=True)]
    )
    yield "final labels equal to float32's", "", f"{equal:.2%}"


def _in_float32(images: Sequence[np.ndarray], logits: Sequence[Logits]) -> Iterator[np.ndarray]:
    """The paper's recipe with nothing rounded: sorted log-odds, and flow that was never stored."""
    classes, odds = [], []
    for values, size in logits:
        full = torch.nn.functional.interpolate(torch.tensor(values)[None], size, mode="bilinear")[0]
        top, winner = full.max(0)
        classes.append(winner.byte().numpy())
        odds.append((top - full.scatter_(0, winner[None], -torch.inf).logsumexp(0)).numpy())
    all_classes, all_odds = np.stack(classes), np.stack(odds)
    thresholds = np.full(256, np.inf)
    for each in np.unique(all_classes):
        thresholds[each] = np.quantile(all_odds[all_classes == each], 0.8)
    confident = np.where(all_odds >= thresholds[all_classes], all_classes, np.uint8(tdodif.IGNORE))

    for index, (image, labels) in enumerate(zip(images, confident, strict=True)):
        if index + 1 < len(images):
            pair = index, index + 1
            small = (resize_image(images[i], fit_within(labels.shape, 960)) for i in pair)
            matches = tdodif.match_pixels(tdodif.dis_flow(*small), 0.5, labels.shape)
            far, near = (Prediction(logits[i].values, classes[i], odds[i]) for i in pair)
            labels = tdodif.diffuse_temporal(labels, confident[index + 1], far, near, matches)
        yield tdodif.diffuse_spatial(labels, classes[index], tdodif.slic(image, 500))


def _superpixel_accuracy(data: Path) -> Row:
    """The share of labelled pixels that get their class from their superpixel's majority."""
    right, counts, total = np.zeros(2), np.zeros(2), 0
    paths = [*data.glob("camvid/day/images/*/*.jpg"), *data.glob("camvid/*/train/images/*/*.jpg")]
    paths = sorted(paths)[::10]
    for path in paths:
        image = read_image(path)
        truth = np.array(Image.open(path.parents[2] / f"labels/{path.parent.name}/{path.stem}.png"))
        known = truth != tdodif.IGNORE
        total += known.sum()
        both = skimage.segmentation.slic(image, 500, sigma=1), tdodif.slic(image, 500)
        for method, ids in enumerate(both):
            votes = np.zeros((ids.max() + 1, 256), int)
            np.add.at(votes, (ids[known], truth[known]), 1)
            right[method] += votes.max(1).sum()
            counts[method] += len(np.unique(ids)) / len(paths)
    theirs, ours = (f"{r / total:.2%} with {n:.0f}" for r, n in zip(right, counts, strict=True))
    return "achievable accuracy on CamVid, asking for 500 superpixels", theirs, ours
