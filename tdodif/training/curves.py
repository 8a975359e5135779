"""Loss curves for TensorBoard, written as training goes."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Self


class Curves:
    """Replaces the events in `folder`, if there is one, with `history` and what is added."""

    def __init__(self, folder: Path | None, history: Sequence[Mapping[str, float]]) -> None:
        self._writer = None
        self._step = 0
        if folder:
            from torch.utils.tensorboard import SummaryWriter

            for stale in folder.glob("events.out.tfevents.*"):
                stale.unlink()
            self._writer = SummaryWriter(folder, flush_secs=10)
        for terms in history:
            self.add(terms)

    def add(self, terms: Mapping[str, float]) -> None:
        self._step += 1
        if self._writer:
            for name, value in terms.items():
                self._writer.add_scalar(f"loss/{name}", value, self._step)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._writer:
            self._writer.close()
