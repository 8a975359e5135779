"""The files of rounds 0 to N, read into what the report's sections need."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd

from tdodif.data.classes import Classes
from tdodif.data.manifest import Frame
from tdodif.labels.temporal import match_pixels
from tdodif.stages.results import Result, gather
from tdodif.stages.sample import sample_of
from tdodif.stages.selection import Selection
from tdodif.store import FLOW, Arrays, read_counts


@dataclass
class Evidence:
    """The lists have one file for each round. A store is None if the run never made it."""

    classes: Classes
    target: Selection
    confusion_files: list[Path]
    probe_files: list[Path]
    loss_files: list[Path]
    quality_tables: list[Result]
    diffusion: list[str]
    labels: Path | None
    superpixels: Path | None
    flow: Path | None
    flow_threshold: float
    logs: Path

    @property
    def last(self) -> int:
        return len(self.probe_files) - 1

    @cached_property
    def sampled(self) -> list[Frame]:
        return list(sample_of(self.target.frames())[0])

    @cached_property
    def shown(self) -> list[Frame]:
        return list(sample_of(self.target.frames())[1])

    @cached_property
    def probes(self) -> list[Arrays]:
        return [read_counts(path, "probe") for path in self.probe_files]

    def predicted(self, n: int, name: str) -> np.ndarray:
        return self.probes[n][f"classes/{name}"]

    @cached_property
    def confusions(self) -> dict[str, list[np.ndarray]]:
        """For each test set and round, one matrix per image."""
        rounds = [read_counts(path, "confusions") for path in self.confusion_files]
        return {name: [matrices[name] for matrices in rounds] for name in rounds[0]}

    @cached_property
    def quality(self) -> pd.DataFrame:
        return gather(self.quality_tables, ["step"], ["coverage", "miou"])

    @cached_property
    def matches(self) -> list[tuple[Frame, np.ndarray]]:
        """The sampled frames that have flow, and their matches at the probes' size."""
        return [
            (frame, match_pixels(flow, self.flow_threshold, self.predicted(0, frame.name).shape))
            for frame in self.sampled
            if self.flow and frame.near and (flow := FLOW.find(self.flow, frame))
        ]

    def losses(self) -> dict[int, pd.DataFrame]:
        tables = {n: pd.read_csv(path, index_col="step") for n, path in enumerate(self.loss_files)}
        return {n: table for n, table in tables.items() if len(table)}

    def seconds(self) -> dict[str, float]:
        """By stage, from Snakemake's benchmark files of this run's rounds up to the last."""
        totals: dict[str, float] = {}
        for path in self.logs.rglob("*.tsv"):
            first, *rest = path.relative_to(self.logs).with_suffix("").parts
            in_round = first.startswith("round")
            if not in_round or int(first.removeprefix("round")) <= self.last:
                stage = rest[0] if in_round else first
                totals[stage] = totals.get(stage, 0) + pd.read_csv(path, sep="\t")["s"].sum()
        return totals
