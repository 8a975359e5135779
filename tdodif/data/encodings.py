"""Deciding, once for a data set, whether its masks mean their numbers or their colours."""

from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

import numpy as np

from tdodif.data.classes import IGNORE, Classes, Colour
from tdodif.data.images import open_image
from tdodif.data.label_files import is_grey
from tdodif.data.legend import Legend
from tdodif.errors import UserError


class Form(NamedTuple):
    """What one mask says about how it is to be read."""

    encoding: str = ""  # unless it has both numbers and colours:
    used: frozenset[tuple[int, Colour]] = frozenset()
    spare: frozenset[Colour] = frozenset()  # its palette's unused colours at class numbers


def form_of(path: str | Path, class_count: int) -> Form:
    with open_image(path) as image:
        if image.mode == "P":
            palette = list(map(tuple, np.reshape(image.getpalette() or [], (-1, 3)).tolist()))
            used = np.flatnonzero(image.histogram()[: len(palette)]).tolist()
            spare = (colour for colour in palette[:class_count] if len(set(colour)) > 1)
            return Form("", frozenset((index, palette[index]) for index in used), frozenset(spare))
        if image.mode not in ("RGB", "RGBA"):
            return Form("train_ids")
        rgb = np.asarray(image)[..., :3]
    if not is_grey(rgb):
        return Form("colours")
    return Form("", frozenset((grey, (grey,) * 3) for grey in np.unique(rgb[..., 0]).tolist()))


def settle_encoding(forms: Mapping[str, Form], classes: Classes, legend: Legend) -> str:
    """The encoding of those of a data set's masks, by path, whose own form leaves it open."""
    if legend.encoding:
        return legend.encoding
    if any(form.encoding == "colours" for form in forms.values()):
        return "colours"
    by_id, by_colour = legend.by_id("train_ids", classes), legend.by_colour(classes)
    used = {entry: path for path, form in sorted(forms.items()) for entry in sorted(form.used)}
    if used.keys() == {(0, (0, 0, 0))} and not any(form.encoding for form in forms.values()):
        raise UserError(
            f"{min(forms)}: is all black, which is class 0 with `encoding: train_ids` but no label "
            "with `encoding: colours`. Set one."
        )
    strange = {colour: path for (_, colour), path in used.items() if colour not in by_colour}
    known = [(by_id.get(index), by_colour[c]) for index, c in used if c in by_colour]
    of_classes = [pair for pair in known if pair[1] != IGNORE]
    # Any palette may hold black, so that counts only where all else fits.
    telling = of_classes if strange or not of_classes else known
    if all(as_number == as_colour for as_number, as_colour in telling):
        return "train_ids"
    strange = strange or {
        colour: path for path, form in forms.items() for colour in form.spare - by_colour.keys()
    }
    if not strange:
        return "colours"  # image editors number a palette as they like, but keep its colours
    colour, path = min(strange.items())
    raise UserError(
        f"{path}: has the colour {list(colour)}, which is no class's, but other colours of these "
        "masks are classes' under other numbers. If the numbers are the classes, set `encoding: "
        "train_ids`. If the colours are, set `encoding: colours`, and mend this one or give it in "
        "`mapping`."
    )


def may_be_by_colour(path: str | Path, classes: Classes, legend: Legend) -> bool:
    """Whether this mask could make the classes' colours matter to its data set."""
    try:
        form = form_of(path, len(classes))
        return (form.encoding or settle_encoding({"": form}, classes, legend)) == "colours"
    except UserError:
        return True
