import os
import shutil
from pathlib import Path

import cv2
import pytest
import yaml
from filelock import FileLock

from tests.support import ROOT, TARGETS, lacking, small_project, snakemake

os.environ["OMP_NUM_THREADS"] = "1"  # tests run side by side
os.environ.pop("TDODIF_FEATURE_CACHE", None)
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # or each command compiles the package anew
cv2.setNumThreads(1)


def pytest_configure(config):
    """The other tests expect the processor's exact results, also on a machine with a GPU."""
    if config.option.markexpr != "gpu":
        os.environ["CUDA_VISIBLE_DEVICES"] = "-1"


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu"):
        import torch

        if not torch.cuda.is_available():
            pytest.skip("needs a GPU, and `pytest -m gpu`")


def pytest_xdist_auto_num_workers():
    """One more than the cores, because some tests mostly wait, as for SLURM."""
    return os.cpu_count() + 1


def pytest_collection_modifyitems(items):
    """The whole demo goes first, or the other processes would end up waiting for it."""
    items.sort(key=lambda item: "[wheel]" not in item.name)


@pytest.fixture(scope="session")
def reference_data():
    """The folder of golden outputs and real frames, which is kept outside the repository."""
    folder = Path(os.environ.get("TDODIF_TEST_DATA", ROOT.parent / "shared")).resolve()
    if not (folder / "golden").is_dir():
        lacking(f"no reference data at {folder}; set TDODIF_TEST_DATA")
    return folder


@pytest.fixture(scope="session")
def finished(tmp_path_factory, worker_id):
    """The folder and settings of a small run of two rounds, made once for all test processes."""
    shared = tmp_path_factory.getbasetemp()
    folder = (shared if worker_id == "master" else shared.parent) / "finished"
    with FileLock(f"{folder}.lock"):
        if not (folder / "round2/eval.csv").exists():
            snakemake(folder, small_project(folder, compute={"shard_size": 3}), *TARGETS)
    return folder, yaml.safe_load((folder / "settings.yaml").read_text())


@pytest.fixture
def moved(finished, tmp_path):
    """A copy to change at will: with new file times, and without Snakemake's files or the logs."""
    left_out = shutil.ignore_patterns(".*", "logs")
    options = {"ignore": left_out, "copy_function": shutil.copyfile}
    return shutil.copytree(finished[0], tmp_path / "moved", **options), finished[1]
