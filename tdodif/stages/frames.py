"""Write the frame manifest."""

from pathlib import Path

from tdodif.config.datasets import Dataset
from tdodif.data.layouts import list_frames
from tdodif.data.manifest import write_manifest
from tdodif.errors import UserError
from tdodif.parallel import Workers, progress


def frames(
    out: Path,
    *,
    workers: Workers,
    datasets: dict[str, Dataset],
    with_depth: list[str],
    shard_size: int,
    checked: Path | None = None,
    fingerprint: str = "",
) -> None:
    listings = [
        list_frames(dataset, key, shard_size, key in with_depth)
        for key, dataset in progress(datasets.items(), len(datasets), "frames")
    ]
    if problems := [problem for listing in listings for problem in listing.problems]:
        raise UserError(*problems)
    write_manifest(out, (frame for listing in listings for frame in listing.frames))
