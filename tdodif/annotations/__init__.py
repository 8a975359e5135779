"""The files of labelling tools, in and out: CVAT, Label Studio, Labelme, Roboflow and COCO."""

from tdodif.annotations.exchange import images_in, read_legend, read_regions, write_for_tools
from tdodif.annotations.mapillary import cityscapes_name
from tdodif.annotations.regions import BACKGROUND, Regions

__all__ = [
    "BACKGROUND",
    "Regions",
    "cityscapes_name",
    "images_in",
    "read_legend",
    "read_regions",
    "write_for_tools",
]
