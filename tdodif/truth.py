"""A frame's true labels, from a mask or from a labelling tool's annotations."""

import numpy as np

from tdodif.annotations import images_in, read_regions
from tdodif.data.classes import Classes
from tdodif.data.images import Size, image_size
from tdodif.data.label_files import MAP_IT, read_labels
from tdodif.data.legend import UNKNOWN, Legend
from tdodif.data.manifest import Frame
from tdodif.errors import UserError

ANNOTATIONS = "annotations"  # the encoding of labels in JSON


def labels_of(frame: Frame, classes: Classes, size: Size | None = None) -> np.ndarray:
    """(H, W) uint8 train ids, with IGNORE for none. `size` is the image's, if that is known."""
    if frame.encoding != ANNOTATIONS:
        return read_labels(frame.label, classes, frame.encoding, frame.legend)
    if not (entry := frame.entry or next(iter(images_in(frame.label) or ()), "")):
        raise UserError(f"{frame.label}: holds no annotations that tdodif knows. Remove it.")
    ids, names = read_regions(frame.label, entry, size or image_size(frame.image))
    legend = frame.legend or Legend()
    labels = np.array([legend.label_named(name, classes) for name in names], np.uint8)[ids]
    if (unknown := labels == UNKNOWN).any():
        strange = [names[index] for index in np.unique(ids[unknown])]
        raise UserError(f"{frame.label}: {entry} has {strange}, which are no classes. {MAP_IT}")
    return labels
