"""A random view of a frame: one zoom, crop and flip, applied alike to all that belongs to it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import cv2
import numpy as np

from tdodif.data.images import Size, Window, read_image, resize_image, resize_map

_GREY = 128
_MILD = 1.5  # shrinking by less skips no pixel, so it needs no slow averaging


@dataclass(frozen=True)
class View:
    scaled: Size  # of the whole frame, after zooming
    corner: tuple[int, int]  # the crop's top left pixel in the scaled frame
    crop: Size
    flip: bool

    @classmethod
    def draw(
        cls, rng: np.random.Generator, size: Size, crop: Size, zoom: tuple[float, float]
    ) -> View:
        factor = np.exp(rng.uniform(*np.log(sorted(zoom))))
        height, width = (max(1, round(side * factor)) for side in size)
        top, left = rng.integers(np.maximum(np.subtract((height, width), crop), 0) + 1).tolist()
        return cls((height, width), (top, left), crop, flip=bool(rng.random() < 0.5))

    def centred_on(self, point: np.ndarray) -> View:
        """The same zoom and flip, around a (y, x) given as shares of the frame."""
        slack = np.maximum(np.subtract(self.scaled, self.crop), 0)
        corner = np.clip(np.rint(point * self.scaled - np.divide(self.crop, 2)), 0, slack)
        return replace(self, corner=(int(corner[0]), int(corner[1])))

    def window(self, size: Sequence[int]) -> Window:
        """The rows and columns that it shows of a picture of the frame that has this `size`."""
        spans = []
        for own, scaled, first, shown in zip(
            size, self.scaled, self.corner, self._shown, strict=False
        ):
            start = min(round(first * own / scaled), own - 1)
            spans.append(slice(start, max(round((first + shown) * own / scaled), start + 1)))
        return spans[0], spans[1]

    def of_file(self, path: str) -> np.ndarray:
        return self.of_window(read_image(path, self.scaled, self.window))

    def of_window(self, pixels: np.ndarray) -> np.ndarray:
        """For the pixels that `window` cuts out of an image."""
        if len(pixels) < _MILD * self._shown[0]:
            return self._placed(cv2.resize(pixels, self._shown[::-1]), _GREY)
        return self._placed(resize_image(pixels, self._shown), _GREY)

    def of_map(self, values: np.ndarray, outside: float) -> np.ndarray:
        """For (H, W) labels, ids or depths of any size. `outside` pads a small frame."""
        return self._placed(resize_map(values[self.window(values.shape)], self._shown), outside)

    def of_points(self, points: np.ndarray) -> np.ndarray:
        """(N, 2) points (y, x), from shares of the frame to shares of the crop."""
        moved = (points * self.scaled - self.corner) / self.crop
        return moved * (1, -1) + (0, 1) if self.flip else moved

    @property
    def _shown(self) -> Size:
        return min(self.crop[0], self.scaled[0]), min(self.crop[1], self.scaled[1])

    def _placed(self, part: np.ndarray, outside: float) -> np.ndarray:
        below, beside = np.subtract(self.crop, self._shown).tolist()
        if below or beside:
            widths = [(0, below), (0, beside), (0, 0)][: part.ndim]
            part = np.pad(part, widths, constant_values=outside)
        return cv2.flip(part, 1) if self.flip else np.ascontiguousarray(part)
