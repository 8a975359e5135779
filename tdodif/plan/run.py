"""Jobs, their needs, and the mechanism by which the runs of a sweep share them."""

import inspect
import json
from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict, dataclass, is_dataclass
from functools import cache
from typing import Any

from pydantic import BaseModel

from tdodif.config import Config
from tdodif.plan.inventory import Inventory, Part

Arguments = dict[str, Any]


@dataclass(frozen=True)
class Need:
    """Other jobs' output among a stage's arguments: what the stage is told, and which files."""

    value: Any
    files: Sequence[str] = ()


@dataclass(frozen=True)
class Job:
    """A kind of job. `arguments` returns exactly what decides its result, and nothing else."""

    path: str  # of its output; * stands for the shard
    arguments: Callable[..., Arguments]
    version: int  # raise this when the same arguments start to give another result

    @property
    def name(self) -> str:
        """Also its rule's and its stage's."""
        return self.arguments.__name__

    @property
    def per_dataset(self) -> bool:
        return "key" in inspect.signature(self.arguments).parameters


def writes(path: str, version: int = 1) -> Callable[[Callable[..., Arguments]], Job]:
    return lambda arguments: Job(path, arguments, version)


def to_json(arguments: object, with_manifest: bool = True) -> str:
    def plain(value: Any) -> Any:
        if isinstance(value, Need):
            anonymous = isinstance(value.value, dict) and not with_manifest
            return value.value | {"manifest": None} if anonymous else value.value
        if isinstance(value, BaseModel):
            return value.model_dump(mode="json")
        assert is_dataclass(value)
        return asdict(value)  # type: ignore[arg-type]

    return json.dumps(arguments, default=plain, sort_keys=True, separators=(",", ":"))


def needs_of(value: object) -> Iterator[Need]:
    if isinstance(value, Need):
        yield value
    elif isinstance(value, dict | list):
        for inner in value.values() if isinstance(value, dict) else value:
            yield from needs_of(inner)


class Run:
    """The main config, or one variant of it.

    A job belongs to the first run that gives it the same arguments. Those arguments name the
    files of upstream jobs, so two runs share a job exactly if they share everything before it.
    """

    def __init__(
        self,
        config: Config,
        data: Inventory,
        runs: Sequence["Run"],
        folder: str = "",
        title: str = "",
    ) -> None:
        self.config, self.data, self.runs = config, data, runs
        self.folder, self.title = folder, title
        self._identity = cache(self._describe)

    def path(self, job: Job, **where: Any) -> str:
        """Where this run finds the output of `job`."""
        own = self._identity(job, **where)
        owner = next(run for run in self.runs if run._identity(job, **where) == own)
        return owner.folder + job.path.format(**where)

    def _describe(self, job: Job, **where: Any) -> str | None:
        if job.per_dataset and not self.config.needs_depth(where["key"]):
            return None  # it has not listed the files that such jobs read
        # Runs that differ in one data set have two manifests, but the same other frames.
        return to_json(job.arguments(self, **where), with_manifest=False)

    def need(self, job: Job, **where: Any) -> Need:
        path = self.path(job, **where)
        return Need(path, [path])

    def need_shards(self, job: Job, part: Part, near: bool = False, **where: Any) -> Need:
        """The folder of a sharded job, and its shards that hold `part` and, if asked, its pairs."""
        folder, _, pattern = self.path(job, **where).rpartition("/")
        return Need(
            folder, [f"{folder}/{pattern.replace('*', s)}" for s in self.data.shards(part, near)]
        )

    def target(self, n: int, shard: str | None = None) -> Part:
        """The target frames that round `n` adapts on."""
        limits = self.config.subset
        waiting = sorted(name for name, first in limits.first_round.items() if n < first)
        return Part("target", shard, limits.fraction, tuple(waiting))
