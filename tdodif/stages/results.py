"""How a stage is told which runs' tables to compare."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from tdodif.files import read_table, write_table


@dataclass(frozen=True)
class Result:
    variant: str
    round: int
    table: Path


def gather(results: Sequence[Result], text: Sequence[str], numbers: Sequence[str]) -> pd.DataFrame:
    """These columns of all the tables, after `variant` and `round`."""
    rows = [
        {"variant": result.variant, "round": result.round, **row}
        for result in results
        for row in read_table(result.table)
    ]
    frame = pd.DataFrame(rows, columns=["variant", "round", *text, *numbers])
    return frame.assign(**{name: pd.to_numeric(frame[name]) for name in numbers})


def write_frame(path: Path, frame: pd.DataFrame) -> None:
    write_table(path, list(frame.columns), frame.itertuples(index=False))
