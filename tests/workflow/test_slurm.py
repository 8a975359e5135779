"""The shipped profile, against a real one-node SLURM on loopback."""

import os
import re
import shutil
import socket
import subprocess
import time
from contextlib import ExitStack
from pathlib import Path

import pytest

from tests.support import ROOT, assert_same_pngs, environment, lacking, run, snakemake_command

CONFIG = Path("/etc/slurm/slurm.conf")  # jobs do not inherit SLURM_CONF
SETTINGS = """
ClusterName=test
SlurmctldHost={host}(127.0.0.1)
NodeName={host} NodeAddr=127.0.0.1 CPUs=16 RealMemory=100000
PartitionName=main Nodes=ALL Default=YES MaxTime=INFINITE State=UP
PartitionName=cards Nodes=ALL MaxTime=INFINITE State=UP
AuthInfo=socket={state}/munge.socket
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
SelectType=select/cons_tres
SchedulerParameters=batch_sched_delay=0
SlurmUser=root
MinJobAge=3600
SlurmdParameters=config_overrides
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
StateSaveLocation={state}
SlurmdSpoolDir={state}/spool
SlurmctldPidFile={state}/slurmctld.pid
SlurmdPidFile={state}/slurmd.pid
"""
# The node has no GPU to grant, so note each request and pass on the rest.
WRAPPER = """#!/bin/bash
echo "${{*//$'\\n'/ }}" >> {log}
kept=(); for argument in "$@"; do [[ $argument == --gpus=* ]] || kept+=("$argument"); done
exec {program} "${{kept[@]}}"
"""


@pytest.fixture
def cluster(tmp_path):
    """A folder with `sbatch` and `srun`, which write their arguments beside themselves."""
    if not all(map(shutil.which, ("slurmctld", "slurmd", "sbatch", "munged"))) or os.geteuid():
        lacking("needs root, slurmctld, slurmd, slurm-client and munge")
    if CONFIG.exists():
        lacking(f"{CONFIG} belongs to someone else")
    state = tmp_path / "slurm"
    (state / "spool").mkdir(parents=True)
    (state / "key").write_bytes(os.urandom(128))
    for name in ("sbatch", "srun"):
        (state / name).write_text(
            WRAPPER.format(log=state / f"{name}.log", program=shutil.which(name))
        )
        (state / name).chmod(0o755)
    munge = [f"--{option}={state}/munge.{option}" for option in ("socket", "pid-file", "seed-file")]
    daemons = [
        ["munged", "--foreground", "--force", f"--key-file={state}/key", *munge],
        ["slurmctld", "-D"],
        ["slurmd", "-D"],
    ]
    with ExitStack() as stack:
        CONFIG.write_text(SETTINGS.format(host=socket.gethostname().split(".")[0], state=state))
        stack.callback(CONFIG.unlink)
        for command in daemons:
            log = stack.enter_context((state / f"{command[0]}.log").open("w"))
            daemon = subprocess.Popen(command, stdout=log, stderr=log)
            stack.callback(daemon.wait, 60)
            stack.callback(daemon.terminate)
            time.sleep(1)
        deadline = time.monotonic() + 60
        while "idle" not in subprocess.run(["sinfo"], capture_output=True, text=True).stdout:
            assert time.monotonic() < deadline, (state / "slurmctld.log").read_text()
            time.sleep(0.5)
        yield state


def test_a_submitted_round_equals_a_local_one(finished, moved, cluster):
    folder, settings = moved
    shutil.rmtree(folder / "round1")
    shutil.rmtree(folder / "flow")
    profile = folder / "profile/config.yaml"
    profile.parent.mkdir()
    shipped = (ROOT / "workflow/profiles/slurm/config.yaml").read_text()
    # With two partitions, as the profile's comment says to set them up.
    limits = re.search(r"partitions: \{.*", shipped)[0].replace("YOUR_CPU_PARTITION", "main")
    (folder / "partitions.yaml").write_text(limits.replace("YOUR_GPU_PARTITION", "cards"))
    edited = shipped.replace("  slurm_partition: YOUR_PARTITION\n", "").replace(
        "# slurm-", "slurm-"
    )
    profile.write_text(edited.replace("/FULL/PATH/OF", str(folder)))
    targets = "round1/labels", "round1/model.safetensors"
    without_accounting = "--slurm-status-command", "squeue", "--slurm-no-account"
    options = "--profile", profile.parent, "--slurm-init-seconds-before-status-checks", "3"
    command = snakemake_command(folder, settings, *targets, *options, *without_accounting, cores=16)
    run(*command, PATH=f"{cluster}:{environment()['PATH']}")

    assert_same_pngs(finished[0] / "round1/labels", folder / "round1/labels")
    assert (folder / targets[1]).read_bytes() == (finished[0] / targets[1]).read_bytes()
    submitted = [
        line for line in (cluster / "sbatch.log").read_text().splitlines() if "--wrap" in line
    ]
    gpus = {
        re.search(r"rule_([a-z_]+?)(_wildcards|/| )", line)[1]: re.findall(r"--gpus=(\d+)", line)
        for line in submitted
    }
    on_cpu = "flow", "histogram", "thresholds", "diffuse", "export_labels"
    assert gpus == {"predict": ["1"], "train": ["1"], **{rule: [] for rule in on_cpu}}
    for line in submitted:
        partition = "cards" if "--gpus=" in line else "main"
        assert re.search(rf" -p '?{partition}'? .*-t \d+ .*--mem \d+ --nodes=1 ", line)
