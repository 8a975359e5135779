"""Writing files so that a crash leaves either the whole file or none."""

import csv
import hashlib
import json
import math
import os
import shutil
import uuid
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from tdodif.errors import UserError

# A spreadsheet runs a cell that starts with one of these, unless an apostrophe comes first.
_NEEDS_APOSTROPHE = tuple("=+-@\t\r'")

is_file = os.path.isfile  # Path is slow by the ten thousand


@contextmanager
def atomic(path: Path, writer: str = "") -> Iterator[Path]:
    """Yield a hidden name for a file or folder, and rename it to `path` once it is complete."""
    partial = path.with_name(f".partial{writer}.{path.name}")
    path.parent.mkdir(parents=True, exist_ok=True)
    _remove(partial)
    try:
        yield partial
        if partial.is_file():
            with partial.open("rb+") as written:
                os.fsync(written)  # network file systems report a full disk only here
        partial.replace(path)
    finally:
        _remove(partial)


def _remove(path: Path) -> None:
    if path.is_dir():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)


def write_table(path: Path, columns: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Write a CSV file whose text a spreadsheet shows and never runs. None and NaN are empty."""
    with (
        atomic(path) as partial,
        partial.open("w", newline="", encoding="utf-8", errors="surrogateescape") as file,
    ):
        table = csv.writer(file)
        for row in (columns, *rows):
            table.writerow(map(_cell, row))


def _cell(value: object) -> object:
    if isinstance(value, str) and value.startswith(_NEEDS_APOSTROPHE):
        return f"'{value}"
    return None if isinstance(value, float) and math.isnan(value) else value


def read_table(path: Path) -> list[dict[str, str]]:
    """The rows that `write_table` wrote, by column name."""
    with path.open(newline="", encoding="utf-8", errors="surrogateescape") as file:
        return [
            {column: cell.removeprefix("'") for column, cell in row.items()}
            for row in csv.DictReader(file)
        ]


def digest(value: object) -> str:
    """A short hash of anything that JSON can hold."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:16]


def write_json(path: Path, value: object) -> None:
    """Atomically, even while other jobs write the same file."""
    with atomic(path, writer=uuid.uuid4().hex) as partial:
        partial.write_text(json.dumps(value, indent=1))


def read_json(path: Path) -> dict[str, Any]:
    """Empty if there is no such file."""
    try:
        return json.loads(path.read_bytes())
    except FileNotFoundError:
        return {}
    except ValueError as error:
        raise UserError(f"{path}: is no valid JSON ({error}). Mend or delete it.") from None


def link(original: Path, path: Path) -> None:
    """Give a file a second name, which takes no space where the file system has hard links."""
    with atomic(path) as partial:
        try:
            partial.hardlink_to(original)
        except OSError:
            shutil.copyfile(original, partial)
