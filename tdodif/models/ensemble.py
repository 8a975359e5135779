"""Several looks at each frame, whose mean labels it better than the model's one look does."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import tee

import cv2
import numpy as np

from tdodif.data.maps import Logits
from tdodif.models.inference import predict_logits
from tdodif.models.segmenter import Segmenter
from tdodif.parallel import Workers


def mean_logits(
    model: Segmenter, images: Iterable[np.ndarray], workers: Workers, zooms: Sequence[float]
) -> Iterator[Logits]:
    """Over `zooms`, of which every second is also mirrored, at the first one's resolution."""

    def look(index: int, frames: Iterable[np.ndarray]) -> Iterator[Logits]:
        columns = slice(None, None, -1 if index % 2 else 1)
        shown = (np.ascontiguousarray(frame[:, columns]) for frame in frames)
        for values, size in predict_logits(model, shown, workers, zoom=zooms[index]):
            yield Logits(values[..., columns], size)

    looks = [look(index, frames) for index, frames in enumerate(tee(images, len(zooms)))]
    return workers.map(_mean, zip(*looks, strict=True))


def _mean(looks: Sequence[Logits]) -> Logits:
    first = looks[0]
    # Logits at the frame's own size would hold no more, and cost every label stage far more.
    size = np.minimum(first.values.shape[1:], -(np.negative(first.size) // 2))
    total = np.zeros((len(first.values), *size), np.float32)
    for look in looks:
        for plane, addend in zip(total, look.values, strict=True):
            plane += cv2.resize(addend, plane.shape[::-1])
    return Logits(total / len(looks), first.size)
