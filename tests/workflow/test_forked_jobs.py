"""On one machine, the jobs of a run are forks of one process."""

import os
import sys
from contextlib import suppress
from pathlib import Path

import psutil
import pytest

from tdodif.forks import ADDRESS_VARIABLE
from tdodif.jobs import TrainJob
from tdodif.plan import Plan
from tdodif.records import Record
from tests.support import ROOT, run, snakemake, started

MODEL = "round2/model.safetensors"

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux has the server")


def test_a_run_imports_torch_once_and_makes_what_separate_commands_would(moved, monkeypatch):
    folder, settings = moved
    for output in (MODEL, "round2/eval.csv", "round2/thresholds.csv"):
        (folder / output).unlink()
    (watch := folder / "watch").mkdir()
    (watch / "sitecustomize.py").write_text(
        "import os, sys\n"
        "def note(event, arguments):\n"
        "    if event == 'import' and arguments[0] == 'torch':\n"
        f"        os.close(os.open(f'{watch}/torch-{{os.getpid()}}', os.O_CREAT))\n"
        "sys.addaudithook(note)\n"
    )
    path = os.pathsep.join([str(watch), str(ROOT)])
    output = snakemake(folder, settings, "round2/eval.csv", PYTHONPATH=path)
    assert {MODEL, "round2/eval.csv"} <= {*started(output)}
    [server] = watch.glob("torch-*")
    with suppress(psutil.NoSuchProcess):  # it ends with Snakemake
        psutil.Process(int(server.name.removeprefix("torch-"))).wait(30)

    forked = (folder / MODEL).read_bytes()
    (folder / MODEL).unlink()
    monkeypatch.chdir(folder)
    Path("job.json").write_text(Plan(settings).job(TrainJob, {"n": 2}).to_json())
    alone = '"$0" -m tdodif.stages <job.json'
    assert "Warning" not in run("bash", "-c", alone, sys.executable, **{ADDRESS_VARIABLE: ""})
    assert (folder / MODEL).read_bytes() == forked


def test_only_jobs_that_run_a_network_name_a_device(finished):
    folder, _ = finished
    files = [*folder.glob("round2/*.csv"), *folder.glob("round2/*/*.h5"), folder / "frames.csv"]
    records = {path: record for path in files if (record := Record.beside(path))}
    named = {path.relative_to(folder).parts[1] for path in records if records[path].device}
    assert named == {"eval.csv", "predictions"}
    assert len(records) > 5


def test_loading_the_libraries_starts_neither_cuda_nor_a_thread(moved, monkeypatch):
    """A fork could use no GPU after the one, and might wait for ever on a lock of the other."""
    code = """
import importlib, os, pkgutil, sys, torch
calls = []
torch._C._cuda_getDeviceCount = torch._C._cuda_init = lambda: calls.append(1) or 0
from tdodif import jobs, runner, stages
for stage in pkgutil.iter_modules(stages.__path__):
    importlib.import_module(f"tdodif.stages.{stage.name}")
runner.load_libraries(jobs.Job.from_json(sys.argv[1]))
print(len(calls), len(os.listdir("/proc/self/task")))
"""
    limits = {"OPENBLAS_NUM_THREADS": "1", "OPENCV_FOR_THREADS_NUM": "1"}
    monkeypatch.chdir(moved[0])
    job = Plan(moved[1]).job(TrainJob, {"n": 1}).to_json()
    assert run(sys.executable, "-c", code, job, **limits).split()[-2:] == ["0", "1"]
