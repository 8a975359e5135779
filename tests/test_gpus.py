import os
import subprocess
import sys
import tempfile
import uuid

import pytest
import torch

from tdodif import gpus
from tdodif.errors import UserError, explained
from tests.support import environment, run

JOB = """
import os, sys
from tdodif.gpus import claim_gpus
print("started", flush=True)
with claim_gpus(int(sys.argv[1])):
    print(os.environ["CUDA_VISIBLE_DEVICES"], flush=True)
    sys.stdin.read()
"""


def test_jobs_spread_over_the_gpus_and_wait_for_a_free_one(tmp_path):
    names = [f"GPU-{uuid.uuid4()}" for _ in range(3)]

    def start(count):
        job = subprocess.Popen(
            [sys.executable, "-c", JOB, str(count)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
            env=environment(CUDA_VISIBLE_DEVICES=",".join(names), TMPDIR=str(tmp_path)),
        )
        job.stdout.readline()
        return job

    with start(2) as first:
        assert first.stdout.readline().strip() == ",".join(names[:2])
        with start(1) as second:
            assert second.stdout.readline().strip() == names[2]
            with start(1) as third:
                second.kill()
                assert third.stdout.readline().strip() == names[2]


class WouldWaitError(Exception):
    pass


@pytest.fixture
def machine(tmp_path, monkeypatch):
    """One with no GPU. Calling it installs an nvidia-smi that lists the given cards."""

    def wait(seconds):
        raise WouldWaitError

    def install(*cards):
        (tmp_path / "nvidia-smi").write_text(f"#!/bin/sh\nprintf '%s\\n' {' '.join(cards)}\n")
        (tmp_path / "nvidia-smi").chmod(0o755)

    for name in ("CUDA_VISIBLE_DEVICES", "HIP_VISIBLE_DEVICES"):
        monkeypatch.setenv(name, "")  # so that it is put back afterwards
        monkeypatch.delenv(name)
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    monkeypatch.setattr(gpus, "_DEVICE_FILES", tmp_path)
    monkeypatch.setattr(gpus.time, "sleep", wait)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    return install


@pytest.mark.parametrize("name", ["1", "GPU-bbbb", "GPU-bb"])
def test_a_card_has_one_lock_under_all_its_names(machine, name):
    machine("GPU-aaaa", "GPU-bbbb")
    os.environ["CUDA_VISIBLE_DEVICES"] = "GPU-bbbb"
    with gpus.claim_gpus(1):
        os.environ["CUDA_VISIBLE_DEVICES"] = name
        with pytest.raises(WouldWaitError), gpus.claim_gpus(1):
            pass
        os.environ["CUDA_VISIBLE_DEVICES"] = f"{name},0"
        with gpus.claim_gpus(1):
            assert os.environ["CUDA_VISIBLE_DEVICES"] == "0"


@pytest.mark.parametrize(("named", "count"), [("", 0), ("-1", 0), ("NoDevFiles", 0), ("0,-1,1", 1)])
def test_the_list_of_cards_ends_where_cuda_ends_it(machine, named, count):
    machine("GPU-aaaa", "GPU-bbbb")
    os.environ["CUDA_VISIBLE_DEVICES"] = named
    assert len(gpus.visible_gpus()) == count


def test_a_card_that_only_torch_finds_stays_visible_and_takes_one_job(machine, monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    with gpus.claim_gpus(1):
        assert "CUDA_VISIBLE_DEVICES" not in os.environ
        with pytest.raises(WouldWaitError), gpus.claim_gpus(1):
            pass


def test_a_machine_without_a_gpu_or_user_ids_runs_jobs_side_by_side(machine, monkeypatch):
    monkeypatch.delattr(os, "getuid")
    with gpus.claim_gpus(1), gpus.claim_gpus(1):
        gpus.refuse_unusable_gpu()


@pytest.mark.parametrize("sign", ["nvidia-smi", "named", "device file"])
def test_a_gpu_that_torch_cannot_use_stops_only_the_jobs_that_asked_for_it(
    machine, monkeypatch, tmp_path, sign
):
    def too_old():
        raise RuntimeError("The NVIDIA driver on your system is too old (found version 12020).")

    monkeypatch.setattr(torch.cuda, "init", too_old)
    if sign == "nvidia-smi":
        machine("GPU-aaaa")
    elif sign == "named":
        os.environ["CUDA_VISIBLE_DEVICES"] = "0"
    else:
        (tmp_path / "nvidia0").touch()
    with gpus.claim_gpus(1), pytest.raises(UserError, match=r"too old.*Install.*use_gpus: false"):
        gpus.refuse_unusable_gpu()
    with gpus.claim_gpus(0):
        gpus.refuse_unusable_gpu()


def test_a_job_without_a_network_imports_no_torch():
    code = "import sys, tdodif.gpus as g\nwith g.claim_gpus(0): g.refuse_unusable_gpu()\n"
    code += "print('torch' in sys.modules)"
    assert run(sys.executable, "-c", code, CUDA_VISIBLE_DEVICES="0") == "False\n"


@pytest.mark.parametrize(
    ("failure", "advice"),
    [
        ("CUDA error: no kernel image is available for execution on the device", "Install a torch"),
        ("CUDA error: out of memory", "ran out of memory"),
        ("CUDA error: CUBLAS_STATUS_ALLOC_FAILED when calling cublasCreate", "ran out of memory"),
    ],
)
def test_cudas_own_failures_are_explained(failure, advice):
    with pytest.raises(SystemExit, match=advice), explained():
        raise RuntimeError(failure)
