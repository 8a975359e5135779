"""Depth maps that the user already has."""

import zlib
from pathlib import Path
from typing import Literal

import cv2
import numpy as np
from scipy.io import loadmat
from scipy.io.matlab import MatReadError

from tdodif.data.camera import Camera
from tdodif.errors import UserError

Encoding = Literal[
    "metres", "centimetres", "millimetres", "cityscapes_disparity", "normalised_disparity"
]

SATURATED = 65535


def read_depth(path: Path, encoding: Encoding, camera: Camera | None = None) -> np.ndarray:
    """Read float32 (H, W) depth in metres, with inf for infinitely far and NaN for unknown.

    - `metres`: floats in a .npy, a TIFF, or a .mat's `depth_map`. Zero or less is unknown.
    - `centimetres`, `millimetres`: a 16-bit PNG. 0 is unknown, and 65535 infinitely far.
    - `cityscapes_disparity`: a 16-bit PNG of 256 * pixels + 1. 0 is unknown. Needs `camera`.
    - `normalised_disparity`: CorDA's monocular 16-bit PNG. 0 is infinitely far.
    """
    stored = _load(path)
    kind, wanted = (np.floating, "floats") if encoding == "metres" else (np.uint16, "uint16")
    if not np.issubdtype(stored.dtype, kind):
        raise UserError(
            f"{path}: holds {stored.dtype}, but the depth encoding '{encoding}' needs {wanted}."
        )
    values = np.ascontiguousarray(stored, np.float32)
    known = np.where(values > 0, values, np.nan)
    match encoding:
        case "metres":
            return known
        case "centimetres":
            return np.where(values == SATURATED, np.inf, known / 100)
        case "millimetres":
            return np.where(values == SATURATED, np.inf, known / 1000)
        case "cityscapes_disparity":
            if camera is None:
                raise UserError(f"{path}: Cityscapes disparity needs the frame's camera file.")
            return camera.depth((known - 1) / 256)
        case "normalised_disparity":
            # The depth whose CorDA label, 655.36 / (z + 0.01), is the published value / 256 + 1.
            return np.where(values == 0, np.inf, 655.36 / (values / 256 + 1) - 0.01)


def _load(path: Path) -> np.ndarray:
    """The file's one map (H, W), in the type that it is stored in."""
    try:
        array = _decode(path)
    except (OSError, EOFError, ValueError, zlib.error, cv2.error) as error:
        raise UserError(f"{path}: cannot be read as a depth map ({error}).") from error
    # SYNTHIA repeats its map in all three channels.
    if array.ndim == 3 and array.shape[2] in (1, 3):
        first = array[..., :1]
        if np.array_equal(array, np.broadcast_to(first, array.shape), equal_nan=True):
            array = first[..., 0]
    if array.ndim != 2 or not array.size:
        raise UserError(f"{path}: has shape {array.shape}, not one depth value for each pixel.")
    return array


def _decode(path: Path) -> np.ndarray:
    with path.open("rb") as file:
        match path.suffix.lower():
            case ".npy":
                return np.lib.format.read_array(file)
            case ".mat":
                try:
                    return loadmat(file)["depth_map"]
                except (KeyError, IndexError, MatReadError, NotImplementedError) as error:
                    raise ValueError("expected `depth_map`, saved by MATLAB with -v7") from error
            case _:
                # Pillow would cut a 16-bit colour PNG down to 8 bits.
                image = cv2.imdecode(np.frombuffer(file.read(), np.uint8), cv2.IMREAD_UNCHANGED)
                if image is None:
                    raise ValueError("not an intact PNG or TIFF")
                return image
