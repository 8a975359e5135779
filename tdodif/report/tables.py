"""Several runs' and rounds' tables as one."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from tdodif.files import read_table, write_table
from tdodif.jobs.inputs import Table


def gather(tables: Sequence[Table], text: Sequence[str], numbers: Sequence[str]) -> pd.DataFrame:
    """These columns of all the tables, after `variant` and `round`."""
    rows = [
        {"variant": table.variant, "round": table.round, **row}
        for table in tables
        for row in read_table(table.file.path)
    ]
    frame = pd.DataFrame(rows, columns=["variant", "round", *text, *numbers])
    return frame.assign(**{name: pd.to_numeric(frame[name]) for name in numbers})


def write_frame(path: Path, frame: pd.DataFrame) -> None:
    write_table(path, list(frame.columns), frame.itertuples(index=False))
