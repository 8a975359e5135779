"""How accurate stereo and monocular depth are, beside simple baselines."""

import time
from collections.abc import Iterable, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import torch
from matplotlib import colormaps
from natsort import natsorted
from scipy.ndimage import distance_transform_edt
from skimage.data import stereo_motorcycle

from benchmarks.harness import Row
from tdodif.data.camera import Camera
from tdodif.data.images import Size, read_image, resize_image, write_image
from tdodif.data.street import render
from tdodif.data.street.drive import FIELD_OF_VIEW
from tdodif.depth.monocular import DepthNetwork, Triplets, ViewSynthesis, predict
from tdodif.depth.stereo import match, stereo_depth
from tdodif.training.loop import fit

STREET_SIZE = (64, 96)
FOG_SIZE = (108, 192)
RANGE = 50  # metres


def measure(data: Path) -> list[Row]:
    """Also draws the depth that is learnt on the real fog, in runs/real-fog-depth.png."""
    write_image(Path("runs/real-fog-depth.png"), picture(natsorted(data.glob("real-fog/*.jpg"))))
    return [*stereo_rows(), monocular_row()]


def stereo_rows() -> list[Row]:
    left, right, truth = stereo_motorcycle()
    camera = Camera(1, 1, 0, 0, baseline=1)  # so that depth is 1 / disparity
    matched, filled = match(left, right), 1 / stereo_depth(left, right, camera)
    nearest = distance_transform_edt(np.isnan(matched), return_distances=False, return_indices=True)

    def wrong(disparity: np.ndarray) -> str:
        return f"{np.mean(abs(disparity - truth)[np.isfinite(truth)] > 2):.1%}"

    large = [resize_image(view, (1024, 2048)) for view in (left, right)]
    start = time.process_time()
    stereo_depth(large[0], large[1], camera)
    seconds = time.process_time() - start
    empty = [f"{np.isnan(disparity).mean():.1%}" for disparity in (matched, filled)]
    return [
        ("stereo: empty pixels", f"{empty[0]} (matching alone)", empty[1]),
        ("stereo: off by over 2 px", f"{wrong(matched[*nearest])} (nearest valid)", wrong(filled)),
        ("stereo: CPU time at 2048x1024", "minutes (MATLAB, not run)", f"{seconds:.1f} s"),
    ]


def monocular_row() -> Row:
    """Train on one street and test on another. The baseline knows the first one's true depth."""
    seen = [render(0, index, STREET_SIZE) for index in range(300)]
    unseen = [render(1, index, STREET_SIZE) for index in range(0, 1000, 20)]
    network = train((view.image for view in seen), FIELD_OF_VIEW, STREET_SIZE, steps=1500)
    typical = np.median([view.depth for view in seen], axis=0).clip(max=RANGE)
    fixed = np.mean([relative_error(typical, view.depth) for view in unseen])
    learnt = np.mean(
        [relative_error(predict(network, view.image, STREET_SIZE), view.depth) for view in unseen]
    )
    what = f"monocular: median-scaled relative error within {RANGE} m"
    return what, f"{fixed:.3f} (one fixed depth map)", f"{learnt:.3f}"


def relative_error(depth: np.ndarray, truth: np.ndarray) -> float:
    """The mean of |depth - truth| / truth within range, after matching the medians."""
    depth, truth = depth[truth < RANGE], truth[truth < RANGE]
    return float(np.mean(abs(depth * np.median(truth) / np.median(depth) - truth) / truth))


def train(
    frames: Iterable[np.ndarray], field_of_view: float, size: Size, steps: int
) -> DepthNetwork:
    """A small depth network, trained from scratch on consecutive uint8 RGB frames of `size`."""
    torch.manual_seed(0)
    objective = ViewSynthesis(DepthNetwork("test_resnet", pretrained=False))
    optimizer = torch.optim.Adam(objective.parameters(), 2e-3)
    with TemporaryDirectory() as folder:
        paths = []
        for index, frame in enumerate(frames):
            paths.append(Path(folder, f"{index}.png"))
            write_image(paths[-1], frame)
        triplets = list(zip(paths, paths[1:], paths[2:], strict=False))
        crop = (size[0], size[1] * 5 // 6)
        batches = Triplets(triplets, field_of_view, size, crop, batch_size=4, seed=0)
        fit(objective, batches, optimizer, steps=steps, rate_factor=lambda done: 1 - done)
    return objective.depth


def picture(paths: Sequence[Path]) -> np.ndarray:
    """Train on a drive, and show four of its frames above their depth (brighter is nearer)."""
    frames = [resize_image(read_image(path), FOG_SIZE) for path in paths]
    network = train(frames, 60, FOG_SIZE, steps=500)
    shown = frames[:: len(frames) // 4][:4]
    depth = np.hstack([predict(network, frame, FOG_SIZE) for frame in shown])
    return np.vstack([np.hstack(shown), colormaps["magma"](4 / depth, bytes=True)[..., :3]])
