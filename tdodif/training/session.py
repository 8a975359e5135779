"""One job's training of a segmenter, from its share of the machine to its files."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import torch

from tdodif.config.settings import Optimiser
from tdodif.files import write_table
from tdodif.models.model_file import save_model
from tdodif.models.segmenter import Segmenter
from tdodif.training.distributed import launch, rank
from tdodif.training.loop import Batch, Progress, fit
from tdodif.training.objective import Supervised
from tdodif.training.optimiser import make_optimizer, rate_factor


@dataclass(frozen=True)
class Session:
    model_file: Path
    losses_file: Path
    identity: str  # of the job
    processes: int
    threads: int  # for the network, in each process
    cores: int  # of the whole job

    @property
    def progress(self) -> Progress:
        return Progress(self.model_file.parent / "training", self.identity)

    def run(self, work: Callable[[], None]) -> None:
        launch(partial(_configured, work, self.threads), self.processes)

    def fit(
        self,
        objective: Supervised,
        batches: Callable[[int], Batch],
        settings: Optimiser,
        steps: int,
        seed: int,
        rate_share: float = 1,
    ) -> list[dict[str, float]]:
        model, cores = objective.model, self.cores // self.processes
        loaders = max(0, cores - self.threads)
        if loaders and self.threads == 1 and model.remembers_features:
            # The encoder is most of the work until its features are known, so all cores share it.
            batches, loaders = partial(_encoded_ahead, objective, batches), cores
        return fit(
            objective,
            batches,
            make_optimizer(model, settings),
            steps=steps,
            seed=seed,
            rate_factor=lambda elapsed: rate_share * rate_factor(elapsed, settings.lr_decay),
            after_step=objective.after_step,
            loader_workers=loaders,
            saved=self.progress,
        )

    def finish(self, model: Segmenter, history: Sequence[Mapping[str, float]]) -> None:
        if rank() == 0:
            terms = list(history[0]) if history else []
            rows = ([step, *losses.values()] for step, losses in enumerate(history, 1))
            write_table(self.losses_file, ["step", *terms], rows)
            save_model(self.model_file, model)
            self.progress.state_file.unlink(missing_ok=True)


def _encoded_ahead(objective: Supervised, batches: Callable[[int], Batch], index: int) -> Batch:
    batch = batches(index)
    for images in objective.seen(batch):
        objective.model.encode_ahead(images)
    return batch


def _configured(work: Callable[[], None], threads: int) -> None:
    torch.set_num_threads(threads)
    torch.backends.cudnn.benchmark = True  # crops have one size
    work()
