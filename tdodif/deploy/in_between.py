"""Predicting only a video's key frames, and moving their logits to the frames in between.

On a processor, matching two frames costs a small part of what a network's pass does.
"""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from itertools import batched, chain, islice
from typing import NamedTuple

import cv2
import numpy as np

from tdodif.data.maps import Logits
from tdodif.flow.consistency import warp, warper
from tdodif.flow.dis import MIN_SIDE
from tdodif.flow.dis.appearance import local_mean, mismatch
from tdodif.parallel import Workers

MAX_STRIDE = 3
MAX_SECONDS = 0.14  # between two key frames
MAX_UNEXPLAINED = 0.03  # of a frame's pixels; more would let fast motion through
_MATCHED_SIZE = 270, 480
# A key frame explains a pixel while both of these hold.
_MISMATCH_TOLERANCE = 0.5
_COLOUR_TOLERANCE = 40  # grey levels

Predictor = Callable[[Iterable[np.ndarray], Workers], Iterator[Logits]]


class _Key(NamedTuple):
    small: np.ndarray  # its image, at the size that is matched
    logits: Logits


def key_stride(rate: float) -> int:
    """Every so many frames of a video with this many a second is a key frame."""
    return max(1, min(MAX_STRIDE, int(rate * MAX_SECONDS)))


def by_key_frames(
    predict: Predictor, stride: int, images: Iterable[np.ndarray], workers: Workers
) -> Iterator[Logits]:
    """Logits for each image, lazily and in order. The first and the last are key frames too.

    A frame that its two key frames do not explain, as at a cut or under a wiper, is predicted.
    """
    remaining = iter(images)
    spans: deque[tuple[np.ndarray, ...]] = deque()  # each ends with its key frame

    def key_images() -> Iterator[np.ndarray]:
        first = [(image,) for image in islice(remaining, 1)]
        for span in chain(first, batched(remaining, stride, strict=False)):
            spans.append(span)
            yield span[-1]

    def tasks() -> Iterator[Logits | tuple[np.ndarray, _Key, _Key]]:
        before = None
        for logits in predict(key_images(), workers):
            *between, image = spans.popleft()
            after = _Key(_small(image), logits)
            yield from ((frame, before or after, after) for frame in between)
            yield logits
            before = after

    def finish(task: Logits | tuple[np.ndarray, _Key, _Key]) -> Logits:
        if isinstance(task, Logits):
            return task
        return _interpolated(*task) or next(predict(task[:1], Workers()))

    return workers.map(finish, tasks())


def _interpolated(image: np.ndarray, *keys: _Key) -> Logits | None:
    """The keys' logits, moved to `image`. At each pixel, the key that fits better counts more."""
    if any(key.logits.size != image.shape[:2] for key in keys):
        return None
    own = _small(image)
    matches = [_match(own, key.small) for key in keys]
    if np.mean(np.min([doubt for _, doubt in matches], axis=0) > 1) > MAX_UNEXPLAINED:
        return None
    trust = np.array([(doubt + 0.1) ** -2 for _, doubt in matches])
    total = np.zeros_like(keys[0].logits.values)
    for key, (vectors, _), share in zip(keys, matches, trust / trust.sum(0), strict=True):
        _add_moved(total, key.logits.values, vectors, share)
    return Logits(total, keys[0].logits.size)


def _small(image: np.ndarray) -> np.ndarray:
    size = np.clip(image.shape[:2], MIN_SIDE, _MATCHED_SIZE)
    return cv2.resize(image, size[::-1].tolist(), interpolation=cv2.INTER_AREA)


def _match(own: np.ndarray, key: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Flow (h, w, 2) into the key frame, and a doubt (h, w) that is over 1 where it fails."""
    matcher = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_FAST)
    matcher.setFinestScale(1)
    vectors = matcher.calc(_grey(own), _grey(key), None)  # type: ignore[call-overload]
    colours, moved = own.astype(np.float32), warp(key.astype(np.float32), vectors)
    shape = mismatch(_grey(colours), _grey(moved)) / _MISMATCH_TOLERANCE
    colour = np.max(cv2.split(np.abs(local_mean(colours - moved, 5))), axis=0) / _COLOUR_TOLERANCE
    return vectors, np.maximum(shape, colour)


def _grey(image: np.ndarray) -> np.ndarray:
    return cv2.cvtColor(image, cv2.COLOR_RGB2GRAY)


def _add_moved(
    total: np.ndarray, logits: np.ndarray, vectors: np.ndarray, share: np.ndarray
) -> None:
    """Add to (C, H, W) `total` a `share` of the `logits` that coarser `vectors` point to."""
    size = total.shape[:0:-1]
    stretch = np.divide(size, share.shape[::-1], dtype=np.float32)
    moved, share = warper(cv2.resize(vectors, size) * stretch), cv2.resize(share, size)
    for plane, addend in zip(total, logits, strict=True):
        cv2.accumulateProduct(moved(addend), share, plane)
