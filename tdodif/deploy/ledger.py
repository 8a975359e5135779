"""Which files in an output folder `tdodif predict` wrote, and so may replace."""

import json
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from tdodif.contents import hash_file
from tdodif.errors import UserError
from tdodif.files import atomic


class Ledger:
    """A hidden file with a line for each file: its name in `folder`, and a hash of its content."""

    def __init__(self, folder: Path) -> None:
        self.folder, self._file = folder, folder / ".tdodif-predicted"
        self._written: set[tuple[str, ...]] = set()
        for line in self._file.read_bytes().splitlines() if self._file.is_file() else ():
            with suppress(ValueError):  # cut short by a full disk
                self._written.add(tuple(json.loads(line)))

    def _entry(self, path: Path, content: Path) -> tuple[str, str]:
        return path.relative_to(self.folder).as_posix(), hash_file(content)

    def _is_ours(self, path: Path) -> bool:
        return path.is_file() and not path.is_symlink() and self._entry(path, path) in self._written

    def refuse_others(self, paths: Iterable[Path]) -> None:
        for path in paths:
            if (path.exists() or path.is_symlink()) and not self._is_ours(path):
                raise UserError(
                    f"--out: {path} was not written by `tdodif predict`, or has been changed "
                    "since. Choose another folder, or move that file."
                )

    def remove_own(self, paths: Iterable[Path]) -> None:
        for path in filter(self._is_ours, paths):
            path.unlink()

    @contextmanager
    def writing(self, path: Path) -> Iterator[Path]:
        """As `atomic`. The line comes first, so that no crash leaves a file of ours unlisted."""
        self.refuse_others([path])
        with atomic(path) as partial:
            yield partial
            with self._file.open("a") as file:
                file.write(json.dumps(self._entry(path, partial)) + "\n")
