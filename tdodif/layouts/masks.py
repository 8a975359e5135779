"""Telling masks from the photos that they lie beside."""

import re
from collections.abc import Sequence

from tdodif.layouts.walk import LABEL_ENDINGS, split_ending

_MASK_SUFFIX = re.compile(
    r"[-_.](?:(?i:masks?|labels?|gt|seg|segmentation|anno?|train_?ids?|colou?r(?:_mask)?)|L|P"
    r"|gt(?:Fine|Coarse)?_(?:labelIds|labelTrainIds|labelColor|instanceIds|color))$"
)
_PHOTO_SUFFIX = re.compile(r"_(?:leftImg8bit\w*|rgb_anon)$")
_MASK_FOLDER = re.compile(
    r"(?i)(?:^|/)(?:masks?|labels?|annotations?|gt(?:fine|coarse)?|segmentation(?:class|object))/"
)


def photo_name(name: str) -> str:
    return _PHOTO_SUFFIX.sub("", name)


def mask_name(name: str) -> str:
    """The name of the photo that a mask of this name belongs to."""
    return _MASK_SUFFIX.sub("", name)


def masks_among(paths: Sequence[str], expected: bool = False) -> set[str]:
    """The files that have a photo's name, but a mask's suffix or folder.

    Where masks are `expected`, so are the lossless files that have a JPEG's name.
    """
    marked = {
        path: mask_name(name).rpartition("/")[2]
        for path in paths
        for name, ending in [split_ending(path)]
        if ending in LABEL_ENDINGS and (_MASK_SUFFIX.search(name) or _MASK_FOLDER.search(name))
    }
    others = (split_ending(path)[0].rpartition("/")[2] for path in paths if path not in marked)
    photos = {form for stem in others for form in (stem, photo_name(stem))} if marked else ()
    masks = {path for path, stem in marked.items() if stem in photos}
    named = {path: split_ending(path) for path in paths} if expected else {}
    lossy = {name for name, ending in named.values() if ending not in LABEL_ENDINGS}
    return masks | {p for p, (name, end) in named.items() if end in LABEL_ENDINGS and name in lossy}
