"""What the formats share: named masks, and the label map that they add up to."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from tdodif.data.classes import Colour
from tdodif.data.images import Size

BACKGROUND = "background"

Json = dict[str, Any]
Layer = tuple[str, np.ndarray]  # a label's name and its (H, W) boolean mask
Legend = dict[int | Colour, str]


class Regions(NamedTuple):
    ids: np.ndarray  # (H, W) uint8 or uint16 indices into names
    names: Sequence[str]  # names[0] is BACKGROUND: whatever nobody drew on


class UnusableError(Exception):
    """What is wrong with a file, and the remedy. The caller adds which file and image it is."""


def paint(layers: Iterable[Layer], size: Size) -> Regions:
    """Later layers cover earlier ones."""
    ids = np.zeros(size, np.uint16)
    indices = {BACKGROUND: 0}
    for name, mask in layers:
        ids[mask] = indices.setdefault(str(name), len(indices))
    return Regions(ids.astype(np.uint8) if len(indices) <= 256 else ids, tuple(indices))


def check_size(height: int | str | None, width: int | str | None, size: Size) -> None:
    if height and width and (int(height), int(width)) != tuple(size):
        raise UnusableError(
            f"was labelled at {width}x{height} pixels, but the image has {size[1]}x{size[0]}. "
            "Use the image that was labelled, neither resized nor rotated."
        )


def hex_colour(colour: Colour) -> str:
    return "#" + bytes(colour).hex()
