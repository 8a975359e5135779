"""Label files in each of their encodings, to and from (H, W) uint8 maps of train ids."""

from pathlib import Path

import cv2
import numpy as np
from PIL import Image, ImageOps

from tdodif.data.classes import IGNORE, LABEL_IDS, Classes
from tdodif.data.images import open_image
from tdodif.data.legend import UNKNOWN, Legend
from tdodif.errors import UserError

MAP_IT = "Check `classes`, or send each to a class or to null with the data set's `mapping`."


def read_labels(
    path: str | Path, classes: Classes, encoding: str, legend: Legend | None = None
) -> np.ndarray:
    """Train ids, with IGNORE for none. Any value that is not defined is an error."""
    legend = legend or Legend()
    with open_image(path) as image:
        ImageOps.exif_transpose(image, in_place=True)
        if encoding == "colours":
            return _by_colour(path, np.asarray(image.convert("RGB")), classes, legend)
        if encoding == "synthia":  # the red channel of 16-bit RGB, which Pillow would truncate
            bgr = np.asarray(cv2.imdecode(np.fromfile(path, np.uint8), cv2.IMREAD_UNCHANGED))
            stored = np.atleast_3d(bgr)[..., :3][..., -1:]
        else:
            stored = np.atleast_3d(np.asarray(image))[..., :3]
    if stored.shape[2] == 3 and not is_grey(stored):
        raise UserError(f"{path}: is in colour, not {encoding}. Set `encoding: colours`.")
    labels = _by_id(stored[..., 0], legend.by_id(encoding, classes))
    if (unknown := labels == UNKNOWN).any():
        values = legend.describe(np.unique(stored[..., 0][unknown])[:8].tolist(), encoding)
        raise UserError(
            f"{path}: has label values {values} outside the {len(classes)} classes, as {encoding}. "
            f"Check `encoding` (train_ids, label_ids or colours). {MAP_IT}"
        )
    return labels


def is_grey(rgb: np.ndarray) -> bool:
    return bool((rgb == rgb[..., :1]).all())


def _by_id(stored: np.ndarray, ids: dict[int, int]) -> np.ndarray:
    table = np.full(max(255, *ids) + 2, UNKNOWN, np.uint8)
    table[list(ids)] = list(ids.values())
    if stored.dtype == np.uint8:
        return cv2.LUT(stored, table[:256])
    return table[np.clip(stored.astype(np.int64), -1, len(table) - 1)]


def _by_colour(path: str | Path, rgb: np.ndarray, classes: Classes, legend: Legend) -> np.ndarray:
    labels = np.full(rgb.shape[:2], UNKNOWN, np.uint8)
    packed = rgb @ np.array([65536, 256, 1], np.int32)
    for (red, green, blue), label in legend.by_colour(classes).items():
        labels[packed == 65536 * red + 256 * green + blue] = label
    if (unknown := labels == UNKNOWN).any():
        colours = legend.describe(np.unique(rgb[unknown], axis=0)[:8].tolist())
        raise UserError(f"{path}: has the colours {colours}, which are no class's. {MAP_IT}")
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
