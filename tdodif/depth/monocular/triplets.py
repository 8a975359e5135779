"""Batches of three consecutive frames."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from tdodif.data.camera import Camera
from tdodif.data.images import Size, read_image, resize_image


@dataclass(frozen=True)
class Triplets:
    """Maps a step to its batch, whichever process asks and whatever was asked before.

    Frames are resized to `size`, cut to a random `crop` no larger than that, and mirrored half
    of the time. A batch holds uint8 RGB `frames` (B, 3 frames, 3, h, w), and their float32
    `intrinsics` (B, 4) in the units of `photometric`.
    """

    paths: Sequence[tuple[Path, Path, Path]]  # previous, frame, next
    field_of_view: float  # degrees across the whole frame
    size: Size
    crop: Size
    batch_size: int
    seed: int

    def __call__(self, step: int) -> dict[str, Tensor]:
        rng = np.random.default_rng([self.seed, step])
        frames, intrinsics = zip(*(self._sample(rng) for _ in range(self.batch_size)), strict=True)
        return {
            "frames": torch.from_numpy(np.stack(frames)).permute(0, 1, 4, 2, 3).contiguous(),
            "intrinsics": torch.tensor(intrinsics, dtype=torch.float32),
        }

    def _sample(self, rng: np.random.Generator) -> tuple[np.ndarray, list[float]]:
        images = [read_image(path) for path in self.paths[int(rng.integers(len(self.paths)))]]
        frames = np.stack([resize_image(image, self.size) for image in images])
        if rng.random() < 0.5:
            frames = frames[:, :, ::-1]

        size, crop = np.array(self.size), np.array(self.crop)
        top, left = corner = rng.integers(size - crop + 1)
        original = images[1].shape[:2]
        focal = Camera.from_field_of_view(self.field_of_view, original).fx * size / original
        fy, fx = 2 * focal / crop
        cy, cx = 2 * (size / 2 - corner) / crop - 1
        return frames[:, top : top + crop[0], left : left + crop[1]], [fx, fy, cx, cy]
