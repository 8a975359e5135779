"""A random view of a frame: one zoom, crop and flip, applied alike to all that belongs to it."""

from dataclasses import dataclass, replace

import numpy as np

from tdodif.data.images import Size, resize_image, resize_map

_GREY = 128


@dataclass(frozen=True)
class View:
    scaled: Size  # of the whole frame, after zooming
    corner: tuple[int, int]  # the crop's top left pixel in the scaled frame
    crop: Size
    flip: bool

    @classmethod
    def draw(
        cls, rng: np.random.Generator, size: Size, crop: Size, zoom: tuple[float, float]
    ) -> "View":
        factor = np.exp(rng.uniform(*np.log(sorted(zoom))))
        height, width = (max(1, round(side * factor)) for side in size)
        top, left = rng.integers(np.maximum(np.subtract((height, width), crop), 0) + 1).tolist()
        return cls((height, width), (top, left), crop, flip=bool(rng.random() < 0.5))

    def centred_on(self, point: np.ndarray) -> "View":
        """The same zoom and flip, around a (y, x) given as shares of the frame."""
        slack = np.maximum(np.subtract(self.scaled, self.crop), 0)
        corner = np.clip(np.rint(point * self.scaled - np.divide(self.crop, 2)), 0, slack)
        return replace(self, corner=(int(corner[0]), int(corner[1])))

    def of_image(self, image: np.ndarray) -> np.ndarray:
        return self._cut(resize_image(image, self.scaled), _GREY)

    def of_map(self, values: np.ndarray, outside: float) -> np.ndarray:
        """For (H, W) labels, ids or depths of any size. `outside` pads a small frame."""
        return self._cut(resize_map(values, self.scaled), outside)

    def of_points(self, points: np.ndarray) -> np.ndarray:
        """(N, 2) points (y, x), from shares of the frame to shares of the crop."""
        moved = (points * self.scaled - self.corner) / self.crop
        return moved * (1, -1) + (0, 1) if self.flip else moved

    def _cut(self, scaled: np.ndarray, outside: float) -> np.ndarray:
        (top, left), (height, width) = self.corner, self.crop
        part = scaled[top : top + height, left : left + width]
        result = np.full((height, width, *scaled.shape[2:]), outside, scaled.dtype)
        (result[:, ::-1] if self.flip else result)[: part.shape[0], : part.shape[1]] = part
        return result
