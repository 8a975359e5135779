"""The pinhole camera."""

import json
import math
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np

from tdodif.errors import UserError


@dataclass(frozen=True)
class Camera:
    """Intrinsics in pixels, with x to the right, y down and the first pixel's centre at (0, 0).

    `baseline` is the distance in metres to the other camera of a stereo rig.
    """

    fx: float
    fy: float
    cx: float
    cy: float
    baseline: float | None = None

    @classmethod
    def from_field_of_view(
        cls, degrees: float, size: tuple[int, int], baseline: float | None = None
    ) -> Self:
        """A centred camera that sees `degrees` across an image of `size` (height, width)."""
        height, width = size
        focal = width / 2 / math.tan(math.radians(degrees) / 2)
        return cls(focal, focal, (width - 1) / 2, (height - 1) / 2, baseline)

    @classmethod
    def from_cityscapes(cls, path: Path) -> Self:
        """Read one of Cityscapes' `*_camera.json` files."""
        try:
            fields = json.loads(path.read_bytes())
            fx, fy, cx, cy = (float(fields["intrinsic"][key]) for key in ("fx", "fy", "u0", "v0"))
            return cls(fx, fy, cx, cy, float(fields["extrinsic"]["baseline"]))
        except (OSError, ValueError, KeyError, TypeError) as error:
            raise UserError(
                f"{path}: cannot be read as a Cityscapes camera file ({error}). It must be JSON "
                "with the numbers intrinsic.fx, fy, u0 and v0, and extrinsic.baseline."
            ) from error

    def field_of_view(self, width: int) -> float:
        """Degrees across an image of `width` pixels."""
        return math.degrees(2 * math.atan(width / 2 / self.fx))

    def distance(self, depth: np.ndarray) -> np.ndarray:
        """The length of each pixel's ray, from its depth z. Both are float32 (H, W) in metres."""
        x = (np.arange(depth.shape[1], dtype=np.float32) - self.cx) / self.fx
        y = (np.arange(depth.shape[0], dtype=np.float32) - self.cy) / self.fy
        return depth * np.sqrt(1 + x**2 + y[:, None] ** 2)

    def depth(self, disparity: np.ndarray) -> np.ndarray:
        """Depth z in metres from disparity in pixels, both float32. Zero is infinitely far."""
        if self.baseline is None:
            raise UserError("Depth from disparity needs the camera's stereo baseline, in metres.")
        with np.errstate(divide="ignore"):
            return self.baseline * self.fx / disparity


def camera_of(
    file: str, size: tuple[int, int], degrees: float, baseline: float | None = None
) -> Camera:
    """From a frame's camera `file`, or if that is empty from the field of view."""
    if file:
        return Camera.from_cityscapes(Path(file))
    return Camera.from_field_of_view(degrees, size, baseline)
