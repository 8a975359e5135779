"""The frames as they are when Snakemake reads the workflow, and hashes of what they hold."""

import os
from collections.abc import Mapping, Sequence
from functools import cache, partial

from tdodif.contents import Contents
from tdodif.data.classes import Classes
from tdodif.data.label_files import is_read_by_colour
from tdodif.data.manifest import FILE_COLUMNS, Frame, Part, shard_with_near
from tdodif.errors import UserError
from tdodif.files import digest
from tdodif.layouts.walk import MADE_FOLDER, Listing
from tdodif.parallel import Workers, progress


class Inventory:
    """Answers are cached, because every job of every round asks."""

    def __init__(self, listings: Mapping[str, Listing], contents: Contents) -> None:
        self.listings, self.contents = listings, contents
        self.listed = [frame for listing in listings.values() for frame in listing.frames]
        self.origins = {k: v for listing in listings.values() for k, v in listing.origins.items()}
        self._grouped = cache(self._group)
        self._hash = cache(contents.of_file)
        self._origin_hash = cache(
            lambda name: digest(self.origins[name].model_dump(context=contents))
        )
        self.shards = cache(self._shards)
        self.origins_of = cache(self._origins_of)
        self.content = cache(self._content)
        self.colours = cache(self._colours)

    def frames(self, part: Part, near: bool = False) -> Sequence[Frame]:
        """With `near`, a shard's frames are followed by the last one's near frame."""
        groups = self._grouped(part._replace(shard=None))
        if part.shard not in groups:
            raise UserError(f"{part.shard} is no shard of `{part.key}`. frames.csv lists them.")
        return [frame for frame in groups[part.shard] if near or part.shard in (None, frame.shard)]

    def _group(self, part: Part) -> dict[str | None, list[Frame]]:
        chosen = part.choose(self.listed)
        spans: dict[str, list[int]] = {}
        for index, frame in enumerate(chosen):
            spans.setdefault(frame.shard, [index, index])[1] = index
        shards = {s: shard_with_near(chosen[i : j + 2], s) for s, (i, j) in spans.items()}
        return {None: chosen, **shards}  # type: ignore[dict-item]

    def _shards(self, part: Part, near: bool = False) -> list[str]:
        return list(dict.fromkeys(frame.shard for frame in self.frames(part, near)))

    def key_of(self, shard: str | None) -> str:
        return next((key for key in self.listings if shard in self.shards(Part(key))), "target")

    def _origins_of(self, part: Part) -> list[str]:
        return list(dict.fromkeys(frame.origin for frame in self.frames(part) if frame.origin))

    def files(self) -> list[str]:
        """Every file of the user's that a frame names."""
        named = ((f, getattr(f, column)) for f in self.listed for column in FILE_COLUMNS)
        return list(dict.fromkeys(path for frame, path in named if path and not _made(frame, path)))

    def read_files(self) -> None:
        """Hash them on several threads, ahead of the questions."""
        files, workers = self.files(), Workers(min(8, os.cpu_count() or 1))
        batches = [files[start : start + 100] for start in range(0, len(files), 100)]
        hashed = workers.map(lambda batch: list(map(self._hash, batch)), batches)
        list(progress(hashed, len(batches), "reading new files"))

    def _content(self, part: Part, *columns: str) -> str:
        """A hash of the frames' names and `columns`. A file counts by its bytes, not its path."""
        frames = self.frames(part, near="near" in columns)
        values = [[frame.dataset + frame.name for frame in frames]]
        for column in columns:
            cells = [getattr(frame, column) for frame in frames]
            values.append(list(map(self._file, frames, cells)) if column in FILE_COLUMNS else cells)
        return digest(values)

    def _file(self, frame: Frame, path: str) -> str:
        return self._origin_hash(frame.origin) if _made(frame, path) else path and self._hash(path)

    def _colours(self, part: Part, classes: Classes) -> object:
        """The classes' colours, if any of the part's labels are read by them."""
        question = digest([classes.colours, classes.void_colours, classes.void_ids])
        guess = partial(is_read_by_colour, classes=classes)

        def by_colour(frame: Frame) -> bool:
            if frame.encoding or not frame.label or _made(frame, frame.label):
                return frame.encoding == "colours"
            return bool(self.contents.ask(frame.label, lambda f: "yes" * guess(f), question))

        return question if any(map(by_colour, self.frames(part))) else None


def _made(frame: Frame, path: str) -> bool:
    """Whether the workflow makes this file, which may then not exist yet."""
    return bool(frame.origin) and path.startswith(f"{MADE_FOLDER}/")
