"""The table of every frame that was on offer, and of what became of it."""

from collections.abc import Iterable
from pathlib import Path

from tdodif.files import write_table
from tdodif.layouts.walk import Listing

COLUMNS = "dataset", "sequence", "second", "use", "file", "track"


def write_timeline(path: Path, listings: Iterable[Listing]) -> None:
    rows = (
        (f.dataset, f.sequence, f.second, use, f.video or f.image, clip.track if clip else None)
        for listing in listings
        for f, use in listing.uses
        for clip in [listing.clips.get(f.sequence)]
    )
    write_table(path, COLUMNS, rows)
