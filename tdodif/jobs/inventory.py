"""The frames as they are when Snakemake reads the workflow, and hashes of what they hold."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict
from functools import cache, partial
from itertools import pairwise
from math import prod
from pathlib import Path

from tdodif.contents import Contents
from tdodif.data.classes import Classes
from tdodif.data.encodings import may_be_by_colour
from tdodif.data.images import image_size
from tdodif.data.legend import Legend
from tdodif.data.manifest import FILE_COLUMNS, Frame, Part, spread
from tdodif.errors import UserError
from tdodif.files import digest
from tdodif.layouts.walk import MADE_FOLDER, Listing


class Inventory:
    """Answers are cached, because every job of every round asks."""

    def __init__(self, listings: Mapping[str, Listing], contents: Contents) -> None:
        self.listings, self.contents = listings, contents
        self.listed = [frame for listing in listings.values() for frame in listing.frames]
        self.origins = {k: v for listing in listings.values() for k, v in listing.origins.items()}
        self._grouped = cache(self._group)
        self._hashes: dict[str, str] = {}  # by path, also of what the workflow has yet to make
        self.shards = cache(self._shards)
        self.origins_of = cache(self._origins_of)
        self.content = cache(self._content)
        self.reading = cache(self._reading)
        self.pixels = cache(self._pixels)

    def frames(self, part: Part, near: bool = False) -> Sequence[Frame]:
        """With `near`, a shard's frames are followed by the last one's near frame."""
        groups = self._grouped(part._replace(shard=None))
        if part.shard not in groups:
            raise UserError(f"{part.shard} is no shard of `{part.key}`. frames.csv lists them.")
        return [frame for frame in groups[part.shard] if near or part.shard in (None, frame.shard)]

    def _group(self, part: Part) -> dict[str | None, list[Frame]]:
        chosen = part.choose(self.listed)
        shards: dict[str, list[Frame]] = defaultdict(list)
        for frame, following in pairwise([*chosen, None]):
            assert frame
            shards[frame.shard].append(frame)
            if frame.near and following and following.shard != frame.shard:
                shards[frame.shard].append(following)
        return {None: chosen, **shards}  # type: ignore[dict-item]

    def _shards(self, part: Part, near: bool = False) -> list[str]:
        return list(dict.fromkeys(frame.shard for frame in self.frames(part, near)))

    def key_of(self, shard: str | None) -> str:
        return next((key for key in self.listings if shard in self.shards(Part(key))), "target")

    def _origins_of(self, part: Part) -> list[str]:
        return list(dict.fromkeys(frame.origin for frame in self.frames(part) if frame.origin))

    def read_files(self) -> None:
        """Hash every file that a frame names, ahead of the questions."""
        named = ((f, getattr(f, column)) for f in self.listed for column in FILE_COLUMNS)
        files = [path for frame, path in named if path and not _made(frame, path)]
        self._hashes = dict(zip(files, self.contents.of_files(files), strict=True))
        for name, origin in self.origins.items():
            self._hashes[name] = digest(origin.street and origin.street.model_dump())
            for clip in origin.clips:  # a frame does not change with those that are kept beside it
                source = digest([self.contents.of_files([clip.video]), clip.track, clip.rate])
                for image in clip.images.values():
                    self._hashes[f"{MADE_FOLDER}/{name}/{image}"] = source + Path(image).name

    def _pixels(self, part: Part) -> int:
        """Of the largest frame, as far as a few headers tell."""
        frames, sizes = self.frames(part), [(0, 0)]
        for origin in map(self.origins.__getitem__, self.origins_of(part)):
            sizes += [origin.street.size] if origin.street else (c.size for c in origin.clips)
        for frame in spread([frame for frame in frames if not frame.origin], 4):
            with suppress(UserError):  # the `frames` rule names it
                sizes.append(image_size(frame.image))
        return max(map(prod, sizes))

    def _content(self, part: Part, *columns: str) -> str:
        """A hash of the frames' names and `columns`. A file counts by its bytes, not its path."""
        frames = self.frames(part, near="near" in columns)
        values = [[frame.dataset + frame.name for frame in frames]]
        for column in columns:
            cells = [getattr(frame, column) for frame in frames]
            if column in FILE_COLUMNS:
                cells = list(map(self._file, frames, cells, strict=True))
            values.append(cells)
        return digest(values)

    def _file(self, frame: Frame, path: str) -> str:
        return path and (self._hashes.get(path) or self._hashes[frame.origin])

    def legends(self, part: Part) -> dict[str, Legend]:
        keys = (key for key in self.listings if part.key in (key, key.partition(".")[0]))
        return {key: self.listings[key].legend for key in keys}

    def _reading(self, part: Part, classes: Classes) -> object:
        """What decides how the part's label files are read. Colours count only if they are used."""
        legends = {key: asdict(legend) for key, legend in self.legends(part).items()}
        question = digest([classes.colours, classes.void_colours, classes.void_ids, legends])

        def by_colour(frame: Frame) -> bool:
            if frame.encoding or not frame.label:
                return frame.encoding == "colours"
            guess = partial(may_be_by_colour, classes=classes, legend=frame.legend or Legend())
            return bool(self.contents.ask(frame.label, lambda f: "yes" * guess(f), question))

        colours = question if any(map(by_colour, self.frames(part))) else None
        return self.content(part, "encoding", "entry"), legends, colours


def _made(frame: Frame, path: str) -> bool:
    """Whether the workflow makes this file, which may then not exist yet."""
    return bool(frame.origin) and path.startswith(f"{MADE_FOLDER}/")
