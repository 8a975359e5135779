"""A run's jobs, and the mechanism by which the runs of a sweep share them."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from tdodif.config import Config
from tdodif.data.manifest import Part
from tdodif.errors import UserError
from tdodif.jobs.inventory import Inventory
from tdodif.jobs.job import Job, Made


class Run:
    """The main config, or one variant of it.

    A job belongs to the first run in which it has the same identity. That covers the identities of
    its inputs, so two runs share a job exactly if they share everything before it.
    """

    def __init__(
        self, config: Config, data: Inventory, runs: Sequence[Run], folder: str, title: str
    ) -> None:
        self.config, self.data, self.runs = config, data, runs
        self.folder, self.title = folder, title
        self.classes, self.settings = config.class_set, config.model_dump(mode="json")
        labelled = [bool(frame.label) for frame in data.frames(Part("source"))]
        self.has_source, self.source_has_labels = bool(labelled), any(labelled)
        # Whether round 0 labels clear footage: an unlabelled source, or the best of the target.
        self.labels_clear_footage = config.recipe == "recommended" and not (
            labelled and all(labelled)
        )
        self._jobs: dict[object, Any] = {}
        self._owners: dict[object, Run] = {}

    def job[Kind: Job](self, kind: type[Kind], **place: Any) -> Kind:
        """The job as it would be in this run's own folder."""
        place = {name: value for name, value in place.items() if value is not None}
        key = kind, frozenset(place.items())
        if key not in self._jobs:
            job = kind.of(self, **place)
            self._jobs[key] = job.placed({"run": self.folder, **place}, self.data.contents)
        return self._jobs[key]

    def shared[Kind: Job](self, kind: type[Kind], **place: Any) -> Kind:
        return self._owner(kind, place).job(kind, **place)

    def made(self, kind: type[Job], **place: Any) -> Made:
        return Made.by(self.shared(kind, **place))

    def shards(self, kind: type[Job], part: Part, near: bool = False, **place: Any) -> Made:
        """The shards that hold `part` and, if asked, its near frames.

        They count as one job over just that part, however they are cut and whatever else they hold.
        """
        identity = self.job(kind, shard=part.shard, **place).identity
        if "{n}" not in kind.paths[0]:
            place.pop("n", None)
        owner = self._owner(kind, place, cut_alike=Part(part.key))
        jobs = [owner.job(kind, shard=shard, **place) for shard in self.data.shards(part, near)]
        first = jobs[0].output
        return Made(identity=identity, path=first.parent, first=first, jobs=jobs)

    def _owner(self, kind: type[Job], place: dict[str, Any], cut_alike: Part | None = None) -> Run:
        def describe(run: Run) -> object:
            key = place.get("key")
            if key and run.config.needs_depth(key) != self.config.needs_depth(key):
                return None  # it lists other files
            return run.job(kind, **place).identity, cut_alike and run.data.content(
                cut_alike, "shard"
            )

        key = kind, frozenset(place.items())
        if key not in self._owners:
            own = describe(self)
            for run in self.runs:
                with suppress(UserError):  # that run can have no such job, as without a teacher
                    if describe(run) == own:
                        self._owners[key] = run
                        break
        return self._owners[key]

    def target(self, n: int | None, shard: str | None = None) -> Part:
        """The target frames that round `n` adapts on, or with None all of them."""
        if n is None:
            return Part("target", shard)
        limits = self.config.subset
        waiting = sorted(name for name, first in limits.first_round.items() if n < first)
        return Part("target", shard, limits.fraction, tuple(waiting))
