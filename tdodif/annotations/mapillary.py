"""The classes of Mapillary Vistas v1.2 and v2.0."""

import json

from tdodif.annotations.regions import Legend

# The grouping of RobustNet (Choi et al., 2021), which work on domain generalisation shares. It is
# defined for v1.2, and the finer classes of v2.0 count as their nearest class in v1.2.
# A name also stands for those that continue it after "--". Any other class is left unlabelled.
TO_CITYSCAPES: dict[str, str] = {
    "construction--barrier--curb": "sidewalk",
    "construction--barrier--fence": "fence",
    "construction--barrier--wall": "wall",
    "construction--flat--road": "road",
    "construction--flat--sidewalk": "sidewalk",
    "construction--structure--building": "building",
    "human--person": "person",
    "human--rider": "rider",
    "marking--general": "road",
    "nature--sky": "sky",
    "nature--terrain": "terrain",
    "nature--vegetation": "vegetation",
    "object--manhole": "road",
    "object--support--pole": "pole",
    "object--support--utility-pole": "pole",
    "object--traffic-light": "traffic light",
    "object--traffic-sign--front": "traffic sign",
    "object--vehicle--bicycle": "bicycle",
    "object--vehicle--bus": "bus",
    "object--vehicle--car": "car",
    "object--vehicle--motorcycle": "motorcycle",
    "object--vehicle--on-rails": "train",
    "object--vehicle--truck": "truck",
    # Only in v2.0.
    "construction--flat--road-shoulder": "road",
    "marking--continuous": "road",
    **{
        f"marking--discrete--{kind}": "road"  # all but zebra crossings, which v1.2 has apart
        for kind in (
            *("ambiguous", "arrow", "give-way-row", "give-way-single", "hatched"),
            *("other-marking", "stop-line", "symbol", "text"),
        )
    },
    "object--support--pole-group": "pole",
    "object--traffic-sign--direction-front": "traffic sign",
    "object--traffic-sign--information-parking": "traffic sign",
    "object--traffic-sign--temporary-front": "traffic sign",
}


def cityscapes_name(name: str) -> str | None:
    """The Cityscapes class that a Mapillary class counts as, if any."""
    while name and name not in TO_CITYSCAPES:
        name = name.rpartition("--")[0]
    return TO_CITYSCAPES.get(name)


def legend(text: str) -> Legend:
    """A class's id is its place in the list."""
    names: Legend = {}
    for index, label in enumerate(json.loads(text)["labels"]):
        names[index] = label["name"]
        names.setdefault(tuple(label["color"]), label["name"])
    return names
