"""The part of each frame that shows the recording car, or a caption."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Annotated

import numpy as np

from tdodif.contents import BY_CONTENT
from tdodif.data.images import Size, read_image, resize_map
from tdodif.data.manifest import Frame
from tdodif.files import read_table

MASKS_TABLE = "masks.csv"

Hide = Callable[[Frame, np.ndarray, float], None]
"""Overwrites the bonnet's pixels in an (H, W) map of a frame."""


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


def found_bonnet(folder: Path, frame: Frame, size: Size) -> Bonnet:
    """What the `bonnet` rule found for this frame's camera."""
    table = folder / MASKS_TABLE
    name = _masks(table.absolute(), table.stat().st_mtime_ns).get((frame.sequence, *map(str, size)))
    return Bonnet(mask=str(folder / name) if name else None)


@lru_cache(maxsize=4)
def _masks(table: Path, written: int) -> dict[tuple[str, ...], str]:
    return {(r["sequence"], r["height"], r["width"]): r["mask"] for r in read_table(table)}


@lru_cache(maxsize=8)
def _covered(mask: str, size: Size) -> np.ndarray:
    brightness = read_image(mask).max(axis=2)
    return resize_map(brightness, size) > brightness.max() / 2  # 0 and 1 work as well as 0 and 255
