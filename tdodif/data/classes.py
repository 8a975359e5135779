"""Class names, their colours, and the numbering schemes of the public label files."""

import colorsys
from collections.abc import Sequence
from dataclasses import dataclass

IGNORE = 255  # "no label", in every label map
MAX_CLASSES = 254

Colour = tuple[int, int, int]

# name: (colour, Cityscapes label id, SYNTHIA id)
_CITYSCAPES: dict[str, tuple[Colour, int, int | None]] = {
    "road": ((128, 64, 128), 7, 3),
    "sidewalk": ((244, 35, 232), 8, 4),
    "building": ((70, 70, 70), 11, 2),
    "wall": ((102, 102, 156), 12, 21),
    "fence": ((190, 153, 153), 13, 5),
    "pole": ((153, 153, 153), 17, 7),
    "traffic light": ((250, 170, 30), 19, 15),
    "traffic sign": ((220, 220, 0), 20, 9),
    "vegetation": ((107, 142, 35), 21, 6),
    "terrain": ((152, 251, 152), 22, 16),
    "sky": ((70, 130, 180), 23, 1),
    "person": ((220, 20, 60), 24, 10),
    "rider": ((255, 0, 0), 25, 17),
    "car": ((0, 0, 142), 26, 8),
    "truck": ((0, 0, 70), 27, 18),
    "bus": ((0, 60, 100), 28, 19),
    "train": ((0, 80, 100), 31, 20),
    "motorcycle": ((0, 0, 230), 32, 12),
    "bicycle": ((119, 11, 32), 33, 11),
}
_CITYSCAPES_UNSCORED: tuple[Colour, ...] = (
    *((20, 20, 20), (111, 74, 0), (81, 0, 81), (250, 170, 160), (230, 150, 140)),
    *((180, 165, 180), (150, 100, 100), (150, 120, 90), (0, 0, 90), (0, 0, 110)),
)
_CAMVID: dict[str, Colour] = {
    "sky": (128, 128, 128),
    "building": (128, 0, 0),
    "pole": (192, 192, 128),
    "road": (128, 64, 128),
    "pavement": (60, 40, 222),
    "tree": (128, 128, 0),
    "sign": (192, 128, 128),
    "fence": (64, 64, 128),
    "car": (64, 0, 128),
    "pedestrian": (64, 64, 0),
    "bicyclist": (0, 128, 192),
}

# Stored value -> train id. GTA5 uses the label ids, and adds 34 for number plates.
LABEL_IDS = dict.fromkeys(range(35), IGNORE) | {
    label_id: train_id for train_id, (_, label_id, _) in enumerate(_CITYSCAPES.values())
}
SYNTHIA_IDS = dict.fromkeys(range(23), IGNORE) | {
    own: train_id for train_id, (_, _, own) in enumerate(_CITYSCAPES.values()) if own is not None
}


@dataclass(frozen=True)
class Classes:
    """The classes in id order, and the stored ids and colours that mean "no label"."""

    names: tuple[str, ...]
    colours: tuple[Colour, ...]
    void_ids: tuple[int, ...] = (IGNORE,)
    void_colours: tuple[Colour, ...] = ((0, 0, 0),)

    def __len__(self) -> int:
        return len(self.names)


CITYSCAPES = Classes(
    names=tuple(_CITYSCAPES),
    colours=tuple(colour for colour, _, _ in _CITYSCAPES.values()),
    void_colours=((0, 0, 0), *_CITYSCAPES_UNSCORED),
)
CAMVID = Classes(tuple(_CAMVID), tuple(_CAMVID.values()), void_ids=(len(_CAMVID), IGNORE))


def resolve_classes(names: str | Sequence[str], palette: Sequence[Colour] | None = None) -> Classes:
    """The classes that the `classes` and `palette` settings describe."""
    if isinstance(names, str):
        known = {"cityscapes": CITYSCAPES, "camvid": CAMVID}[names]
        return Classes(known.names, tuple(palette), known.void_ids) if palette else known
    return Classes(tuple(names), tuple(palette or _distinct_colours(len(names))))


def _distinct_colours(count: int) -> list[Colour]:
    golden_angle = 0.618034  # keeps every hue far from those before it
    colours = []
    for index in range(count):
        hue = (0.57 + index * golden_angle) % 1
        red, green, blue = colorsys.hsv_to_rgb(hue, 0.65, 0.95 - 0.2 * (index % 3))
        colours.append((round(255 * red), round(255 * green), round(255 * blue)))
    return colours
