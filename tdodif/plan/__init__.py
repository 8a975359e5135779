"""What each job reads and is told. The Snakemake rules only add where it writes and what it costs.

Nothing here imports Snakemake or torch: every cluster job reads the workflow again.
"""

import importlib.metadata
import json
import os
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Any

from tdodif.config import Config, resolve
from tdodif.config.variants import variants
from tdodif.errors import UserError
from tdodif.files import atomic
from tdodif.layouts import list_frames
from tdodif.layouts.walk import Listing
from tdodif.plan import once
from tdodif.plan.inventory import Inventory, Part
from tdodif.plan.problems import problems_of
from tdodif.plan.run import Arguments, Job, Run, needs_of, to_json
from tdodif.stages import run_stage
from tdodif.stages.frames import fingerprint_file

Wildcards = Mapping[str, str]


class Plan:
    """The main run and its variants. Raises UserError with every problem that it finds."""

    def __init__(self, given: Mapping[str, Any]) -> None:
        self._listings: dict[object, Listing] = {}
        self._inventories: dict[object, Inventory] = {}
        self.runs: list[Run] = []
        config = resolve(given)
        self._add(config)
        for variant in variants(given):
            self._add(variant.config, variant.folder, variant.title)
        self._by_folder = {run.folder: run for run in self.runs}
        self._arguments = cache(self._ask)

    def _add(self, config: Config, folder: str = "", title: str = "") -> None:
        listings = {}
        for key, dataset in config.datasets.items():
            request = key, config.compute.shard_size, config.needs_depth(key)
            known = dataset.model_dump_json(), request
            if known not in self._listings:
                self._listings[known] = list_frames(dataset, *request)
            listings[key] = self._listings[known]
        data = self._inventories.setdefault(tuple(map(id, listings.values())), Inventory(listings))
        self.runs.append(Run(config, data, self.runs, folder, title))
        if problems := problems_of(self.runs[-1]):
            raise UserError(*(f"{title}: {text}" if title else text for text in problems))

    def run(self, wildcards: Wildcards) -> Run:
        folder = wildcards.get("run", "")
        if folder not in self._by_folder:
            known = ", ".join(run.folder for run in self.runs[1:]) or "none"
            raise UserError(f"{folder} is no variant of this config's sweep. It has: {known}.")
        return self._by_folder[folder]

    def data_key(self, wildcards: Wildcards) -> str:
        """The data set that a job's `key` or `shard` wildcard stands for."""
        data = self.run(wildcards).data
        holders = (key for key in data.listings if wildcards["shard"] in data.shards(Part(key)))
        return wildcards.get("key") or next(holders)

    def _ask(self, job: Job, *items: tuple[str, str]) -> Arguments:
        wildcards = dict(items)
        where: dict[str, Any] = {k: int(v) if k == "n" else v for k, v in items if k != "run"}
        if job.per_dataset:
            where["key"] = self.data_key(wildcards)
        return job.arguments(self.run(wildcards), **where)

    def inputs(self, job: Job, wildcards: Wildcards) -> list[str]:
        needs = needs_of(self._arguments(job, *wildcards.items()))
        return list(dict.fromkeys(file for need in needs for file in need.files))

    def request(self, job: Job, wildcards: Wildcards) -> str:
        """The job as `tdodif.stages` takes it. Snakemake reruns the job when this text changes."""
        arguments = self._arguments(job, *wildcards.items())
        return to_json({"stage": job.name, "version": job.version, "arguments": arguments})

    def refresh_manifests(self, threads: int) -> None:
        """Check changed inputs and rewrite the existing manifests, without Snakemake noticing.

        Every job reads a manifest, so remaking one by its rule would rerun them all. Jobs notice
        changes to their own frames by their fingerprints instead.
        """
        for run in self.runs:
            manifest, wildcards = Path(run.folder, once.frames.path), {"run": run.folder}
            known = fingerprint_file(manifest)
            if not known.exists() or run.path(once.frames) != str(manifest):
                continue
            current = self._arguments(once.frames, *wildcards.items())["fingerprint"]
            if not manifest.exists() or known.read_text() != current:
                made = manifest.stat().st_mtime_ns if manifest.exists() else 0
                run_stage(self.request(once.frames, wildcards), [manifest], threads)
                os.utime(manifest, ns=(made, made))

    def record(self) -> None:
        """Write each run's resolved config and the libraries' versions beside its results."""
        installed = {d.name: d.version for d in importlib.metadata.distributions()}
        for run in self.runs:
            record = {
                "config": run.config.model_dump(mode="json"),
                "versions": dict(sorted(installed.items())),
            }
            with atomic(Path(run.folder, "run.json")) as partial:
                partial.write_text(json.dumps(record, indent=2))
