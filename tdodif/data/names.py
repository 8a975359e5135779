"""What the names of a folder's images say about their order, their time and their camera."""

import re
from collections import Counter
from collections.abc import Sequence
from datetime import datetime
from itertools import groupby, pairwise
from statistics import median

from natsort import natsort_keygen

_MAX_CAMERAS = 8
# What export tools put before or after a name, unless it is a plain number.
_HASH = re.compile(r"(?:_[a-z]+\.rf)?[-_.][0-9a-f]{6,}$|^[0-9a-f]{8,}-")
_DATE = re.compile(
    r"(?<!\d)((?:19|20)\d\d)\D?(\d\d)\D?(\d\d)\D{0,4}(\d\d)\D?(\d\d)\D?(\d\d)(?:[-_.,]?(\d+))?"
)
_SECONDS = re.compile(r"(?<![\d.])(\d{9,10}(?=[-_.]\d)|\d+(?=\.\d+$))[-_.](\d+)")
_natural = natsort_keygen()


def without_hashes(names: Sequence[str]) -> list[str]:
    """A token counts as a hash only if most names have one of its length with a letter in it."""
    stems = [name.rpartition("/")[2] for name in names]
    found = [_HASH.search(stem) for stem in stems]
    tokens = {match[0] for match in found if match and re.search("[a-f]", match[0])}
    length, count = max(Counter(map(len, tokens)).items(), key=lambda item: item[1], default=(0, 0))
    if 2 * count <= len(names):
        return list(names)
    return [
        name.removesuffix(stem) + _HASH.sub("", stem, 1) if m and len(m[0]) == length else name
        for name, stem, m in zip(names, stems, found, strict=True)
    ]


def pattern_of(name: str) -> str:
    """The name with `#` for each number but a camera's. One camera's files share it."""
    return re.sub(r"(?i)((?:cam|camera|ch|track)[-_]?\d\d?(?!\d))|\d+", lambda m: m[1] or "#", name)


def cameras(names: Sequence[str]) -> list[str] | None:
    """Each name's pattern, if several cameras take turns, as with `_F` and `_R` files."""
    plain = without_hashes(names)
    patterns = [pattern_of(name.rpartition("/")[2]) for name in plain]
    if not 1 < len(set(patterns)) <= _MAX_CAMERAS:
        return None
    ordered = sorted(zip(map(_natural, plain), patterns, strict=True))
    turns = sum(1 for _ in groupby(pattern for _, pattern in ordered))
    return patterns if 2 * turns > len(names) and turns > len(set(patterns)) else None


def in_time(names: Sequence[str]) -> list[tuple[int, bool]]:
    """The names' indices in order, each with whether the next one follows without a gap.

    The names are read as clock times and as frame numbers, and the reading with more pairs wins.
    """
    plain = without_hashes(names)
    order = sorted(range(len(names)), key=lambda i: (_natural(plain[i]), names[i]))
    readings = [(order, [_step(plain[far], plain[near]) for far, near in pairwise(order)])]
    if _seconds(plain[0]) is not None and None not in (times := list(map(_seconds, plain))):
        order = sorted(order, key=times.__getitem__)  # type: ignore[arg-type]
        readings.insert(0, (order, [times[b] - times[a] for a, b in pairwise(order)]))  # type: ignore[operator]
    paired = [list(zip(order, _follows(steps), strict=True)) for order, steps in readings]
    # A clock sees pauses that a count of the last digits does not, so it may lose a few.
    counts = [sum(follows for _, follows in each) for each in paired]
    return paired[0] if counts[0] >= 0.9 * counts[-1] else paired[-1]


def _follows(steps: Sequence[float]) -> list[bool]:
    """A step of over twice the median is a gap. Nothing follows the last frame."""
    forward = [step for step in steps if step > 0]
    limit = 2 * median(forward) + 1e-6 if forward else 0
    return [*(0 < step <= limit for step in steps), False]


def _step(far: str, near: str) -> float:
    """The change in the last number that differs between two names; 1 if none does."""
    numbers = (reversed(re.findall(r"\d+", name)) for name in (far, near))
    changes = (int(later) - int(earlier) for earlier, later in zip(*numbers, strict=False))
    return next((change for change in changes if change), 1)


def _seconds(name: str) -> float | None:
    stem = name.rpartition("/")[2]
    if date := _DATE.search(stem):
        *fields, fraction = date.groups()
        try:
            moment = datetime(*map(int, fields))  # type: ignore[arg-type]
        except ValueError:
            return None
        return (moment - datetime(1970, 1, 1)).total_seconds() + float(f"0.{fraction or 0}")
    return float(f"{clock[1]}.{clock[2]}") if (clock := _SECONDS.search(stem)) else None


def track_name(name: str, index: int) -> str:
    """What a track's frames are filed under, if the file's are under `name`."""
    return f"{name}/track{index + 1}" if index else name
