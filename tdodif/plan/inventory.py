"""The frames as they are when Snakemake reads the workflow, and fingerprints of their files."""

from collections.abc import Mapping, Sequence
from functools import cache
from typing import NamedTuple

from tdodif.data.manifest import Frame, shard_with_near, subset
from tdodif.files import digest, stamp
from tdodif.layouts.own import MADE_FOLDER
from tdodif.layouts.walk import Listing

FILE_COLUMNS = ("image", "label", "depth", "right", "camera")


class Part(NamedTuple):
    """Some of the frames, in the terms of the stages' `Selection`."""

    key: str
    shard: str | None = None
    fraction: float = 1.0
    waiting: tuple[str, ...] = ()


class Inventory:
    """Answers are cached, because every job of every round asks."""

    def __init__(self, listings: Mapping[str, Listing]) -> None:
        self.listings = listings
        origins = (item for listing in listings.values() for item in listing.origins.items())
        self._made_from = {origin: digest(recipe) for origin, recipe in origins}
        self._stamp = cache(stamp)
        self._grouped = cache(self._group)
        self.shards = cache(self._shards)
        self.origins = cache(self._origins)
        self.fingerprint = cache(self._fingerprint)

    def frames(self, part: Part, near: bool = False) -> Sequence[Frame]:
        """With `near`, a shard's frames are followed by the last one's near frame."""
        frames = self._grouped(part._replace(shard=None))[part.shard]
        return [frame for frame in frames if near or part.shard in (None, frame.shard)]

    def _group(self, part: Part) -> dict[str | None, list[Frame]]:
        listed = (frame for listing in self.listings.values() for frame in listing.frames)
        own = [frame for frame in listed if part.key in (frame.role, frame.dataset)]
        chosen = subset(own, part.fraction, part.waiting)
        spans: dict[str, list[int]] = {}
        for index, frame in enumerate(chosen):
            spans.setdefault(frame.shard, [index, index])[1] = index
        shards = {s: shard_with_near(chosen[i : j + 2], s) for s, (i, j) in spans.items()}
        return {None: chosen, **shards}  # type: ignore[dict-item]

    def _shards(self, part: Part, near: bool = False) -> list[str]:
        return list(dict.fromkeys(frame.shard for frame in self.frames(part, near)))

    def _origins(self, part: Part) -> list[str]:
        """The folders of images that the workflow must make first."""
        origins = dict.fromkeys(frame.origin for frame in self.frames(part) if frame.origin)
        return [f"{MADE_FOLDER}/{origin}" for origin in origins]

    def _fingerprint(self, part: Part, *columns: str) -> str:
        """A hash of the frames' names and `columns`. A file counts by its stamp, not its path."""
        frames = self.frames(part, near="near" in columns)
        values = [[frame.dataset + frame.name for frame in frames]]
        for column in columns:
            cells = [getattr(frame, column) for frame in frames]
            values.append(
                list(map(self._version, frames, cells)) if column in FILE_COLUMNS else cells
            )
        return digest(values)

    def _version(self, frame: Frame, path: str) -> str:
        if frame.origin and path.startswith(f"{MADE_FOLDER}/"):  # it may not exist yet
            return self._made_from[frame.origin]
        return path and self._stamp(path)
