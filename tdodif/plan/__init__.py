"""A config's jobs, and which of them have their result already. Making a plan writes no input."""

import os
from collections.abc import Callable, Mapping
from functools import cached_property
from pathlib import Path
from typing import Any

from tdodif.config import Config, resolve
from tdodif.config.variants import variants
from tdodif.contents import Contents
from tdodif.errors import UserError
from tdodif.files import digest
from tdodif.footage.catalogue import catalogue, earlier_packs, requests_of
from tdodif.footage.surveys import Surveys
from tdodif.jobs import Job, ModelJob, RestoreJob, ToLabelJob
from tdodif.jobs.inventory import Inventory
from tdodif.jobs.rounds import model_job
from tdodif.jobs.run import Run
from tdodif.layouts.walk import Listing
from tdodif.parallel import Workers
from tdodif.plan.problems import problems_of
from tdodif.plan.shelf import Shelf
from tdodif.records import Record


class Plan:
    """The main run and its variants. Raises UserError with every problem that it finds."""

    def __init__(self, given: Mapping[str, Any], cores: int = 1) -> None:
        """It looks at new footage on `cores` threads. With none, it estimates the choice."""
        self._contents = Contents(Path())
        self.surveys = Surveys(
            Path(), self._contents, Workers(min(max(cores, 1), os.cpu_count() or 1))
        )
        self.surveys.may_look = False
        self._list(given)  # so that a slip is reported before hours of video are decoded
        if cores and self.surveys.unseen:
            self.surveys.may_look, self.surveys.unseen = True, 0
            self._list(given)
        for inventory in self._inventories.values():
            inventory.read_files()
        self._by_folder = {run.folder: run for run in self.runs}
        self._forced: dict[int, bool] = {}

    def _list(self, given: Mapping[str, Any]) -> None:
        self._listings: dict[object, Listing] = {}
        self._inventories: dict[object, Inventory] = {}
        self.runs: list[Run] = []
        self._add(resolve(given))
        for variant in variants(given):
            self._add(variant.config, variant.folder, variant.title)

    def _add(self, config: Config, folder: str = "", title: str = "") -> None:
        listings, packs = {}, earlier_packs(folder)
        for request in requests_of(config):
            known = request.model_dump_json(), digest(packs)
            if known not in self._listings:
                self._listings[known] = catalogue(request, self.surveys, packs)
            listings[request.key] = self._listings[known]
        which = tuple(map(id, listings.values()))
        if which not in self._inventories:
            self._inventories[which] = Inventory(listings, self._contents)
        self.runs.append(Run(config, self._inventories[which], self.runs, folder, title))
        if problems := problems_of(self.runs[-1], self.surveys):
            raise UserError(*(f"{title}: {text}" if title else text for text in problems))

    @cached_property
    def shelf(self) -> Shelf:
        return Shelf(Path(), self._contents)

    def look_again(self) -> None:
        """Forget which models there were, once jobs have run."""
        vars(self).pop("shelf", None)

    def run(self, wildcards: Mapping[str, Any]) -> Run:
        folder = wildcards.get("run", "")
        if folder not in self._by_folder:
            known = ", ".join(run.folder for run in self.runs[1:]) or "none"
            raise UserError(f"{folder} is no variant of this config's sweep. It has: {known}.")
        return self._by_folder[folder]

    def job[Kind: Job](self, kind: type[Kind], wildcards: Mapping[str, Any]) -> Kind:
        run = self.run(wildcards)
        place = {k: int(v) if k == "n" else v for k, v in wildcards.items() if k != "run"}
        rounds = str(place.get("n") or place.get("model", "")).removeprefix("round")
        for n in range(int(rounds) if rounds.isdecimal() else 0):
            model_job(run, n)  # in order, or a late round would recurse too deeply
        return run.job(kind, **place)

    def is_done(self, job: Job) -> bool:
        """Whether its outputs exist, and were made from just what it would be made from now."""
        is_model = isinstance(job, ModelJob)
        record = self.shelf.in_use.get(job.output) if is_model else Record.beside(job.output)
        return (
            record is not None
            and record.identity == job.identity
            and all(path.exists() for path in job.outputs)
            and self.shelf.vouches_for(record)
        )

    def follows(self, job: Job, forced: Callable[[Job], bool]) -> bool:
        """Whether the user forces this job, or one before it, to run."""
        if id(job) not in self._forced:
            self._forced[id(job)] = forced(job) or any(self.follows(j, forced) for j in job.needs())
        return self._forced[id(job)]

    def restoring(self, job: Job) -> RestoreJob | None:
        """What gives this job's model without training, if it was made before."""
        if found := self.shelf.find(job.identity):
            return RestoreJob(
                kept=self.shelf.place_for(found), restored=job.outputs, place=job.place
            )
        return None

    def protect(self, job: Job) -> None:
        """Keep the model that this job is about to replace, and any that it is restored from."""
        if isinstance(job, ToLabelJob):
            self.shelf.keep_corrections(job.output)
        if isinstance(job, ModelJob):
            for file in filter(None, (job.output, self.shelf.find(job.identity))):
                self.shelf.keep(file)
