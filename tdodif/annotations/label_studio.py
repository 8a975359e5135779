"""Label Studio's tasks, as its JSON and JSON-MIN exports hold them."""

import json
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any
from urllib.parse import quote, unquote, urlsplit
from xml.etree import ElementTree

import numpy as np

from tdodif.annotations import brush, coco
from tdodif.annotations.regions import Json, Layer, UnusableError, check_size, hex_colour
from tdodif.data.classes import IGNORE, Classes
from tdodif.data.images import Size
from tdodif.files import atomic

_LOCAL_FILES = "/data/local-files/?d="
_UPLOAD = re.compile(r"^.*?\bupload/\d+/(?:[0-9a-f]{8}-)?")
_IMAGE = re.compile(r"\.(?:jpe?g|png|bmp|webp|tiff?|gif)(?:$|\?)", re.IGNORECASE)


def by_image(document: Any) -> dict[str, list[Json]] | None:
    """The regions of each image's latest annotation."""
    if not (isinstance(document, list) and document and all(map(_is_task, document))):
        return None
    annotated = [
        (_file_name(reference), annotation)
        for task in document
        if (reference := _image_reference(task.get("data", task)))
        for annotation in _annotations(task)
        if not annotation.get("was_cancelled")
    ]
    annotated.sort(key=lambda pair: pair[1].get("updated_at") or pair[1].get("created_at") or "")
    latest = {name: _regions(annotation) for name, annotation in annotated}
    return {name: regions for name, regions in sorted(latest.items()) if regions}


def _is_task(task: Any) -> bool:
    if not isinstance(task, dict):
        return False
    if isinstance(task.get("data"), dict):
        return "annotations" in task or "predictions" in task
    return "annotation_id" in task or ("id" in task and "image" in task)


def _image_reference(data: Json) -> str | None:
    """The labelling config chooses the field's name, which is "image" in every template."""
    if isinstance(data.get("image"), str):
        return data["image"]
    texts = (text for text in data.values() if isinstance(text, str))
    return next(filter(_IMAGE.search, texts), None)


def _file_name(reference: str) -> str:
    if _LOCAL_FILES in reference:
        name = reference.partition(_LOCAL_FILES)[2]
    else:
        name = _UPLOAD.sub("", urlsplit(reference).path if "://" in reference else reference)
    return unquote(name).replace("\\", "/").lstrip("/")


def _annotations(task: Json) -> list[Json]:
    if isinstance(task.get("data"), dict):
        return task.get("annotations") or []
    # JSON-MIN has a row for each annotation, and a list of regions for each drawing tool.
    lists = (field for field in task.values() if isinstance(field, list))
    values = [value for field in lists for value in field if isinstance(value, dict)]
    return [task | {"result": [{"value": value} for value in values]}]


def _regions(annotation: Json) -> list[Json]:
    """Choices, relations and regions without a label say nothing about any pixel's class."""
    flat = (result | result.get("value", {}) for result in annotation.get("result") or [])
    return [region for region in flat if _label(region) and "keypointlabels" not in region]


def _label(region: Json) -> str | None:
    return next(
        (names[0] for key, names in region.items() if key.endswith("labels") and names), None
    )


def layers(regions: list[Json], size: Size) -> Iterator[Layer]:
    for region in regions:
        check_size(region.get("original_height"), region.get("original_width"), size)
        if "rle" in region:
            mask = brush.decode(region["rle"], size)
        else:
            mask = coco.polygon_mask(_outline(region, size), size)
        yield str(_label(region)), mask


def _outline(region: Json, size: Size) -> np.ndarray:
    """A shape's corners in pixels. They are stored in per cent of the image's sides."""
    scale = np.array(size[::-1]) / 100
    if "points" in region:
        return np.array(region["points"]) * scale
    if "radiusX" in region:
        angles = np.radians(np.arange(360))
        offsets = np.c_[region["radiusX"] * np.cos(angles), region["radiusY"] * np.sin(angles)]
    elif "height" in region:
        offsets = np.array([[0, 0], [1, 0], [1, 1], [0, 1]]) * (region["width"], region["height"])
    else:
        raise UnusableError(
            f"has a '{_label(region)}' that is no brush mask, polygon, rectangle or ellipse. "
            "Draw it with one of these, and export again."
        )
    # Shapes turn clockwise about (x, y): an ellipse's centre, or a rectangle's first corner.
    angle = np.radians(region.get("rotation") or 0)
    turn = np.array([[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]])
    return (offsets * scale) @ turn + scale * (region["x"], region["y"])


def write(folder: Path, labels: Mapping[str, np.ndarray], classes: Classes) -> None:
    tasks = [_task(name, ids, classes) for name, ids in labels.items()]
    with atomic(folder / "label-studio.json") as partial:
        partial.write_text(json.dumps(tasks, separators=(",", ":")))

    view = ElementTree.Element("View")
    ElementTree.SubElement(view, "Image", name="image", value="$image", zoomControl="true")
    brushes = ElementTree.SubElement(view, "BrushLabels", name="label", toName="image")
    for name, colour in zip(classes.names, classes.colours, strict=True):
        ElementTree.SubElement(brushes, "Label", value=name, background=hex_colour(colour))
    ElementTree.indent(view)
    with atomic(folder / "label-studio.xml") as partial:
        partial.write_text(ElementTree.tostring(view, "unicode") + "\n", encoding="utf-8")


def _task(name: str, ids: np.ndarray, classes: Classes) -> Json:
    regions = [
        {
            "id": f"class{class_id}",
            "type": "brushlabels",
            "from_name": "label",
            "to_name": "image",
            "original_height": ids.shape[0],
            "original_width": ids.shape[1],
            "image_rotation": 0,
            "value": {
                "format": "rle",
                "rle": brush.encode(ids == class_id),
                "brushlabels": [classes.names[class_id]],
            },
        }
        for class_id in np.unique(ids).tolist()
        if class_id != IGNORE
    ]
    # Label Studio serves this if its document root is the folder that holds images/.
    return {
        "data": {"image": _LOCAL_FILES + quote(f"images/{name}", errors="surrogateescape")},
        "predictions": [{"model_version": "tdodif", "result": regions}],
    }
