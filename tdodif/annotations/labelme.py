"""Labelme's JSON files, one for each image."""

import base64
import io
import math
from collections.abc import Iterator, Mapping
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np
from PIL import Image, ImageDraw

from tdodif.annotations.polygons import trace
from tdodif.annotations.regions import BACKGROUND, Json, Layer, UnusableError, check_size
from tdodif.data.classes import IGNORE, Classes
from tdodif.data.images import Size
from tdodif.files import write_json

# As in Labelme's own converters.
_OWN_BACKGROUND = "_background_"
_LINE_WIDTH = 10
_POINT_RADIUS = 5


def by_image(document: Any) -> dict[str, Json] | None:
    if not (isinstance(document, dict) and {"shapes", "imagePath"} <= {*document}):
        return None
    return {document["imagePath"].replace("\\", "/"): document} if document["shapes"] else {}


def layers(document: Json, size: Size) -> Iterator[Layer]:
    check_size(document.get("imageHeight"), document.get("imageWidth"), size)
    for shape in document["shapes"]:
        name = BACKGROUND if shape["label"] == _OWN_BACKGROUND else shape["label"]
        yield name, _mask(shape, size)


def _mask(shape: Json, size: Size) -> np.ndarray:
    mask = Image.new("1", size[::-1])
    pen = ImageDraw.Draw(mask)
    points = [(x, y) for x, y in shape["points"]]
    match shape.get("shape_type") or "polygon":
        case "polygon" | "oriented_rectangle":
            if len(points) > 2:  # a stray double click leaves fewer
                pen.polygon(points, fill=1, outline=1)
        case "rectangle":
            xs, ys = zip(*points, strict=True)
            pen.rectangle((min(xs), min(ys), max(xs), max(ys)), fill=1, outline=1)
        case "circle":
            pen.circle(points[0], math.dist(*points), fill=1, outline=1)
        case "point":
            pen.circle(points[0], _POINT_RADIUS, fill=1, outline=1)
        case "line" | "linestrip":
            pen.line(points, fill=1, width=_LINE_WIDTH)
        case "mask":
            with Image.open(io.BytesIO(base64.b64decode(shape["mask"]))) as stored:
                patch = Image.fromarray(np.asarray(stored) > 0)
            mask.paste(patch, (int(points[0][0]), int(points[0][1])))
        case other:
            raise UnusableError(
                f"has a '{shape['label']}' of the unknown shape '{other}'. Draw it as a polygon."
            )
    return np.asarray(mask)


def write(folder: Path, labels: Mapping[str, np.ndarray], classes: Classes) -> None:
    for name, ids in labels.items():
        shapes = [
            {
                "label": _OWN_BACKGROUND if class_id == IGNORE else classes.names[class_id],
                "points": corners.astype(float).tolist(),
                "group_id": None,
                "shape_type": "polygon",
                "flags": {},
            }
            for class_id, corners in trace(ids)
        ]
        document = {
            "version": "5.4.1",
            "flags": {},
            "shapes": shapes,
            "imagePath": "../" * (name.count("/") + 1) + f"images/{name}",
            "imageData": None,
            "imageHeight": ids.shape[0],
            "imageWidth": ids.shape[1],
        }
        write_json(folder / "labelme" / PurePosixPath(name).with_suffix(".json"), document)
