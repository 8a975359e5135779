"""How a stage is told which frames to work on."""

from dataclasses import dataclass
from pathlib import Path

from tdodif.data.manifest import Frame, read_manifest, shard_with_near, subset


@dataclass(frozen=True)
class Selection:
    manifest: Path
    key: str  # a data set's, or a role for all of its data sets
    shard: str | None = None
    fraction: float = 1.0
    waiting: tuple[str, ...] = ()
    fingerprint: str = ""  # of the files; it only tells Snakemake when they have changed

    def frames(self) -> list[Frame]:
        return [frame for frame in self.with_near() if self.shard in (None, frame.shard)]

    def with_near(self) -> list[Frame]:
        """The frames, and then the last one's near frame if that lies in the next shard."""
        listed = [f for f in read_manifest(self.manifest) if self.key in (f.role, f.dataset)]
        chosen = subset(listed, self.fraction, self.waiting)
        return shard_with_near(chosen, self.shard) if self.shard else chosen
