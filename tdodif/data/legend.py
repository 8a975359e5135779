"""What the ids, colours and names in a data set's label files stand for."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

from tdodif.data.classes import CITYSCAPES, IGNORE, LABEL_IDS, SYNTHIA_IDS, Classes, Colour

UNKNOWN = 254  # never a class: see MAX_CLASSES

_NO_LABEL = ("background", "unlabeled", "unlabelled", "void", "ignore", "none")
_CITYSCAPES_SCHEMES = {
    "label_ids": LABEL_IDS,
    "synthia": SYNTHIA_IDS,
    "cityscapes_train_ids": {IGNORE: IGNORE} | {i: i for i in range(len(CITYSCAPES))},
}


def stored_key(value: object) -> str:
    """An id, a colour or a name in the one form that a legend keeps it in."""
    text = str(value).strip()
    if colour := re.fullmatch(r"[(\[]?(\d+)[, ]+(\d+)[, ]+(\d+)[)\]]?", text):
        return ",".join(str(int(channel)) for channel in colour.groups())
    if re.fullmatch(r"#[0-9a-fA-F]{6}", text):
        return ",".join(map(str, bytes.fromhex(text[1:])))
    return text.casefold().replace("_", " ")


def _ids(entries: Mapping[str, Any]) -> dict[int, Any]:
    return {int(key): value for key, value in entries.items() if key.isdecimal()}


def _colours(entries: Mapping[str, Any]) -> dict[Any, Any]:
    keys = (key for key in entries if re.fullmatch(r"\d+,\d+,\d+", key))
    return {tuple(map(int, key.split(","))): entries[key] for key in keys}


@dataclass(frozen=True)
class Legend:
    """All keys are as `stored_key` gives them."""

    mapping: dict[str, str | None] = field(default_factory=dict)  # the user's, to classes
    names: dict[str, str] = field(default_factory=dict)  # a tool's own, of its ids or colours
    aliases: dict[str, str | None] = field(default_factory=dict)  # a layout's usual mapping

    @property
    def encoding(self) -> str:
        """The one that its keys imply, if they do."""
        keys = self.names or self.mapping
        if bool(_ids(keys)) == bool(_colours(keys)):
            return ""
        return "train_ids" if _ids(keys) else "colours"

    def label_named(self, name: str | None, classes: Classes) -> int:
        if name is None:
            return IGNORE
        key, known = stored_key(name), list(map(stored_key, classes.names))
        if key in self.mapping:
            return _class(self.mapping[key], classes)
        if key in known:
            return known.index(key)
        if key in self.aliases:
            return Legend(self.mapping).label_named(self.aliases[key], classes)
        return IGNORE if key in _NO_LABEL else UNKNOWN

    def by_id(self, encoding: str, classes: Classes) -> dict[int, int]:
        mapped = {i: _class(name, classes) for i, name in _ids(self.mapping).items()}
        if named := _ids(self.names):
            usual = {IGNORE: IGNORE} | {i: self.label_named(n, classes) for i, n in named.items()}
        elif scheme := _CITYSCAPES_SCHEMES.get(encoding):
            usual = {i: self._from_cityscapes(train_id, classes) for i, train_id in scheme.items()}
        else:
            usual = dict.fromkeys(classes.void_ids, IGNORE)
            # Once one id stands for another class, the others can no longer be taken for ours.
            if all(i >= len(classes) or label in (i, IGNORE) for i, label in mapped.items()):
                usual |= {i: i for i in range(len(classes))}
        return usual | mapped

    def by_colour(self, classes: Classes) -> dict[Colour, int]:
        usual = dict.fromkeys(classes.void_colours, IGNORE)
        usual |= {colour: index for index, colour in enumerate(classes.colours)}
        if named := _colours(self.names):
            usual = {colour: self.label_named(name, classes) for colour, name in named.items()}
        return usual | {c: _class(name, classes) for c, name in _colours(self.mapping).items()}

    def describe(self, stored: Iterable[Any], encoding: str = "") -> str:
        """Stored values for a message, by name where they have one."""
        scheme = _CITYSCAPES_SCHEMES.get(encoding, {})
        names = {str(i): CITYSCAPES.names[t] for i, t in scheme.items() if t != IGNORE} | self.names
        return str([names.get(stored_key(value), value) for value in stored])

    def _from_cityscapes(self, train_id: int, classes: Classes) -> int:
        label = (
            IGNORE if train_id == IGNORE else self.label_named(CITYSCAPES.names[train_id], classes)
        )
        return train_id if label == UNKNOWN and len(classes) == len(CITYSCAPES) else label


def _class(name: str | None, classes: Classes) -> int:
    if name is None:
        return IGNORE
    return classes.names.index(name) if name in classes.names else UNKNOWN
