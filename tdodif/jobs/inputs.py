"""How a job is told which frames, models and labels to work on."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import numpy as np
from pydantic import BaseModel

from tdodif.contents import Incidental, counts_as
from tdodif.data.bonnet import Bonnet, found_bonnet
from tdodif.data.classes import Classes
from tdodif.data.legend import Legend
from tdodif.data.manifest import Frame, Part, read_manifest, shard_with_near
from tdodif.jobs.job import Made

if TYPE_CHECKING:
    from tdodif.models.segmenter import Segmenter

# Where colours decide what a label file means, they are part of the selection's content.
NamedClasses = Annotated[Classes, counts_as(lambda classes, _: classes.names)]


class Selection(BaseModel):
    content: str  # a hash of the frames' names, and of those of their files that the job reads
    part: Incidental[Part]
    legends: Incidental[dict[str, Legend]]  # by data set, if the job reads labels
    manifest: Incidental[Made]
    rendered: Incidental[list[Made]]

    def frames(self) -> list[Frame]:
        return [frame for frame in self.with_near() if self.part.shard in (None, frame.shard)]

    def with_near(self) -> list[Frame]:
        """The frames, and then the last one's near frame if that lies in the next shard."""
        chosen = self.part.choose(read_manifest(self.manifest.path))
        for frame in chosen:
            frame.legend = self.legends.get(frame.dataset)
        return shard_with_near(chosen, self.part.shard) if self.part.shard else chosen


class Hidden(BaseModel):
    """The pixels of a data set's frames that get no pseudo label."""

    given: Bonnet = Bonnet()
    found: Made | None = None

    def hide(self, frame: Frame, values: np.ndarray, filler: float) -> None:
        """Overwrite them in an (H, W) map of the frame's own size."""
        self.given.hide(values, filler)
        if self.found:
            found_bonnet(self.found.path, frame, values.shape).hide(values, filler)


class Weights(BaseModel):
    file: Made
    allow_import: Incidental[str | None]  # the config's own code, if it names any

    def load(self) -> Segmenter:
        from tdodif.models.model_file import load_model

        return load_model(self.file.path, allow_import=self.allow_import)


class Source(BaseModel):
    selection: Selection
    classes: NamedClasses
    densities: list[float] = []
    foggy: dict[str, Made] = {}  # by data set
    clear_labels: Made | None = None  # round 0's, for some of the frames that have none

    def frames(self) -> list[Frame]:
        """Each frame that has a label, once for each density of rendered fog."""

        def in_fog(frame: Frame, beta: float) -> Frame:
            folder = self.foggy[frame.dataset].path / frame.shard
            return replace(frame, image=str(foggy_image(folder, frame, beta)))

        frames, densities = list(self._labelled()), self.densities or [0]
        return [in_fog(frame, beta) if beta else frame for frame in frames for beta in densities]

    def _labelled(self) -> Iterator[Frame]:
        for frame in self.selection.frames():
            if has_training_label(frame):
                yield frame
            elif (
                self.clear_labels and (file := clear_label(self.clear_labels.path, frame)).exists()
            ):
                yield replace(frame, label=str(file), encoding="train_ids", legend=None)


def has_training_label(frame: Frame) -> bool:
    """The target's own labels never train."""
    return bool(frame.label) and frame.role in ("source", "labelled")


def clear_label(folder: Path, frame: Frame) -> Path:
    return folder / frame.dataset / f"{frame.name}.png"


def foggy_image(shard_folder: Path, frame: Frame, beta: float) -> Path:
    return shard_folder / f"beta_{beta:g}" / f"{frame.name}.png"


class TrustedFlow(BaseModel):
    store: Made
    threshold: float


class Target(BaseModel):
    """A store is given only if a loss term needs it."""

    selection: Selection
    bonnet: Hidden = Hidden()
    labels: Made | None = None
    superpixels: Made | None = None
    flow: TrustedFlow | None = None


class Table(BaseModel):
    """One run's table for one round."""

    variant: str
    round: int
    file: Made
