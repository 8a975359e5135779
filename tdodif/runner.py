"""Running a job's stage, and recording what its outputs were made from."""

import importlib
import importlib.metadata
import logging
import sys
import time
from collections.abc import Callable
from functools import cache
from logging.handlers import BufferingHandler
from pathlib import Path

from tdodif.contents import hash_file
from tdodif.disk_cache import cache_of_the_run
from tdodif.files import read_json, write_json
from tdodif.hub import REVISIONS_FILE
from tdodif.jobs import MODEL_KINDS, FramesJob, Job, ModelJob, RestoreJob
from tdodif.parallel import Workers
from tdodif.records import RUN_FILE, Record, differences


def load_libraries(job: Job) -> None:
    """Do the slow part of a job's start, which later forks of this process are then spared."""
    _stage_of(job)
    if "numba" in sys.modules:
        _start_numba()
    if job.runs_network or (isinstance(job, FramesJob) and job.model):
        importlib.import_module("tdodif.models.encoders")
    if isinstance(job, ModelJob):
        importlib.import_module("torch.utils.tensorboard")
        _installed_versions()


@cache
def _start_numba() -> None:
    """Its first function takes a second to load, even if that was compiled before."""
    import numba

    numba.njit(lambda: None)()


def _stage_of(job: Job) -> Callable[[Job, Workers], None]:
    return getattr(importlib.import_module(f"tdodif.stages.{job.stage()}"), job.stage())


def run_job(job: Job, threads: int = 1) -> None:
    warnings, logger = BufferingHandler(sys.maxsize), logging.getLogger("tdodif")
    logger.addHandler(warnings)
    try:
        with cache_of_the_run():
            _stage_of(job)(job, Workers(threads))
    finally:
        logger.removeHandler(warnings)
    if not isinstance(job, RestoreJob):
        _record(job, [warning.getMessage() for warning in warnings.buffer]).write_beside(job.output)
    if isinstance(job, ModelJob | RestoreJob):
        _describe_models(Path(job.place["run"]), newest=job.output)


def _record(job: Job, warnings: list[str]) -> Record:
    inputs = filter(None, (Record.beside(made.first) for made in job.inputs()))
    record = Record(
        output=str(job.output),
        identity=job.identity,
        finished=time.time(),
        settings=job.model_dump(mode="json", exclude={"place", "identity", "config"}),
        lineage={model: content for each in inputs for model, content in each.lineage.items()},
        warnings=warnings,
    )
    if job.runs_network:
        from tdodif.models.device import describe_device

        record.device = describe_device()
    if isinstance(job, ModelJob):
        record.lineage[job.identity] = hash_file(job.output)
        record.config, record.revisions = job.config, read_json(REVISIONS_FILE)
        record.versions = _installed_versions()
    return record


@cache
def _installed_versions() -> dict[str, str]:
    packages = (each.metadata for each in importlib.metadata.distributions())
    return dict(sorted((package["Name"], package["Version"]) for package in packages))


def _describe_models(folder: Path, newest: Path) -> None:
    """The config and libraries behind the `newest` model, and how the others' configs differ."""
    files = sorted({file for kind in MODEL_KINDS for file in folder.glob(kind.glob())})
    records = {file: record for file in files if (record := Record.beside(file))}
    latest = records[newest]
    models = {
        str(file.relative_to(folder)): {
            "identity": record.identity,
            "differs": dict(differences(record.config, latest.config)),
        }
        for file, record in records.items()
    }
    shared = latest.model_dump(include={"config", "versions", "revisions"})
    write_json(folder / RUN_FILE, {**shared, "models": models})
