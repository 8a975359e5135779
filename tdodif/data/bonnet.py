"""The part of each target frame that shows the recording car."""

from dataclasses import dataclass
from functools import lru_cache
from typing import Annotated

import numpy as np

from tdodif.contents import BY_CONTENT
from tdodif.data.images import Size, read_image, resize_map


@dataclass(frozen=True)
class Bonnet:
    rows: tuple[int, int] | None = None
    mask: Annotated[str, BY_CONTENT] | None = None

    def hide(self, values: np.ndarray, filler: float) -> None:
        """Overwrite the bonnet's pixels in an (H, W) map of the frame's own size."""
        if self.rows:
            values[slice(*self.rows)] = filler
        if self.mask:
            values[_covered(self.mask, values.shape)] = filler


@lru_cache(maxsize=4)
def _covered(mask: str, size: Size) -> np.ndarray:
    brightness = read_image(mask).max(axis=2)
    return resize_map(brightness, size) > brightness.max() / 2  # 0 and 1 work as well as 0 and 255
