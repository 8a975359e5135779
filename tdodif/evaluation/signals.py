"""Whether adaptation helped: by test labels where there are some, by its symptoms where not."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from tdodif.data.classes import IGNORE
from tdodif.evaluation.metrics import bootstrap_mean_iou, mean_iou

COLLAPSE = 1 / 3  # of a class's expected share
TAKEOVER = 3  # times that share, for a class that ends above a tenth of all pixels
NOTICEABLE = 2e-3  # of all pixels: a class rarer than this comes and goes by chance

Probe = Mapping[str, np.ndarray]


class Gain(NamedTuple):
    before: float
    after: float
    low: float  # the 95% interval of after - before
    high: float

    @property
    def verdict(self) -> str:
        return "helped" if self.low > 0 else "hurt" if self.high < 0 else "made no clear difference"


def score_interval(confusions: np.ndarray) -> np.ndarray:
    """Mean IoU and its 95% interval's ends, from one (C, C) matrix per test image."""
    ends = np.nanpercentile(bootstrap_mean_iou(confusions), [2.5, 97.5])
    return np.array([mean_iou(confusions.sum(0)), *ends])


def gain(before: np.ndarray, after: np.ndarray) -> Gain:
    """Both models are scored on the same resampled images, so hard images cancel out."""
    low, high = np.nanpercentile(
        bootstrap_mean_iou(after) - bootstrap_mean_iou(before), [2.5, 97.5]
    )
    return Gain(float(mean_iou(before.sum(0))), float(mean_iou(after.sum(0))), low, high)


def _pixels(probe: Probe, class_count: int) -> np.ndarray:
    maps = (probe[name] for name in probe if name.startswith("classes/"))
    return np.sum([np.bincount(m.ravel(), minlength=256)[:class_count] for m in maps], axis=0)


def class_shares(probe: Probe, class_count: int) -> np.ndarray:
    counts = _pixels(probe, class_count)
    return counts / max(counts.sum(), 1)


def changed_share(before: Sequence[np.ndarray], after: Sequence[np.ndarray]) -> float:
    differing = sum(np.count_nonzero(old != new) for old, new in zip(before, after, strict=True))
    return differing / max(1, sum(np.count_nonzero(old != IGNORE) for old in before))


def collapses(references: Sequence[Probe], probe: Probe, names: Sequence[str]) -> Iterator[str]:
    """The classes that have far fewer or far more pixels than the reference models give them.

    Each model sees things that are not there, so only pixels on which all agree can be lost.
    """
    first, *others = references
    agreed = {
        name: np.where(
            np.all([first[name] == o[name] for o in others], axis=0), first[name], IGNORE
        )
        for name in first
        if name.startswith("classes/")
    }
    least = _pixels(agreed, len(names)) / max(1, _pixels(first, len(names)).sum())
    most = np.max([class_shares(each, len(names)) for each in references], axis=0)
    for name, low, high, share in zip(
        names, least, most, class_shares(probe, len(names)), strict=True
    ):
        if low > NOTICEABLE and share < COLLAPSE * low:
            yield f"The class “{name}” is collapsing, from {low:.2%} of the pixels to {share:.2%}."
        if share > max(0.1, TAKEOVER * high):
            yield f"The class “{name}” is taking over, from {high:.1%} of pixels to {share:.1%}."
