"""The jobs that find depth, and that render fog from it."""

from typing import Self

from tdodif.config.datasets import Depth
from tdodif.data.manifest import Part
from tdodif.jobs.footage import select
from tdodif.jobs.inputs import Selection
from tdodif.jobs.job import Job, Made
from tdodif.jobs.models import ModelJob
from tdodif.jobs.run import Run
from tdodif.layouts import DEPTH_ENCODINGS

_KEYS_OF_METHOD = {
    "files": {"encoding", "field_of_view", "baseline"},
    "stereo": {"field_of_view", "baseline"},
    "model": {"model"},
    "monocular": {"encoder", "pretrained", "steps", "size", "lr", "field_of_view"},
}


def _settings(run: Run, key: str) -> Depth:
    """With the keys that its method ignores at their defaults."""
    dataset = run.config.datasets[key]
    used = dataset.depth.model_dump(include={"method"} | _KEYS_OF_METHOD[dataset.depth.method])
    if "encoding" in used:
        used["encoding"] = dataset.depth.encoding or DEPTH_ENCODINGS.get(dataset.layout)
    return Depth(**used)


class DepthModelJob(ModelJob):
    paths = ("{run}depth/{key}.safetensors",)

    frames: Selection
    settings: Depth
    threads: int

    @classmethod
    def of(cls, run: Run, key: str) -> Self:
        return cls(
            config=run.settings,
            frames=select(run, Part(key), "image", "camera", "near"),
            settings=_settings(run, key),
            threads=run.config.compute.train_threads,
        )


class DepthJob(Job):
    paths = ("{run}depth/{shard}.h5",)

    frames: Selection
    settings: Depth
    network: Made | None

    @property
    def runs_network(self) -> bool:
        return self.settings.method in ("model", "monocular")

    @classmethod
    def of(cls, run: Run, shard: str | None = None, key: str | None = None) -> Self:
        key = key or run.data.key_of(shard)
        settings = _settings(run, key)
        return cls(
            frames=select(run, Part(key, shard), "image", "depth", "right", "camera"),
            settings=settings,
            network=run.made(DepthModelJob, key=key) if settings.method == "monocular" else None,
        )


class FogJob(Job):
    paths = ("{run}foggy/{shard}",)

    source: Selection
    depth: Made
    densities: list[float]
    field_of_view: float

    @classmethod
    def of(cls, run: Run, shard: str | None = None, key: str | None = None) -> Self:
        part = Part(key or run.data.key_of(shard), shard)
        return cls(
            source=select(run, part, "image", "camera"),
            depth=run.shards(DepthJob, part, key=part.key),
            densities=sorted(set(filter(None, run.config.fog.densities))),
            field_of_view=run.config.datasets[part.key].depth.field_of_view,
        )
