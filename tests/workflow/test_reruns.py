"""A change reruns the first stage that needs it, all after it, and nothing else."""

import shutil
import sys
from collections import Counter

import pytest

from tdodif.config.base import merge
from tests.support import ROOT, planned, run, save, snakemake, snakemake_command, view, write_drive
from tests.workflow.conftest import TARGETS

# The target has two shards. Each of these includes all that follows from it.
SECOND_ROUND = Counter(predict=2, histogram=2, thresholds=1, diffuse=2, train=1, evaluate=1)
TRAINING = SECOND_ROUND + Counter(train=1)
DIFFUSION = TRAINING + Counter(diffuse=2, label_quality=1, export_labels=1)
THRESHOLDS = DIFFUSION + Counter(thresholds=1)
PRETRAINING = THRESHOLDS + Counter(pretrain=1, evaluate=1, predict=2, histogram=2)


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        ({}, Counter()),
        ({"sweep": {"seeds": [1, 2]}, "compute": {"use_gpus": False}}, Counter()),
        ({"train": {"lr": 1e-3}}, TRAINING),
        ({"flow": {"threshold": 0.3}}, DIFFUSION),
        ({"pseudo_labels": {"diffusion": ["spatial", "temporal"]}}, DIFFUSION),
        ({"pseudo_labels": {"portion": 0.3}}, THRESHOLDS),
        ({"pseudo_labels": {"floor": 0.5}}, THRESHOLDS),
        (
            {"pseudo_labels": {"renormalise": True}},
            THRESHOLDS + Counter(renormalise=1, predict=2, histogram=2),
        ),
        ({"pseudo_labels": {"zooms": [1, 2]}}, THRESHOLDS + Counter(predict=2, histogram=2)),
        ({"rehearse": {"steps": 2}}, THRESHOLDS + Counter(rehearse=1, predict=2, histogram=2)),
        ({"superpixels": {"count": 50}}, DIFFUSION + Counter(superpixels=2)),
        ({"flow": {"max_side": 100}}, DIFFUSION + Counter(flow=2)),
        ({"target": {"bonnet_rows": [90, 96]}}, THRESHOLDS + Counter(histogram=2)),
        ({"target": {"labels": None}}, Counter(label_quality=1)),
        ({"test": None}, Counter(evaluate=2)),
        ({"pretrain": {"steps": 31}}, PRETRAINING),
        ({"augment": {"weather": 0}}, PRETRAINING),
        ({"seed": 1}, PRETRAINING),
        ({"model": {"long_side": 96}}, PRETRAINING),
    ],
    ids=lambda value: "" if isinstance(value, Counter) else str(value),
)
def test_a_setting(moved, change, expected):
    folder, settings = moved
    assert planned(folder, merge(settings, change), *TARGETS) == expected


ONE_SHARD = THRESHOLDS + Counter(predict=1, histogram=1, superpixels=1)


@pytest.mark.parametrize(
    ("file", "expected"),
    [
        ("fog/images/drive/0.png", ONE_SHARD + Counter(flow=1)),
        (
            "fog/images/drive/3.png",
            ONE_SHARD + Counter(flow=2),
        ),  # also the first shard's near frame
        ("day/images/drive/0.png", PRETRAINING),
        ("held_out/images/drive/0.png", Counter(evaluate=2)),
    ],
)
def test_an_image(moved, file, expected):
    folder, settings = moved
    save(folder / file, view(9, 0).image)
    assert planned(folder, settings, *TARGETS) == expected


def test_a_new_sequence_leaves_the_other_shards_even_after_a_failed_check(moved):
    folder, settings = moved
    write_drive(folder / "fog", 5, 2, sequence="another")
    (folder / "fog/images/another/1.png").write_text("not yet copied")
    assert "another/1.png" in snakemake(folder, settings, *TARGETS, ok=False)
    write_drive(folder / "fog", 5, 2, sequence="another")
    jobs = planned(folder, settings, "round1/labels")
    assert (jobs["flow"], jobs["superpixels"], jobs["predict"], jobs["pretrain"]) == (1, 1, 1, 0)


def test_another_installation_reruns_nothing(moved, tmp_path):

    folder, settings = moved
    for name in ("tdodif", "workflow", "envs"):
        shutil.copytree(ROOT / name, tmp_path / "new" / name, copy_function=shutil.copyfile)
    _, *arguments = snakemake_command(folder, settings, *TARGETS, "--dry-run")
    output = run(
        sys.executable,
        "-m",
        "snakemake",
        *arguments,
        cwd=tmp_path,
        PYTHONPATH=str(tmp_path / "new"),
    )
    assert "Nothing to be done" in output


def test_variants_share_what_they_have_in_common(moved):
    folder, settings = moved
    variants = {
        "same": {},
        "a": {"flow": {"threshold": 0.3}},
        "b": {"flow": {"threshold": 0.3}, "train": {"lr": 0.1}},
    }
    swept = merge(settings, {"sweep": {"variants": variants}})
    quality = Counter(diffuse=2, label_quality=1, label_sweep=1)
    assert planned(folder, swept, "round1/label_sweep.csv") == quality
    assert planned(folder, swept, "round1/sweep.csv") == Counter(
        diffuse=2, train=2, evaluate=3, sweep=1
    )
