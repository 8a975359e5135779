"""A drive down the street: the camera's path, and what it sees."""

from typing import NamedTuple

import cv2
import numpy as np

from tdodif.data.camera import Camera
from tdodif.data.fog import scatter, transmittance
from tdodif.data.street.rays import cast, directions
from tdodif.data.street.scene import CLASS_OF, CLASSES, solids_ahead
from tdodif.data.street.surfaces import shade

FIELD_OF_VIEW = 64.0  # degrees
EYE_HEIGHT = 1.7  # metres
SPEED = 1.0  # metres a frame
FOG_LIGHT = np.array([0.80, 0.81, 0.83], np.float32)


class View(NamedTuple):
    """One frame. Labels and depth are those of each pixel's centre, whatever the fog."""

    image: np.ndarray  # uint8 RGB (H, W, 3)
    labels: np.ndarray  # uint8 (H, W), indices into CLASSES
    depth: np.ndarray  # float32 (H, W), z in metres, inf for the sky


def street_camera(size: tuple[int, int]) -> Camera:
    """The camera that takes frames of `size` (height, width)."""
    return Camera.from_field_of_view(FIELD_OF_VIEW, size)


def render(seed: int, index: int, size: tuple[int, int], fog: float = 0.0) -> View:
    """Frame `index` of the street `seed`, at `size` (height, width), in `fog` per metre."""
    # Rays pass through each pixel's centre, edges and corners, and are averaged to antialias.
    fine = (2 * size[0] + 1, 2 * size[1] + 1)
    focal = 2 * street_camera(size).fx
    camera = Camera(focal, focal, size[1], size[0])
    centres = np.s_[1::2, 1::2]

    eye, axes = _pose(seed, index)
    solids = solids_ahead(seed, eye)
    hits = cast(solids, camera, fine, axes)
    radiance = shade(solids, directions(camera, fine, axes), hits, 1 / focal)
    transmitted = transmittance(camera.distance(hits.depth), fog)
    radiance = scatter(radiance, transmitted, FOG_LIGHT[:, None, None])
    image = np.dstack([cv2.GaussianBlur(channel, (3, 3), 0)[centres] for channel in radiance])

    names = [*(CLASS_OF[material] for material in solids.material), "sky"]  # a miss indexes -1
    labels = np.array([CLASSES.index(name) for name in names], np.uint8)[hits.solid[centres]]
    return View(np.rint(255 * image).astype(np.uint8), labels, hits.depth[centres].copy())


def true_flow(seed: int, index: int, size: tuple[int, int]) -> tuple[np.ndarray, np.ndarray]:
    """Where each pixel of frame `index` goes in the next frame.

    Returns float32 (H, W, 2) vectors (dx, dy) in pixels, and a bool (H, W) that is false where
    the point leaves the image, is hidden, or lands between pixels of different surfaces.
    """
    camera = street_camera(size)
    (eye, axes), (next_eye, next_axes) = _pose(seed, index), _pose(seed, index + 1)
    # Inverse depth lets the sky, at zero, follow the same formula as everything else.
    inverse = 1 / cast(solids_ahead(seed, eye), camera, size, axes).depth
    next_inverse = 1 / cast(solids_ahead(seed, next_eye), camera, size, next_axes).depth

    rays = np.dstack(np.broadcast_arrays(*directions(camera, size, axes)))
    moved = (rays + inverse[..., None] * (eye - next_eye)) @ next_axes.T
    landing = moved[..., :2] / moved[..., 2:] * (camera.fx, camera.fy) + (camera.cx, camera.cy)
    x, y = landing.astype(np.float32).transpose(2, 0, 1)
    found = cv2.remap(next_inverse, x, y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
    inside = (x >= 0) & (x <= size[1] - 1) & (y >= 0) & (y <= size[0] - 1)
    visible = inside & np.isclose(found, inverse / moved[..., 2], rtol=0.02, atol=1e-4)
    rows, columns = np.indices(size, np.float32)
    return np.dstack([x - columns, y - rows]), visible


def _pose(seed: int, index: int) -> tuple[np.ndarray, np.ndarray]:
    """The camera's position (3,), and its right, down and forward directions as rows (3, 3)."""
    z = SPEED * index
    drift, turn, bounce = np.sin(z / np.array([11, 7, 3]) + seed)
    yaw = 0.04 * turn
    axes = [[np.cos(yaw), 0, -np.sin(yaw)], [0, -1, 0], [np.sin(yaw), 0, np.cos(yaw)]]
    return np.array([0.5 + 0.7 * drift, EYE_HEIGHT + 0.02 * bounce, z]), np.array(axes)
