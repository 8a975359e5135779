"""Label files in each of their encodings, to and from (H, W) uint8 maps of train ids."""

from contextlib import suppress
from pathlib import Path

import cv2
import numpy as np
from PIL import Image, ImageOps

from tdodif.data.classes import IGNORE, LABEL_IDS, SYNTHIA_IDS, Classes
from tdodif.data.images import open_image
from tdodif.errors import UserError

_UNKNOWN = 254  # never a class: see MAX_CLASSES


def read_labels(path: str | Path, classes: Classes, encoding: str = "") -> np.ndarray:
    """Train ids, with IGNORE for none. Any value that `encoding` does not define is an error.

    With no `encoding`, a file in colour is read by colour, and any other as train ids.
    """
    with open_image(path) as image:
        ImageOps.exif_transpose(image, in_place=True)
        if encoding == "synthia":  # the red channel of 16-bit RGB, which Pillow would truncate
            bgr = np.asarray(cv2.imdecode(np.fromfile(path, np.uint8), cv2.IMREAD_UNCHANGED))
            return _by_id(path, np.atleast_3d(bgr)[..., :3][..., -1], SYNTHIA_IDS, encoding)
        if encoding == "colours" or (not encoding and _is_coloured(image, classes)):
            return _by_colour(path, np.asarray(image.convert("RGB")), classes)
        stored = np.atleast_3d(np.asarray(image))[..., :3]
    if stored.shape[2] == 3 and not _is_grey(stored):
        raise UserError(f"{path}: is in colour, not {encoding}. Set `encoding: colours`.")
    if encoding == "label_ids":
        return _by_id(path, stored[..., 0], LABEL_IDS, encoding)
    train_ids = dict.fromkeys(classes.void_ids, IGNORE) | {i: i for i in range(len(classes))}
    return _by_id(path, stored[..., 0], train_ids, f"the {len(classes)} classes")


def is_read_by_colour(path: str | Path, classes: Classes) -> bool:
    """What `read_labels` decides with no `encoding`. False for a file that it would refuse."""
    with suppress(UserError), open_image(path) as image:
        return _is_coloured(image, classes)
    return False


def _is_grey(rgb: np.ndarray) -> bool:
    return bool((rgb == rgb[..., :1]).all())


def _colour_table(classes: Classes) -> dict[tuple[int, ...], int]:
    return {
        **dict.fromkeys(classes.void_colours, IGNORE),
        **{colour: index for index, colour in enumerate(classes.colours)},
    }


def _is_coloured(image: Image.Image, classes: Classes) -> bool:
    """Whether the colours carry the classes, rather than the numbers behind them."""
    if image.mode == "P":
        palette = np.reshape(image.getpalette() or [], (-1, 3)).tolist()
        table = _colour_table(classes)
        used = np.flatnonzero(image.histogram()[: len(palette)])
        shown = {index: table.get(tuple(palette[index])) for index in used}
        # Image editors number a palette as they like, but keep its colours.
        renumbered = any(label not in (index, IGNORE) for index, label in shown.items())
        return renumbered and None not in shown.values()
    if image.mode not in ("RGB", "RGBA"):
        return False
    rgb = np.asarray(image)[..., :3]
    if not _is_grey(rgb):
        return True
    if not rgb.any():
        raise ValueError("all black is class 0 as ids but unlabelled as colours; set `encoding`")
    return bool(((rgb >= len(classes)) & ~np.isin(rgb, classes.void_ids)).any())


def _by_id(path: str | Path, stored: np.ndarray, ids: dict[int, int], scheme: str) -> np.ndarray:
    table = np.full(257, _UNKNOWN, np.uint8)
    table[list(ids)] = list(ids.values())
    if stored.dtype == np.uint8:
        labels = cv2.LUT(stored, table[:256])
    else:
        labels = table[np.clip(stored.astype(np.int64), -1, 256)]
    if (unknown := labels == _UNKNOWN).any():
        values = np.unique(stored[unknown])[:8].tolist()
        raise UserError(
            f"{path}: has label values {values} outside {scheme}. Check `classes`, and the data "
            "set's `encoding` (train_ids, label_ids or colours)."
        )
    return labels


def _by_colour(path: str | Path, rgb: np.ndarray, classes: Classes) -> np.ndarray:
    labels = np.full(rgb.shape[:2], _UNKNOWN, np.uint8)
    packed = rgb @ np.array([65536, 256, 1], np.int32)
    for (red, green, blue), label in _colour_table(classes).items():
        labels[packed == 65536 * red + 256 * green + blue] = label
    if (unknown := labels == _UNKNOWN).any():
        raise UserError(
            f"{path}: has the colour {rgb[unknown][0].tolist()}, which is no class's. "
            "Check `classes` and `palette`."
        )
    return labels


def colour_palette(classes: Classes) -> np.ndarray:
    """(256, 3) uint8: the colour of each label, black for none."""
    palette = np.zeros((256, 3), np.uint8)
    palette[: len(classes)] = classes.colours
    return palette


def overlay(image: np.ndarray, labels: np.ndarray, classes: Classes) -> np.ndarray:
    return cv2.addWeighted(image, 0.45, colour_palette(classes)[labels], 0.55, 0)


def write_labels(path: Path, labels: np.ndarray, classes: Classes) -> None:
    """A palette PNG: its values are the ids, and viewers show the classes' colours."""
    image = Image.fromarray(labels)
    image.putpalette(colour_palette(classes).tobytes())
    path.parent.mkdir(parents=True, exist_ok=True)
    image.save(path)


def to_label_ids(labels: np.ndarray) -> np.ndarray:
    """Cityscapes train ids as the label ids that its evaluation server expects."""
    table = np.zeros(256, np.uint8)
    for label_id, train_id in LABEL_IDS.items():
        if train_id != IGNORE:
            table[train_id] = label_id
    return table[labels]
