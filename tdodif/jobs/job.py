"""What all jobs have: outputs, inputs from other jobs, and an identity."""

import json
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, ClassVar, Self

from pydantic import BaseModel, Field

from tdodif.contents import Contents, Incidental
from tdodif.files import digest


class Job(BaseModel):
    """Its rule has its name, as do the module and the function that run it in `tdodif.stages`."""

    paths: ClassVar[tuple[str, ...]]  # of its outputs, with Snakemake's wildcards
    version: ClassVar[int] = 1  # raise this when the same fields start to give another result
    of: ClassVar[Callable[..., Any]]  # the job that a run needs at some values of the wildcards
    kinds: ClassVar[dict[str, type[Job]]] = {}

    place: Incidental[dict[str, Any]] = {}  # the wildcards
    identity: Incidental[str] = ""

    def __init_subclass__(cls) -> None:
        if "paths" in vars(cls):
            Job.kinds[cls.rule()] = cls

    @classmethod
    def rule(cls) -> str:
        return "_".join(re.findall("[A-Z][a-z]+", cls.__name__)[:-1]).lower()

    @classmethod
    def stage(cls) -> str:
        return cls.rule()

    def placed(self, place: dict[str, Any], contents: Contents) -> Self:
        self.place = place
        substance = self.model_dump(mode="json", context=contents)
        self.identity = digest([self.rule(), self.version, substance])
        return self

    @property
    def runs_network(self) -> bool:
        return False

    @property
    def gpus(self) -> int:
        """How many it can use."""
        return int(self.runs_network)

    @property
    def outputs(self) -> list[Path]:
        return [Path(path.format(**self.place)) for path in self.paths]

    @property
    def output(self) -> Path:
        return self.outputs[0]

    def inputs(self) -> Iterator[Made]:
        return _made_within(self)

    def needs(self) -> list[Job]:
        """The jobs that make its inputs. Only the plan knows them."""
        return list({id(job): job for made in self.inputs() for job in made.jobs}.values())

    def with_earlier(self) -> list[Job]:
        """It and every job before it, in an order in which they can run."""
        found: dict[Path, Job] = {}

        def visit(job: Job) -> None:
            if job.output not in found:
                for need in job.needs():
                    visit(need)
                found[job.output] = job

        visit(self)
        return list(found.values())

    def to_json(self) -> str:
        return json.dumps({"rule": self.rule(), **self.model_dump(mode="json")})

    @staticmethod
    def from_json(text: str) -> Job:
        fields = json.loads(text)
        return Job.kinds[fields.pop("rule")](**fields)


class NetworkJob(Job):
    @property
    def runs_network(self) -> bool:
        return True


class Made(BaseModel):
    """Another job's output, or the folder of its shards."""

    identity: str
    path: Incidental[Path]
    first: Incidental[Path]  # the output whose record says what it was made from
    jobs: list[Any] = Field(default=[], exclude=True)

    @classmethod
    def by(cls, job: Job, output: int = 0) -> Self:
        return cls(identity=job.identity, path=job.outputs[output], first=job.output, jobs=[job])


def path_of(made: Made | None) -> Path | None:
    return made.path if made else None


def _made_within(value: object) -> Iterator[Made]:
    if isinstance(value, Made):
        yield value
    elif isinstance(value, BaseModel):
        yield from _made_within(vars(value))
    elif isinstance(value, dict | list):
        for inner in value.values() if isinstance(value, dict) else value:
            yield from _made_within(inner)
