"""The runs of a sweep: variants, times the grid, times the seeds."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import reduce
from itertools import product
from typing import Any

from tdodif.config import Config, resolve
from tdodif.config.base import merge
from tdodif.errors import UserError

MAX_RUNS = 500


@dataclass(frozen=True)
class Variant:
    title: str  # shared by the runs that differ only in their seed
    folder: str
    config: Config


def variants(given: Mapping[str, Any]) -> list[Variant]:
    """The runs that the config's `sweep` describes, in its order."""
    sweep = resolve(given).sweep
    if not (sweep.variants or sweep.grid or sweep.seeds):
        return []
    found: dict[str, Variant] = {}
    for name, changes in (sweep.variants or {"": {}}).items():
        try:
            for variant in _expand(name, merge(given, changes)):
                if found.setdefault(variant.folder, variant) is not variant:
                    raise UserError(f"two runs would share {variant.folder}. Rename one.")
                if len(found) > MAX_RUNS:
                    raise UserError(f"a sweep may have {MAX_RUNS} runs at most. Split it.")
        except UserError as error:
            where = f"sweep.variants.{name}" if name else "sweep"
            raise UserError(*(f"{where}: {problem}" for problem in error.problems)) from None
    return list(found.values())


def _expand(name: str, given: Mapping[str, Any]) -> Iterator[Variant]:
    sweep = resolve(given).sweep
    for values in product(*sweep.grid.values()):
        point = dict(zip(sweep.grid, values, strict=True))
        settings = reduce(merge, (_nested(key, value) for key, value in point.items()), given)
        title = " ".join([name, *(f"{key}={value}" for key, value in point.items())]).strip()
        folder = "variants/" + (re.sub(r"[^\w.=+-]+", "_", title).strip("_.") or "base")
        if not sweep.seeds:
            yield Variant(title, f"{folder}/", resolve(settings))
        for seed in sweep.seeds:
            config = resolve(merge(settings, {"seed": seed}))
            yield Variant(title or "base", f"{folder}-seed{seed}/", config)


def _nested(dotted: str, value: Any) -> Any:
    return reduce(lambda inner, key: {key: inner}, reversed(dotted.split(".")), value)
