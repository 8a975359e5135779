"""Which frames of a data set are worth keeping, and which of them are in clear weather."""

import math
import zlib
from collections.abc import Iterator, Sequence
from enum import StrEnum

import numpy as np

from tdodif.config.datasets import Choose
from tdodif.data.manifest import Frame
from tdodif.data.spans import Span
from tdodif.errors import UserError
from tdodif.footage.looks import is_blank, is_repeat
from tdodif.footage.weather import clear_stretches

BURST = 3  # neighbours that are kept together, for temporal diffusion
_SHARE_STEP = 2 ** (-1 / 4)


class Use(StrEnum):
    KEPT = "kept"
    CLEAR = "kept as clear"
    OVER_BUDGET = "over budget"
    CLEAR_UNUSED = "clear, not needed"
    NOT_CLEAR = "not clear"
    REPEAT = "repeat"
    BLANK = "blank"
    SKIPPED = "skipped"


def sort_frames(
    runs: Sequence[Sequence[Frame]],
    looks: Sequence[np.ndarray | None],
    settings: Choose,
    wants_clear: bool,
) -> list[list[Use]]:
    """Each sequence's uses before any budget. One without `looks` is taken as it is."""
    uses = [np.array([Use.KEPT] * len(run), object) for run in runs]
    seen = [(use, look) for use, look in zip(uses, looks, strict=True) if look is not None]
    for use, look in seen:
        use[is_repeat(look)] = Use.REPEAT
        use[is_blank(look)] = Use.BLANK
    places = [np.flatnonzero(use == Use.KEPT) for use, _ in seen]
    clear = clear_stretches([look[at] for (_, look), at in zip(seen, places, strict=True)])
    if any(map(np.any, clear)):
        for (use, _), at, is_clear in zip(seen, places, clear, strict=True):
            use[at[is_clear != wants_clear]] = Use.NOT_CLEAR if wants_clear else Use.CLEAR
    called_clear = Use.KEPT if wants_clear else Use.CLEAR
    for key, ruling in (("use", Use.KEPT), ("clear", called_clear), ("skip", Use.SKIPPED)):
        for run, index in _named(runs, getattr(settings, key), key):
            uses[run][index] = ruling
    return [use.tolist() for use in uses]


def _named(
    runs: Sequence[Sequence[Frame]], texts: Sequence[str], key: str
) -> Iterator[tuple[int, int]]:
    for text in texts:
        span, known = Span.parse(text), False
        for at, run in enumerate(runs):
            for index, frame in enumerate(run):
                names = f"{frame.sequence}/", f"{frame.name}/"
                by_name = not span.name or any(n.startswith(f"{span.name}/") for n in names)
                by_file = frame.image.endswith(f"/{span.name}")
                if (by_name or by_file) and span.start <= float(frame.second) <= span.end:
                    known = True
                    yield at, index
        if not known:
            raise UserError(
                f"choose.{key}: `{text}` covers no frame. Write a name as the timeline does, such "
                f"as `{runs[0][0].sequence} 0:10-1:30`."
            )


def ration(names: Sequence[str], uses: Sequence[list[Use]], kind: Use, budget: int) -> None:
    """Leave at most `budget` frames of this `kind`, in bursts that are evenly spread.

    Every sequence keeps the same share, and the share moves in steps. So a further clip seldom
    changes what is chosen from the others.
    """
    places = [[i for i, use in enumerate(each) if use == kind] for each in uses]
    if (total := sum(map(len, places))) <= budget:
        return
    counts, length = list(map(len, places)), min(BURST, budget)
    burst = np.concatenate([np.arange(count) // length for count in counts])
    phase = np.repeat([zlib.crc32(n.encode(errors="replace")) / 2**32 for n in names], counts)

    def chosen(share: float) -> np.ndarray:
        return np.floor((burst + 1) * share + phase) > np.floor(burst * share + phase)

    share = _SHARE_STEP ** math.floor(math.log(budget / total, _SHARE_STEP))
    while (kept := chosen(share)).sum() > budget:
        share *= _SHARE_STEP
    kept[:length] |= not kept.any()
    verdicts = iter(kept.tolist())
    for each, indices in zip(uses, places, strict=True):
        for index in indices:
            if not next(verdicts):
                each[index] = Use.OVER_BUDGET if kind is Use.KEPT else Use.CLEAR_UNUSED
