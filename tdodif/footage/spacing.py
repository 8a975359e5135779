"""Spreading a few frames evenly over footage in which some are taken already."""

from collections.abc import Collection
from itertools import pairwise


def in_the_gaps(length: int, taken: Collection[int], count: int, clearance: int = 1) -> list[int]:
    """Up to `count` places in range(length), each at least `clearance` from all others."""
    gaps = list(pairwise([-1, *sorted(taken), length]))

    def places(gap: tuple[int, int], share: int) -> tuple[float, list[int]]:
        """The step, and the places. The footage's own ends need only half a step."""
        start, end = max(gap[0], 0), min(gap[1], length - 1)
        lead, tail = (0.5 if edge in (-1, length) else 1 for edge in gap)
        if lead == tail == 0.5:
            return length / share, [int((i + 0.5) * length / share) for i in range(share)]
        step = (end - start) / (share - 1 + lead + tail)
        return step, [int(start + (lead + i) * step + 0.5) for i in range(share)]

    shares = dict.fromkeys(gaps, 0)
    for _ in range(count):
        roomy = [
            gap for gap in gaps if _fits(gap, places(gap, shares[gap] + 1)[1], length, clearance)
        ]
        if roomy:
            shares[max(roomy, key=lambda gap: places(gap, shares[gap] + 1)[0])] += 1
    return [place for gap in gaps if shares[gap] for place in places(gap, shares[gap])[1]]


def _fits(gap: tuple[int, int], places: list[int], length: int, clearance: int) -> bool:
    marks = [*[gap[0]] * (gap[0] >= 0), *places, *[gap[1]] * (gap[1] < length)]
    return all(later - earlier >= clearance for earlier, later in pairwise(marks))
