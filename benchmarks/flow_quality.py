"""Measure the weight-free flow against plain DIS with a forward-backward check of 1.5 pixels."""

import re
import time
from collections.abc import Callable, Sequence
from itertools import pairwise
from pathlib import Path

import cv2
import numpy as np
from PIL import Image
from sklearn.metrics import jaccard_score

from tdodif.data.maps import Flow
from tdodif.flow.consistency import destinations, lands_inside, warp
from tdodif.flow.dis import dis_flow

THRESHOLD = 0.5
CLASSES = 11
FRAME_STEP = 30  # CamVid's frame numbers, one second apart
DRIVES = {"fog": "fog/train", "dusk": "dusk/train", "day": "day"}

Method = Callable[[np.ndarray, np.ndarray], Flow]
Pair = tuple[Path, Path]


def plain_dis(far: np.ndarray, near: np.ndarray) -> Flow:
    """The baseline."""
    a, b = (cv2.cvtColor(frame, cv2.COLOR_RGB2GRAY) for frame in (far, near))
    search = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_MEDIUM)
    forward, backward = search.calc(a, b, None), search.calc(b, a, None)
    returns = np.linalg.norm(forward + warp(backward, forward), axis=2) < 1.5
    return Flow(forward, (returns & lands_inside(forward)).astype(np.float32))


def read(path: Path) -> np.ndarray:
    with Image.open(path) as image:
        return np.array(image)


def read_labels(frame: Path) -> np.ndarray:
    return read(frame.parents[2] / "labels" / frame.parent.name / f"{frame.stem}.png")


def consecutive_pairs(split: Path) -> list[Pair]:
    """The frames of a CamVid split that are one second apart."""

    def number(frame: Path) -> int:
        return int(re.findall(r"\d+", frame.stem)[-1])

    pairs = pairwise(sorted(split.glob("images/*/*.jpg")))
    return [
        (a, b) for a, b in pairs if a.parent == b.parent and number(b) - number(a) == FRAME_STEP
    ]


def unrelated_pairs(data: Path) -> list[Pair]:
    """Cuts within a drive, to the frame half of it away, and from real fog to rendered fog."""
    drives = [sorted(data.glob(f"camvid/{split}/images/*/*.jpg")) for split in DRIVES.values()]
    pairs = []
    for frames in drives:
        half = len(frames) // 2
        pairs += [(frames[i], frames[i + half]) for i in range(0, half, half // 12)]
    return pairs + list(zip(sorted(data.glob("real-fog/*.jpg"))[::8], drives[0][::25], strict=True))


def carry_labels(method: Method, pairs: Sequence[Pair]) -> tuple[float, float, float]:
    """Fetch the near frames' true labels along the trusted flow, and compare with the far ones'.

    Returns:
        The percentage of all pixels that are trusted, the mean IoU in percent of those that have a
        label in both frames, and the CPU seconds of `method` per pair.
    """
    counts, kept, seconds = np.zeros(CLASSES**2), [], 0.0
    for far, near in pairs:
        frames = read(far), read(near)
        started = time.process_time()
        vectors, confidence = method(*frames)
        seconds += time.process_time() - started
        truth, trusted = read_labels(far), confidence > THRESHOLD
        carried = cv2.remap(read_labels(near), destinations(vectors), None, cv2.INTER_NEAREST)
        scored = trusted & (truth < CLASSES) & (carried < CLASSES)
        cells = truth[scored].astype(int) * CLASSES + carried[scored]
        counts += np.bincount(cells, minlength=CLASSES**2)
        kept.append(trusted.mean())
    true, found = np.divmod(np.arange(CLASSES**2), CLASSES)
    present = np.unique(true[counts > 0])
    iou = jaccard_score(true, found, labels=present, average="macro", sample_weight=counts)
    return 100 * float(np.mean(kept)), 100 * iou, seconds / len(pairs)


def end_point_error(method: Method, folder: Path) -> float:
    """The mean error in pixels wherever KITTI knows the true flow, trusted or not."""
    valid, dy, dx = cv2.split(cv2.imread(str(folder / "flow_gt.png"), cv2.IMREAD_UNCHANGED))
    truth = (np.dstack([dx, dy]).astype(np.float32) - 32768) / 64
    vectors = method(read(folder / "frame1.png"), read(folder / "frame2.png")).vectors
    return float(np.linalg.norm(vectors - truth, axis=2)[valid > 0].mean())


def trusted_share(method: Method, pairs: Sequence[Pair]) -> float:
    """The percentage of pixels that are trusted, with all frames at 480x360."""
    shares = []
    for pair in pairs:
        far, near = (cv2.resize(read(p), (480, 360), interpolation=cv2.INTER_AREA) for p in pair)
        shares.append(np.mean(method(far, near).confidence > THRESHOLD))
    return 100 * float(np.mean(shares))


def measure(data: Path) -> list[tuple[str, str, str]]:
    """Rows of (what, plain DIS, ours), from the folder that holds camvid, kitti-flow, real-fog."""
    baseline, ours = (_measure(method, data) for method in (plain_dis, dis_flow))
    return [(what, baseline[what], ours[what]) for what in ours]


def _measure(method: Method, data: Path) -> dict[str, str]:
    results, seconds = {}, []
    for name, split in DRIVES.items():
        pairs = consecutive_pairs(data / "camvid" / split)
        kept, iou, cost = carry_labels(method, pairs[::5] if name == "day" else pairs)
        results[f"true labels carried, CamVid {name}"] = f"{kept:.1f}% kept at {iou:.1f} mean IoU"
        seconds.append(cost)
    return results | {
        "end-point error, KITTI": f"{end_point_error(method, data / 'kitti-flow'):.1f} px",
        "trusted between unrelated frames": f"{trusted_share(method, unrelated_pairs(data)):.2f}%",
        "CPU time per pair at 480x360": f"{np.mean(seconds):.2f} s",
    }
