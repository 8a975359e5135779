"""What the jobs that make a model have in common."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

from tdodif.config.settings import Augment
from tdodif.contents import Incidental
from tdodif.jobs.inputs import Source
from tdodif.jobs.job import Job

if TYPE_CHECKING:
    from tdodif.training.session import Session


class ModelJob(Job):
    """Its outputs are kept when another's replace them."""

    config: Incidental[dict[str, Any]]  # the run's, for run.json


class TrainingJob(ModelJob):
    source: Source | None = None
    augment: Augment = Augment()
    seed: int = 0
    processes: int = 1
    threads: int = 1  # rounding depends on it

    def session(self, cores: int) -> "Session":
        from tdodif.training.session import Session

        model_file, losses_file = self.outputs
        return Session(model_file, losses_file, self.identity, self.processes, self.threads, cores)


class RestoreJob(Job):
    """Stands in for a model's job, when a model with its identity was made before."""

    paths = ()

    kept: Path
    restored: list[Path]

    @property
    def outputs(self) -> list[Path]:
        return self.restored
