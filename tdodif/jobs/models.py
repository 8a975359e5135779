"""What the jobs that make a model have in common."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

from tdodif.config.settings import Augment, Train
from tdodif.contents import Incidental
from tdodif.jobs.inputs import Source, Target, Weights
from tdodif.jobs.job import Job, Made, NetworkJob

if TYPE_CHECKING:
    from tdodif.training.session import Session


class ModelJob(NetworkJob):
    """Its outputs are kept when another's replace them."""

    config: Incidental[dict[str, Any]]  # the run's, for run.json

    @classmethod
    def glob(cls, run: str = "") -> str:
        """Matches every model of this kind in the folders that `run` matches."""
        return cls.paths[0].format(run=run, n="[0-9]*", key="*")


class TrainingJob(ModelJob):
    version = 4

    source: Source | None = None
    labelled: Source | None = None
    augment: Augment = Augment()
    seed: int = 0
    processes: int = 1
    threads: int = 1  # rounding depends on it

    @property
    def gpus(self) -> int:
        return self.processes if self.runs_network else 0

    def session(self, cores: int) -> Session:
        from tdodif.training.session import Session

        model_file, losses_file = self.outputs
        return Session(model_file, losses_file, self.identity, self.processes, self.threads, cores)


class AdaptingJob(TrainingJob):
    """Trains a model on, with the target's frames at hand."""

    model: Weights
    target: Target
    depth: dict[str, Made] = {}  # by data set
    settings: Train
    n: int = 0
    rate_share: float = 1  # of the settings' learning rate

    @classmethod
    def stage(cls) -> str:
        return "train"


class RestoreJob(Job):
    """Stands in for a model's job, when a model with its identity was made before."""

    paths = ()

    kept: Path
    restored: list[Path]

    @property
    def outputs(self) -> list[Path]:
        return self.restored
