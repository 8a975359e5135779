"""Stretches of footage as users name them: `card/a.mp4 1:10-2:30`."""

import math
import re
from functools import reduce
from typing import NamedTuple, Self

_TIME = r"\d+(?::\d+){0,2}(?:\.\d+)?"
_TIMES = re.compile(rf"(?:^(?=.*:)|\s+)({_TIME})\s*[-\u2013]\s*({_TIME})?$")


class Span(NamedTuple):
    name: str  # of a sequence, a folder of them or one frame; empty for all
    start: float = 0
    end: float = math.inf

    @classmethod
    def parse(cls, text: str) -> Self:
        name = text = text.strip()
        start, end = 0.0, math.inf
        if times := _TIMES.search(text):
            name, start = text[: times.start()], _seconds(times[1])
            end = _seconds(times[2]) if times[2] else end
        if end < start:
            raise ValueError(f"`{text}` ends before it starts.")
        return cls(name.replace("\\", "/").removeprefix("./").strip("/"), start, end)


def _seconds(time: str) -> float:
    return reduce(lambda total, part: 60 * total + float(part), time.split(":"), 0.0)


def clock(seconds: float) -> str:
    return "{}:{:02d}".format(*divmod(int(seconds), 60))
