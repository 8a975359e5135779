"""After a kill or a full disk, the documented rerun gives what an undisturbed run gives."""

import resource
import signal
import subprocess
import time

import psutil
import pytest

from tdodif.config.base import merge
from tests.support import assert_same_pngs, environment, snakemake, snakemake_command

MODEL = "round1/model.safetensors"


def interrupt(folder, settings, target, when, how, **extra):
    """Signal Snakemake and all its jobs once a file matches `when`."""
    command = snakemake_command(folder, settings, target)
    process = psutil.Popen(command, env=environment(**extra), stderr=subprocess.DEVNULL)
    deadline = time.monotonic() + 120
    while not list(folder.glob(when)):
        assert process.poll() is None, "it finished first"
        assert time.monotonic() < deadline
        time.sleep(0.005)
    family = [process, *process.children(recursive=True)]
    for member in reversed(family):
        member.send_signal(how)
    process.wait(60)
    assert not (folder / target).exists()


def rerun(folder, settings, *targets):
    snakemake(folder, settings, "--unlock")
    return snakemake(folder, settings, *targets, "--rerun-incomplete")


@pytest.mark.parametrize(
    ("stage", "how"), [("flow", signal.SIGKILL), ("round1/pseudo_labels", signal.SIGTERM)]
)
def test_a_store_killed_while_it_is_written(finished, moved, stage, how):
    folder, settings = moved
    for path in [*folder.glob(f"{stage}/*.h5"), *folder.glob("round1/pseudo_labels/*.h5")]:
        path.unlink(missing_ok=True)
    (folder / "round1/labels").rename(folder / "before")
    interrupt(folder, settings, "round1/labels", f"{stage}/.partial.*", how)
    rerun(folder, settings, "round1/labels")
    assert_same_pngs(folder / "before", folder / "round1/labels")


def test_killed_training_resumes_to_the_same_bits(moved, tmp_path):
    folder, settings = moved
    settings = merge(settings, {"train": {"steps": 40}})
    snakemake(folder, settings, MODEL)
    expected = (folder / MODEL).read_bytes()
    (folder / MODEL).unlink()

    hasty = {"TDODIF_SAVE_SECONDS": "0"}
    interrupt(folder, settings, MODEL, "round1/training/state.pt", signal.SIGKILL, **hasty)
    output = rerun(folder, settings, MODEL)
    assert "Resuming at step" in output
    assert (folder / MODEL).read_bytes() == expected
    assert not (folder / "round1/training/state.pt").exists()


def test_a_full_disk(moved):
    folder, settings = moved
    (folder / "round1/labels").rename(folder / "before")
    for path in folder.glob("round1/p*/*.h5"):
        path.unlink()

    def limit_file_size():
        resource.setrlimit(resource.RLIMIT_FSIZE, (16_000, 16_000))

    command = snakemake_command(folder, settings, "round1/labels")
    options = {"env": environment(), "capture_output": True, "text": True}
    failed = subprocess.run(command, preexec_fn=limit_file_size, **options)
    assert "Free space" in failed.stderr
    assert not list(folder.glob("round1/predictions/*drive*-0.h5"))
    rerun(folder, settings, "round1/labels")
    assert_same_pngs(folder / "before", folder / "round1/labels")
