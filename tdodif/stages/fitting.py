"""What the stages that train a segmenter share."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

import torch

from tdodif.config.settings import Augment, Optimiser
from tdodif.data.classes import Classes
from tdodif.data.manifest import Frame
from tdodif.files import digest, stamp, write_table
from tdodif.models.model_file import save_model
from tdodif.models.segmenter import Segmenter, Spec
from tdodif.stages.fog import foggy_image
from tdodif.stages.selection import Selection
from tdodif.training.distributed import launch, rank
from tdodif.training.loop import Batch, Progress, fit
from tdodif.training.objective import Supervised
from tdodif.training.optimiser import make_optimizer, rate_factor
from tdodif.training.samples import SourceCrops


@dataclass(frozen=True)
class Source:
    selection: Selection
    classes: Classes
    densities: Sequence[float] = ()
    foggy: Mapping[str, Path] = field(default_factory=dict)  # by data set

    def frames(self) -> list[Frame]:
        """Each frame once for each density of rendered fog."""
        return [
            replace(
                frame, image=str(foggy_image(self.foggy[frame.dataset] / frame.shard, frame, beta))
            )
            if beta
            else frame
            for frame in self.selection.frames()
            for beta in self.densities or [0]
        ]

    def crops(self, spec: Spec, augment: Augment, depth: Mapping[str, Path]) -> SourceCrops:
        return SourceCrops(self.frames(), spec, augment, depth, classes=self.classes)


@dataclass(frozen=True)
class Session:
    """One training job's outputs and its share of the machine."""

    model_file: Path
    losses_file: Path
    fingerprint: str
    processes: int
    threads: int  # for the network, in each process
    cores: int  # of the whole job

    @property
    def progress(self) -> Progress:
        return Progress(self.model_file.parent / "training", self.fingerprint)

    def run(self, work: Callable[[], None]) -> None:
        launch(partial(_configured, work, self.threads), self.processes)

    def fit(
        self,
        objective: Supervised,
        batches: Callable[[int], Batch],
        settings: Optimiser,
        steps: int,
        seed: int,
    ) -> list[dict[str, float]]:
        return fit(
            objective,
            batches,
            make_optimizer(objective.model, settings),
            steps=steps,
            seed=seed,
            rate_factor=partial(rate_factor, power=settings.lr_decay),
            after_step=objective.after_step,
            loader_workers=max(0, self.cores // self.processes - self.threads),
            saved=self.progress,
        )

    def finish(self, model: Segmenter, history: Sequence[Mapping[str, float]]) -> None:
        if rank() == 0:
            terms = list(history[0]) if history else []
            rows = ([step, *losses.values()] for step, losses in enumerate(history, 1))
            write_table(self.losses_file, ["step", *terms], rows)
            save_model(self.model_file, model)
            self.progress.state_file.unlink(missing_ok=True)


def _configured(work: Callable[[], None], threads: int) -> None:
    torch.set_num_threads(threads)
    torch.backends.cudnn.benchmark = True  # crops have one size
    work()


def fingerprint_of(arguments: object, *inputs: Path | None) -> str:
    """Tells a job from one with other settings, or with input files or stores that were remade."""
    files = [file for path in inputs if path for file in sorted(path.glob("[!.]*")) or [path]]
    return digest([repr(arguments), list(map(stamp, files))])
