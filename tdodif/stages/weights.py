"""How a stage is told which model to open."""

from dataclasses import dataclass
from pathlib import Path

from tdodif.models.model_file import load_model
from tdodif.models.segmenter import Segmenter


@dataclass(frozen=True)
class Weights:
    path: Path
    allow_import: str | None = None  # the config's `module:Class`, if it names one

    def load(self) -> Segmenter:
        return load_model(self.path, allow_import=self.allow_import)
