"""Knowing files by what they hold, and marking how a setting counts towards a job's identity."""

import hashlib
import os
import re
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Annotated, Any, TypeVar

from pydantic import SerializationInfo, WrapSerializer

from tdodif.files import digest
from tdodif.parallel import Workers, progress

Value = TypeVar("Value")

_SETTLED_NS = 2 * 10**9  # a file's clock may tick this slowly, and so hide a second edit


def hash_file(path: str | Path) -> str:
    with Path(path).open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:16]


class Contents:
    """Answers about files, which a run's `folder` remembers for as long as a file's stat holds."""

    def __init__(self, folder: Path) -> None:
        self._memory = memory = folder / ".snakemake" / "tdodif-contents"
        lines = memory.read_text(errors="replace") if memory.exists() else ""
        # The semicolon shows that a line was written whole.
        self._known = dict(re.findall(r"^(\w{16}) (.*);$", lines, re.MULTILINE))
        self._steady: dict[str, str] = {}

    def ask(self, path: str | Path, answer: Callable[[Any], str], question: str = "") -> str:
        """`answer(path)`, which is one line of ASCII. `question` tells the kinds apart."""
        stat = os.stat(path)  # noqa: PTH116 (Path is slow by the ten thousand)
        state = stat.st_ino, stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns
        key = digest([question, str(path), state])
        if key not in self._known:
            self._known[key] = answer(path)
            if time.time_ns() - stat.st_ctime_ns > _SETTLED_NS:
                self._memory.parent.mkdir(parents=True, exist_ok=True)
                with self._memory.open("a") as file:
                    file.write(f"{key} {self._known[key]};\n")
        return self._known[key]

    def of_file(self, path: str | Path) -> str:
        return self.ask(path, hash_file)

    def of_files(self, paths: Sequence[str]) -> list[str]:
        """On several threads. Each file is taken to stay as it is while this object lives."""
        if new := [path for path in dict.fromkeys(paths) if path not in self._steady]:
            self._read(new)
        return [self._steady[path] for path in paths]

    def _read(self, new: Sequence[str]) -> None:
        size = max(1, min(100, len(new) // 64))
        batches = [new[start : start + size] for start in range(0, len(new), size)]
        workers = Workers(min(8, len(batches), os.cpu_count() or 1))
        hashed = workers.map(lambda batch: list(map(self.of_file, batch)), batches)
        for batch, hashes in zip(batches, progress(hashed, len(batches), "new files"), strict=True):
            self._steady.update(zip(batch, hashes, strict=True))

    def of(self, name: str) -> str:
        """Of a file, or of the files directly in a folder. Any other name stands for itself."""
        path = Path(name)
        if path.is_dir():
            files = sorted(file for file in path.glob("[!.]*") if file.is_file())
            return digest([(file.name, self.of_file(file)) for file in files])
        return self.of_file(name) if path.is_file() else name


def counts_as(substance: Callable[[Any, Contents], object]) -> WrapSerializer:
    """Annotates a field that is dumped as its `substance` when the context is a `Contents`."""

    def dump(value: Any, plainly: Callable[[Any], Any], info: SerializationInfo) -> Any:
        return substance(value, info.context) if info.context else plainly(value)

    return WrapSerializer(dump)


BY_CONTENT = counts_as(lambda name, contents: contents.of(name))
Incidental = Annotated[Value, counts_as(lambda *_: None)]
"""What a job must be told, but which cannot change its result."""
