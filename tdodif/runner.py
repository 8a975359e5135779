"""Running a job's stage, and recording what its outputs were made from."""

import importlib
import importlib.metadata
import logging
import sys
import time
from logging.handlers import BufferingHandler
from pathlib import Path

from tdodif.contents import hash_file
from tdodif.disk_cache import cache_of_the_run
from tdodif.files import read_json, write_json
from tdodif.hub import REVISIONS_FILE
from tdodif.jobs import MODEL_KINDS, Job, ModelJob, RestoreJob
from tdodif.parallel import Workers
from tdodif.records import RUN_FILE, Record, differences


def run_job(job: Job, threads: int = 1) -> None:
    stage = getattr(importlib.import_module(f"tdodif.stages.{job.stage()}"), job.stage())
    warnings, logger = BufferingHandler(sys.maxsize), logging.getLogger("tdodif")
    logger.addHandler(warnings)
    try:
        with cache_of_the_run():
            stage(job, Workers(threads))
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
    if "torch" in sys.modules:
        from tdodif.models.device import describe_device

        record.device = describe_device()
    if isinstance(job, ModelJob):
        record.lineage[job.identity] = hash_file(job.output)
        record.config, record.revisions = job.config, read_json(REVISIONS_FILE)
        installed = ((each.name, each.version) for each in importlib.metadata.distributions())
        record.versions = dict(sorted(installed))
    return record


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
