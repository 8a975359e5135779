"""The files of rounds 0 to N, read into what the report's sections need."""

from functools import cached_property
from itertools import groupby
from operator import itemgetter

import numpy as np
import pandas as pd

from tdodif.data.manifest import Frame
from tdodif.evaluation.sample import sample_of
from tdodif.files import read_table
from tdodif.jobs import ReportJob
from tdodif.jobs.job import path_of
from tdodif.labels.temporal import match_pixels
from tdodif.report.tables import gather
from tdodif.store import FLOW, Arrays, read_counts


class Evidence:
    def __init__(self, job: ReportJob) -> None:
        self.job, self.classes, self.last = job, job.classes, len(job.losses) - 1
        self.labels, self.superpixels = path_of(job.labels), path_of(job.superpixels)
        self.flow = job.flow.store.path if job.flow else None
        self.sampled, self.shown = sample_of(job.target.frames())

    @cached_property
    def all_probes(self) -> dict[str, Arrays]:
        return {model: read_counts(file.path, "probe") for model, file in self.job.probes.items()}

    @cached_property
    def all_confusions(self) -> dict[str, Arrays]:
        files = self.job.confusions
        return {model: read_counts(file.path, "confusions") for model, file in files.items()}

    @cached_property
    def probes(self) -> list[Arrays]:
        return [self.all_probes[f"round{n}"] for n in range(self.last + 1)]

    def predicted(self, n: int, name: str) -> np.ndarray:
        return self.probes[n][f"classes/{name}"]

    @cached_property
    def confusions(self) -> dict[str, list[np.ndarray]]:
        """For each test set and round, one matrix per image."""
        rounds = [self.all_confusions[f"round{n}"] for n in range(self.last + 1)]
        return {name: [matrices[name] for matrices in rounds] for name in rounds[0]}

    @cached_property
    def quality(self) -> pd.DataFrame:
        return gather(self.job.quality, ["step"], ["coverage", "miou"])

    @cached_property
    def matches(self) -> list[tuple[Frame, np.ndarray]]:
        """The sampled frames that have flow, and their matches at the probes' size."""
        trusted = self.job.flow
        return [
            (frame, match_pixels(flow, trusted.threshold, self.predicted(0, frame.name).shape))
            for frame in self.sampled
            if trusted and frame.near and (flow := FLOW.find(trusted.store.path, frame))
        ]

    @cached_property
    def timelines(self) -> dict[str, list[dict[str, str]]]:
        """By data set, for those whose frames were chosen."""
        rows = read_table(self.job.timeline.path)
        return {key: list(own) for key, own in groupby(rows, itemgetter("dataset"))}

    def losses(self) -> dict[int, pd.DataFrame]:
        tables = (pd.read_csv(file.path, index_col="step") for file in self.job.losses)
        return {n: table for n, table in enumerate(tables) if len(table)}

    def seconds(self) -> dict[str, float]:
        """By stage, from Snakemake's benchmark files of this run's rounds up to the last."""
        totals: dict[str, float] = {}
        for path in self.job.logs.rglob("*.tsv"):
            first, *rest = path.relative_to(self.job.logs).with_suffix("").parts
            in_round = first.startswith("round")
            if not in_round or int(first.removeprefix("round")) <= self.last:
                stage = (
                    rest[-1]
                    if path.stem in ("evaluate", "probe")
                    else rest[0]
                    if in_round
                    else first
                )
                totals[stage] = totals.get(stage, 0) + pd.read_csv(path, sep="\t")["s"].sum()
        return totals
