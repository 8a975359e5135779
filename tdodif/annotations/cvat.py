"""CVAT's "Segmentation mask 1.1", which is Pascal VOC with colours of the task's choosing."""

import io
import json
import re
import zipfile
from collections.abc import Iterator, Mapping
from pathlib import Path, PurePosixPath

import numpy as np
from PIL import Image

from tdodif.annotations.regions import BACKGROUND, Legend, UnusableError, hex_colour
from tdodif.data.classes import Classes, Colour
from tdodif.files import atomic, write_json

_HEADER = "# label:color_rgb:parts:actions"
# CVAT escapes nothing, so a name may hold colons or start like a comment.
_LABEL = re.compile(r"(?P<name>.+):(?P<colour>(?:\s*\d+\s*,){2}\s*\d+\s*|):[^:]*:[^:]*")


def legend(text: str) -> Legend:
    names: Legend = {}
    for index, label in enumerate(_labels(text)):
        name = names[index] = label["name"]
        if label["colour"]:
            red, green, blue = map(int, label["colour"].split(","))
            if (other := names.setdefault((red, green, blue), name)) != name:
                raise UnusableError(
                    f"'{other}' and '{name}' have the same colour, so the masks cannot tell them "
                    "apart. Give one of them another colour in CVAT, and export again."
                )
    return names


def _labels(text: str) -> Iterator[re.Match[str]]:
    for line in map(str.strip, text.splitlines()):
        if label := _LABEL.fullmatch(line):
            yield label
        elif line and not line.startswith("#"):  # skipping it would renumber all that follow
            raise UnusableError(f"has the line '{line}', which should be like 'road:128,64,128::'.")


def write(folder: Path, labels: Mapping[str, np.ndarray], classes: Classes) -> None:
    colours = _colours(classes)
    write_json(
        folder / "cvat-labels.json",
        [
            {"name": name, "color": hex_colour(colours[name]), "type": "any", "attributes": []}
            for name in classes.names
        ],
    )
    with atomic(folder / "cvat.zip") as partial, zipfile.ZipFile(partial, "w") as archive:
        for name, content in _members(labels, classes, colours):
            member = zipfile.ZipInfo(name)  # dated 1980, so that the bytes never change
            member.external_attr = 0o100644 << 16
            archive.writestr(member, content)


def _colours(classes: Classes) -> dict[str, Colour]:
    """CVAT tells labels apart by colour, and takes whichever is black for the background."""
    colours = {BACKGROUND: (0, 0, 0)}
    for name, (red, green, blue) in zip(classes.names, classes.colours, strict=True):
        nearest_first = ((red, green, blue ^ change) for change in range(256))
        colours.setdefault(name, next(c for c in nearest_first if c not in colours.values()))
    return colours


def _members(
    labels: Mapping[str, np.ndarray], classes: Classes, colours: Mapping[str, Colour]
) -> Iterator[tuple[str, str | bytes]]:
    if any(":" in name or name.startswith("#") or name != name.strip() for name in colours):
        # CVAT cannot read such names from a labelmap.txt, not even from its own.
        label_map = dict(enumerate(colours))
        meta = {"label_map": label_map, "segmentation_colors": list(colours.values())}
        yield "dataset_meta.json", json.dumps(meta)
    else:
        lines = [f"{name}:{red},{green},{blue}::" for name, (red, green, blue) in colours.items()]
        yield "labelmap.txt", "\n".join([_HEADER, *lines, ""])
    stems = [str(PurePosixPath(name).with_suffix("")) for name in labels]
    yield "ImageSets/Segmentation/default.txt", "".join(f"{stem}\n" for stem in stems)

    indices = np.zeros(256, np.uint8)
    indices[: len(classes)] = [list(colours).index(name) for name in classes.names]
    class_palette = np.array(list(colours.values()), np.uint8)
    object_palette = np.array([_voc_colour(index) for index in range(len(colours))], np.uint8)
    for stem, ids in zip(stems, labels.values(), strict=True):
        yield f"SegmentationClass/{stem}.png", _png(class_palette[indices[ids]])
        # Without objects, CVAT would make a shape of the background and ask for its label.
        yield f"SegmentationObject/{stem}.png", _png(object_palette[indices[ids]])


def _voc_colour(index: int) -> list[int]:
    """Pascal VOC deals an index's bits out to the three channels, from their top bits down."""
    return [
        sum((index >> (3 * place + channel) & 1) << (7 - place) for place in range(3))
        for channel in range(3)
    ]


def _png(pixels: np.ndarray) -> bytes:
    file = io.BytesIO()
    Image.fromarray(pixels).save(file, "PNG")
    return file.getvalue()
