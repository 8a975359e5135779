"""The folder in which frozen encoders' features are remembered, and the bound on its size."""

import os
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Self

from tdodif.files import atomic

CACHE_FOLDER = "feature_cache"
MAX_BYTES = 8 * 10**9

_VARIABLE = "TDODIF_FEATURE_CACHE"  # in the environment, so that a job's processes inherit it
_ENDING = ".features"
_RECOUNT = 16  # writes, since other processes add entries too
_KEPT = 0.8  # of a full cache when a job starts, so that its own entries find room


@contextmanager
def cache_of_the_run() -> Iterator[None]:
    """Use the run's own folder, unless the user has named one."""
    if os.environ.get(_VARIABLE):
        yield
        return
    os.environ[_VARIABLE] = str(Path(CACHE_FOLDER).absolute())
    try:
        yield
    finally:
        del os.environ[_VARIABLE]


class DiskCache:
    """A full cache takes no more. Replacing entries would lose each just before its next epoch."""

    def __init__(self, folder: Path) -> None:
        self._folder, self._writes = folder, 0
        entries = self._entries()
        excess = sum(size for _, size, _ in entries) - _KEPT * MAX_BYTES
        for _, size, path in sorted(entries) if excess > (0.95 - _KEPT) * MAX_BYTES else ():
            if excess > 0:
                Path(path).unlink(missing_ok=True)
                excess -= size
        self.has_room = self._has_room()

    @classmethod
    def in_use(cls) -> Self | None:
        return cls(Path(folder).expanduser()) if (folder := os.environ.get(_VARIABLE)) else None

    def _entries(self) -> list[tuple[float, int, str]]:
        """Each one's last use, size and path."""
        entries = []
        for path in self._folder.glob(f"[!.]*{_ENDING}"):
            with suppress(FileNotFoundError):  # another job has removed it
                entries.append(((stat := path.stat()).st_mtime, stat.st_size, str(path)))
        return entries

    def _has_room(self) -> bool:
        """It also leaves the disk three times its own size."""
        used = sum(size for _, size, _ in self._entries())
        disk = next(place for place in (self._folder, *self._folder.parents) if place.exists())
        return used < min(MAX_BYTES, shutil.disk_usage(disk).free / 3)

    def _path(self, key: str) -> Path:
        return self._folder / f"{key}{_ENDING}"

    def __contains__(self, key: str) -> bool:
        return self._path(key).exists()

    def get[Entry](self, key: str, read: Callable[[Path], Entry]) -> Entry | None:
        with suppress(FileNotFoundError):
            os.utime(self._path(key))
            return read(self._path(key))
        return None

    def put(self, key: str, content: bytes) -> None:
        if self.has_room:
            try:
                with atomic(self._path(key), writer=os.urandom(8).hex()) as partial:
                    partial.write_bytes(content)
            except OSError:  # a quota, say: the job itself may still fit
                self.has_room = False
                return
            self._writes += 1
            self.has_room = bool(self._writes % _RECOUNT) or self._has_room()
