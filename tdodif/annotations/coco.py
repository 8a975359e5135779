"""COCO's instance format, which CVAT, Roboflow and Label Studio all export."""

import warnings
from collections import defaultdict
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from tdodif.annotations.regions import Json, Layer, UnusableError, check_size
from tdodif.data.images import Size


class Annotated(NamedTuple):
    image: Json
    annotations: list[Json]
    names: dict[int, str]


def by_image(document: Any) -> dict[str, Annotated] | None:
    if not (isinstance(document, dict) and {"images", "annotations", "categories"} <= {*document}):
        return None
    names = {category["id"]: category["name"] for category in document["categories"]}
    drawn = defaultdict(list)
    for annotation in document["annotations"]:
        if "segments_info" in annotation:  # the panoptic format, whose regions are in PNG files
            return None
        drawn[annotation["image_id"]].append(annotation)
    return {
        image["file_name"].replace("\\", "/"): Annotated(image, drawn[image["id"]], names)
        for image in document["images"]
        if image["id"] in drawn
    }


def layers(annotated: Annotated, size: Size) -> Iterator[Layer]:
    from pycocotools import mask as masks

    check_size(annotated.image.get("height"), annotated.image.get("width"), size)
    regions = []
    for annotation in annotated.annotations:
        if (name := annotated.names.get(annotation["category_id"])) is None:
            raise ValueError(f"category {annotation['category_id']} is not listed")
        if not annotation.get("segmentation"):
            raise UnusableError(
                f"has a '{name}' that is only a box, which does not say which pixels belong to "
                "it. Draw polygons or masks, and export them as COCO segmentation."
            )
        if runs := _run_lengths(annotation["segmentation"], size):
            z_order = int((annotation.get("attributes") or {}).get("z_order", 0))
            regions.append((z_order, -int(masks.area(runs)), name, runs))
    # COCO has no order, and a small region beneath a large one would not have been drawn.
    for _, _, name, runs in sorted(regions, key=lambda region: region[:2]):
        yield name, _decode(runs)


def polygon_mask(corners: np.ndarray, size: Size) -> np.ndarray:
    """The pixels whose centres lie inside. Pillow and OpenCV would add those on the outline."""
    runs = _run_lengths([corners.ravel().tolist()], size)
    return _decode(runs) if runs else np.zeros(size, bool)


def _decode(runs: Any) -> np.ndarray:
    from pycocotools import mask as masks

    with warnings.catch_warnings(action="ignore", category=DeprecationWarning):  # of NumPy 2
        return np.ascontiguousarray(masks.decode(runs), bool)


def _run_lengths(segmentation: Json | list[list[float]], size: Size) -> Any:
    """Compressed run lengths, from any of the three encodings. None if there is no area."""
    from pycocotools import mask as masks

    if isinstance(segmentation, list):
        # pycocotools would take two points for a box.
        polygons = [polygon for polygon in segmentation if len(polygon) >= 6]
        return masks.merge(masks.frPyObjects(polygons, *size)) if polygons else None
    height, width = segmentation["size"]
    check_size(height, width, size)
    if isinstance(segmentation["counts"], str):
        return segmentation
    if sum(segmentation["counts"]) != height * width:
        raise ValueError("a mask's run lengths do not add up to its size")
    return masks.frPyObjects(segmentation, *size)
