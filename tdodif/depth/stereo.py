"""Dense depth from a stereo pair, after the method behind Foggy Cityscapes' depth maps.

Planes are fitted to inverse depth, in which a flat surface really is linear in x and y, and by
least median of squares, which needs no threshold. The original runs RANSAC on depth itself.
"""

import math

import cv2
import numpy as np
from scipy.spatial.distance import cdist

from tdodif.data.camera import Camera
from tdodif.errors import UserError
from tdodif.labels.superpixels import COMPACTNESS, slic

BLOCK = 5  # the side of the matched window, in pixels
SUPERPIXELS = 2048
FEWEST_KNOWN, SHARE_KNOWN = 20, 0.6  # what a superpixel needs to fit a plane of its own
TRIALS = 32


def stereo_depth(left: np.ndarray, right: np.ndarray, camera: Camera) -> np.ndarray:
    """The left view's float32 (H, W) depth in metres, from rectified uint8 RGB (H, W, 3) views."""
    return fill_holes(camera.depth(match(left, right)), left)


def match(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """Semi-global matching: float32 (H, W) disparity in pixels, NaN where there is no match.

    The search covers an eighth of the width, which on Cityscapes is everything beyond 2 m.
    """
    if left.shape != right.shape:
        raise UserError(f"A stereo pair's views differ in shape: {left.shape} and {right.shape}.")
    reach = 16 * math.ceil(left.shape[1] / 8 / 16)
    matcher = cv2.StereoSGBM.create(
        numDisparities=reach,
        blockSize=BLOCK,
        P1=8 * 3 * BLOCK**2,
        P2=32 * 3 * BLOCK**2,
        disp12MaxDiff=1,
        uniquenessRatio=10,
        speckleWindowSize=100,
        speckleRange=2,
        mode=cv2.STEREO_SGBM_MODE_SGBM_3WAY,
    )
    # OpenCV gives up on the first `reach` columns, so those are padding.
    padded = [np.pad(view, ((0, 0), (reach, 0), (0, 0)), "edge") for view in (left, right)]
    disparity = matcher.compute(padded[0], padded[1])[:, reach:].astype(np.float32) / 16
    inside = (disparity >= 0) & (disparity <= np.arange(left.shape[1]))
    return np.where(inside, disparity, np.nan)


def fill_holes(depth: np.ndarray, image: np.ndarray) -> np.ndarray:
    """Replace the NaNs of float32 (H, W) `depth` by a plane for each superpixel of `image`.

    `image` is uint8 RGB (H, W, 3). Known pixels keep their value. The holes stay only if no
    superpixel at all has enough known pixels.
    """
    ids = slic(image, max(1, min(SUPERPIXELS, depth.size // (5 * FEWEST_KNOWN)))).ravel()
    y, x = np.indices(depth.shape).reshape(2, -1)
    points = np.column_stack([x, y, np.ones(depth.size)])
    inverse = 1 / depth.ravel()
    sizes = np.bincount(ids)

    planes = np.full((len(sizes), 3), np.nan)
    rng = np.random.default_rng(0)
    for index, pixels in enumerate(np.split(np.argsort(ids, kind="stable"), sizes.cumsum()[:-1])):
        known = pixels[~np.isnan(inverse[pixels])]
        if len(known) >= max(FEWEST_KNOWN, SHARE_KNOWN * len(pixels)):
            planes[index] = fit_plane(points[known], inverse[known], rng)

    lab = cv2.cvtColor(image.astype(np.float32) / 255, cv2.COLOR_RGB2Lab).reshape(-1, 3)
    per_pixel = COMPACTNESS / math.sqrt(depth.size / len(sizes))
    fields = (*lab.T, x * per_pixel, y * per_pixel)
    looks = np.column_stack([np.bincount(ids, field) / sizes for field in fields])
    planes = borrow_planes(planes, looks)

    holes = np.isnan(inverse)
    filled = depth.flatten()
    with np.errstate(divide="ignore"):
        filled[holes] = 1 / abs((planes[ids[holes]] * points[holes]).sum(1).clip(min=0))
    return filled.reshape(depth.shape)


def fit_plane(points: np.ndarray, values: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """The plane (3,) with `points @ plane ≈ values`, even if nearly half the values are wrong.

    `points` is (N, 3), with rows (x, y, 1).
    """
    samples = rng.integers(len(values), size=(TRIALS, 3))
    guesses = (np.linalg.pinv(points[samples]) @ values[samples, None])[..., 0]
    errors = abs(guesses @ points.T - values)
    medians = np.median(errors, axis=1)
    inliers = errors[medians.argmin()] <= 3 * medians.min()
    return np.linalg.lstsq(points[inliers], values[inliers])[0]


def borrow_planes(planes: np.ndarray, looks: np.ndarray) -> np.ndarray:
    """Fill the NaN rows of `planes` (N, 3) from the rows that are closest in `looks` (N, D).

    The closest pair goes first, and a row that has borrowed a plane can pass it on.
    """
    planes = planes.copy()
    lacking = np.isnan(planes[:, 0])
    costs = cdist(looks, looks, "sqeuclidean")
    offers = np.where(lacking, np.inf, costs)
    best, lender = offers.min(1), offers.argmin(1)
    while lacking.any():
        taker = np.flatnonzero(lacking)[best[lacking].argmin()]
        planes[taker], lacking[taker] = planes[lender[taker]], False
        closer = costs[taker] < best
        best[closer], lender[closer] = costs[taker, closer], taker
    return planes
