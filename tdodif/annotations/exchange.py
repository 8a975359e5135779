"""Telling the tools' files apart, and handing each to its reader or writer."""

import json
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from tdodif.annotations import coco, cvat, label_studio, labelme, mapillary, roboflow
from tdodif.annotations.regions import Layer, Legend, Regions, UnusableError, paint
from tdodif.data.classes import Classes
from tdodif.data.images import Size
from tdodif.errors import UserError, first_line


class _Export(NamedTuple):
    by_image: Mapping[str, Any]
    layers: Callable[[Any, Size], Iterable[Layer]]  # draws one value of by_image


def images_in(path: str) -> list[str] | None:
    """The images that a COCO, Label Studio or Labelme file annotates. None for other JSON."""
    export = _export(path)
    return None if export is None else list(export.by_image)


def read_regions(path: str, image: str, size: Size) -> Regions:
    """What was drawn on `image`, which is one of `images_in(path)` and has the given size."""
    export = _export(path)
    if export is None or image not in export.by_image:
        raise UserError(f"{path}: has no annotations of {image}. Label it, and export again.")
    with _reading(f"{path}: {image}"):
        return paint(export.layers(export.by_image[image], size), size)


def read_legend(path: str) -> Legend:
    """The names of the ids and colours that CVAT's, Roboflow's or Mapillary's masks hold."""
    readers = {".csv": roboflow.legend, ".json": mapillary.legend}
    read = readers.get(Path(path).suffix.lower(), cvat.legend)
    with _reading(f"{path}:"):
        legend = read(Path(path).read_text(encoding="utf-8-sig"))
    if not legend:
        raise UserError(
            f"{path}: lists no classes. Use CVAT's labelmap.txt, Roboflow's _classes.csv or "
            "Mapillary Vistas' config.json as it came."
        )
    return legend


def write_for_tools(folder: Path, labels: Mapping[str, np.ndarray], classes: Classes) -> None:
    """Write prefilled labels of the files in `folder/images` in the form that each tool imports."""
    in_order = dict(sorted(labels.items()))
    for tool in (cvat, label_studio, labelme):
        tool.write(folder, in_order, classes)


def _export(path: str) -> _Export | None:
    with _reading(f"{path}:"):
        status = Path(path).stat()
        return _parse(path, status.st_mtime_ns, status.st_size)


@lru_cache(maxsize=8)  # training reads from the same few files thousands of times
def _parse(path: str, _modified: int, _length: int) -> _Export | None:
    try:
        document = json.loads(Path(path).read_bytes())
    except ValueError as error:
        raise UserError(f"{path}: is no valid JSON ({error}). Export it again.") from None
    for tool in (coco, labelme, label_studio):
        if (by_image := tool.by_image(document)) is not None:
            return _Export(by_image, tool.layers)
    return None


@contextmanager
def _reading(subject: str) -> Iterator[None]:
    """Other programs wrote these files, so any field may be missing or of another type."""
    try:
        yield
    except UnusableError as error:
        raise UserError(f"{subject} {error}") from None
    except (ArithmeticError, AttributeError, LookupError, OSError, TypeError, ValueError) as error:
        reason = f"{error} is missing" if isinstance(error, KeyError) else first_line(error)
        raise UserError(f"{subject} cannot be read ({reason}). Export the labels again.") from None
