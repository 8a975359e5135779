"""The jobs that list the frames, and those that work on them once for all rounds."""

from dataclasses import asdict
from typing import Self

from tdodif.config.model import Model
from tdodif.config.settings import Flow
from tdodif.contents import Incidental
from tdodif.data.classes import Classes
from tdodif.data.manifest import COLUMNS, FILE_COLUMNS, Part
from tdodif.files import digest
from tdodif.footage.catalogue import Request, requests_of
from tdodif.footage.surveys import CATALOGUE_FOLDER
from tdodif.jobs.inputs import Hidden, Selection, TrustedFlow
from tdodif.jobs.job import Job, Made
from tdodif.jobs.run import Run
from tdodif.layouts.walk import MADE_FOLDER, Origin


class RenderJob(Job):
    paths = (MADE_FOLDER + "/{origin}",)

    origin: Origin

    @classmethod
    def of(cls, run: Run, origin: str) -> Self:
        origins = (each.data.origins for each in run.runs)
        return cls(origin=next(known[origin] for known in origins if origin in known))


class FramesJob(Job):
    """Checks the inputs. Other jobs wait for it, but count their own frames, not this list."""

    paths = "{run}frames.csv", "{run}" + CATALOGUE_FOLDER + "/timeline.csv"

    listing: str  # a hash of the manifest's rows, of their files and of what was left out
    requests: Incidental[list[Request]]
    classes: Classes
    allow_test_in_target: bool
    # Weights or code of the user's, which are tried before any long job:
    model: Model | None
    flow: Flow | None

    @classmethod
    def of(cls, run: Run) -> Self:
        config, data = run.config, run.data
        rows = [data.content(Part(key), *COLUMNS) for key in {"source": 0, **config.datasets}]
        paths = [[getattr(frame, column) for frame in data.listed] for column in FILE_COLUMNS]
        masks = filter(None, (dataset.bonnet_mask for dataset in config.datasets.values()))
        bonnets = [
            *map(data.contents.of, masks),
            *(d.bonnet_rows for d in config.datasets.values()),
        ]
        left_out = [
            (each.warnings, [use for _, use in each.uses]) for each in data.listings.values()
        ]
        legends = [asdict(each.legend) for each in data.listings.values()]
        return cls(
            listing=digest([rows, paths, bonnets, left_out, legends]),
            requests=requests_of(config),
            classes=run.classes,
            allow_test_in_target=config.allow_test_in_target,
            model=config.given_model,
            flow=config.flow_network,
        )


def select(run: Run, part: Part, *columns: str) -> Selection:
    """Frames for a job, whose identity changes with these `columns` of them, or their files."""
    content = run.data.content(part, *columns)
    if "label" in columns:
        content = digest([content, run.data.reading(part, run.classes)])
    return Selection(
        content=content,
        part=part,
        legends=run.data.legends(part) if "label" in columns else {},
        manifest=run.made(FramesJob),
        rendered=[Made.by(run.runs[0].job(RenderJob, origin=o)) for o in run.data.origins_of(part)],
    )


class BonnetJob(Job):
    paths = ("{run}bonnets/{key}",)

    frames: Selection

    @classmethod
    def of(cls, run: Run, key: str) -> Self:
        return cls(frames=select(run, Part(key), "image", "sequence"))


def hidden(run: Run, key: str = "target") -> Hidden:
    """Clear frames that come from the target have its settings."""
    dataset = run.config.datasets.get(key, run.config.target)
    wanted = run.config.recipe == "recommended" and dataset.find_bonnet and dataset.is_own
    return Hidden(given=dataset.bonnet, found=run.made(BonnetJob, key=key) if wanted else None)


class SuperpixelsJob(Job):
    paths = ("{run}superpixels/{shard}.h5",)

    target: Selection
    count: int

    @classmethod
    def of(cls, run: Run, shard: str | None = None, n: int | None = None) -> Self:
        target = select(run, run.target(n, shard), "image")
        return cls(target=target, count=run.config.superpixels.count)


class FlowJob(Job):
    paths = ("{run}flow/{shard}.h5",)
    version = 2

    target: Selection
    network: Flow | None
    max_side: int

    @property
    def runs_network(self) -> bool:
        return self.network is not None

    @classmethod
    def of(cls, run: Run, shard: str | None = None, n: int | None = None) -> Self:
        target, settings = select(run, run.target(n, shard), "image", "near"), run.config.flow
        return cls(target=target, network=settings.network, max_side=settings.max_side)


def trusted_flow(run: Run, n: int, shard: str | None = None) -> TrustedFlow | None:
    if not run.config.target.sequential:
        return None
    store = run.shards(FlowJob, run.target(n, shard), n=n)
    return TrustedFlow(store=store, threshold=run.config.flow.threshold)
