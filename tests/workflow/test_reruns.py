"""A change reruns the first stage that needs it, all after it, and nothing else."""

import os
import shutil
import sys
import time
from collections import Counter

import numpy as np
import pytest
from PIL import Image

from tdodif import contents
from tdodif.config.base import merge
from tdodif.config.variants import MAX_RUNS
from tdodif.jobs import PretrainJob, TrainJob
from tdodif.plan import Plan
from tests.support import (
    ROOT,
    TARGETS,
    planned,
    rows,
    run,
    save,
    small_project,
    snakemake,
    snakemake_command,
    started,
    view,
    write_drive,
)

# The target has two shards. Each of these includes all that follows from it.
SECOND_ROUND = Counter(predict=2, histogram=2, thresholds=1, diffuse=2, train=1, evaluate=1)
TRAINING = SECOND_ROUND + Counter(train=1, evaluate=1)
DIFFUSION = TRAINING + Counter(diffuse=2, label_quality=1, export_labels=1)
THRESHOLDS = DIFFUSION + Counter(thresholds=1)
PRETRAINING = THRESHOLDS + Counter(pretrain=1, evaluate=1, predict=2, histogram=2)
CHECK = Counter(frames=1)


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
            THRESHOLDS + Counter(renormalise=1, evaluate=1, predict=2, histogram=2),
        ),
        ({"pseudo_labels": {"zooms": [1, 2]}}, THRESHOLDS + Counter(predict=2, histogram=2)),
        (
            {"rehearse": {"steps": 2}},
            THRESHOLDS + Counter(rehearse=1, evaluate=1, predict=2, histogram=2),
        ),
        ({"superpixels": {"count": 50}}, DIFFUSION + Counter(superpixels=2)),
        ({"flow": {"max_side": 100}}, DIFFUSION + Counter(flow=2)),
        ({"target": {"bonnet_rows": [90, 96]}}, CHECK + THRESHOLDS + Counter(histogram=2)),
        ({"target": {"labels": None}}, CHECK + Counter(label_quality=1)),
        ({"test": None}, CHECK + Counter(evaluate=2, probe=3)),
        ({"allow_test_in_target": True}, CHECK + Counter(evaluate=3)),
        ({"palette": [[grey, 0, 0] for grey in range(8)]}, CHECK + Counter(export_labels=1)),
        ({"compute": {"shard_size": 2}}, Counter()),
        ({"pretrain": {"steps": 31}}, PRETRAINING),
        ({"augment": {"weather": 0}}, PRETRAINING),
        ({"seed": 1}, PRETRAINING),
        ({"model": {"long_side": 96}}, CHECK + PRETRAINING),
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
        ("held_out/images/drive/0.png", Counter(evaluate=3)),
    ],
)
def test_an_image(moved, file, expected):
    folder, settings = moved
    save(folder / file, view(9, 0).image)
    assert planned(folder, settings, *TARGETS) == CHECK + expected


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
        diffuse=2, train=2, evaluate=2, sweep=1
    )


def test_a_variant_that_comes_to_share_a_job_loses_its_old_result(moved):
    folder, settings = moved
    target = "variants/a/round1/thresholds.csv"
    for portion in (0.5, 0.2):
        variants = {"a": {"pseudo_labels": {"portion": portion}}}
        snakemake(folder, merge(settings, {"sweep": {"variants": variants}}), target)
    assert rows(folder / target) == rows(folder / "round1/thresholds.csv")


def test_a_copy_of_the_data_reruns_nothing(moved):
    folder, settings = moved
    for name in ("day", "fog", "held_out"):
        shutil.copytree(folder / name, folder / "copy" / name)
    assert planned(folder, settings | {"data_root": "copy"}, *TARGETS) == Counter()


def test_a_palette_counts_where_labels_are_read_by_it(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    settings = small_project(tmp_path)
    palette = [[30 * index, 9, 200] for index in range(8)]

    def identities():
        plans = (Plan(settings | {"palette": colours}) for colours in (palette, palette[::-1]))
        return {plan.job(PretrainJob, {}).identity for plan in plans}

    indexed = Image.fromarray(view(1, 0).labels)
    indexed.putpalette([1, 2, 3] * 8)
    save(tmp_path / "day/labels/drive/0.png", indexed)
    assert len(identities()) == 1
    save(tmp_path / "day/labels/drive/0.png", np.uint8(palette)[view(1, 0).labels])
    assert len(identities()) == 2


@pytest.mark.parametrize("shard_size", [3, 2])
def test_deleted_or_recut_stores_train_nothing_again(moved, shard_size):
    folder, settings = moved
    for pattern in ("flow", "superpixels", "round*/p*s", "round*/histograms"):
        for store in folder.glob(pattern):
            shutil.rmtree(store)
    settings = merge(settings, {"compute": {"shard_size": shard_size}})
    assert "train" not in planned(folder, settings, "round2/report.html")
    jobs = planned(folder, settings, "round3/eval.csv")
    assert (jobs["train"], jobs["thresholds"], jobs["flow"]) == (1, 1, 5 // shard_size + 1)


def test_snakemakes_own_bookkeeping_reruns_nothing(finished, tmp_path):
    folder = shutil.copytree(finished[0], tmp_path / "whole")
    for name in ("frames.csv", "round0/model.safetensors"):
        (folder / name).touch()
    assert planned(folder, finished[1], *TARGETS, "round1/model.safetensors") == Counter()


def test_forcing_reruns_a_job_and_all_that_follows(moved):
    assert planned(*moved, *TARGETS, "--forcerun", "pretrain") == PRETRAINING
    assert planned(*moved, "round2/eval.csv", "--force") == Counter(evaluate=1)
    assert planned(*moved, *TARGETS, "--forceall")["frames"] == 1


def test_looking_at_a_run_with_another_config_changes_none_of_its_files(moved):
    folder, settings = moved
    other = merge(settings, {"seed": 1, "test": {"fog": settings["target"]}})

    def files():
        paths = (path for path in folder.rglob("*") if ".snakemake" not in path.parts)
        return {p: p.read_bytes() for p in paths if p.is_file() and p.name != "settings.yaml"}

    before = files()
    for option in ("--summary", "--unlock", "--dry-run"):
        snakemake(folder, other, *TARGETS, option)
    assert "superpixels" in snakemake(folder, settings, *TARGETS, "--dag")
    assert files() == before


def test_an_edit_that_keeps_size_and_time_is_noticed(tmp_path, monkeypatch):
    monkeypatch.setattr(contents, "_SETTLED_NS", -1)
    file = tmp_path / "frame"
    file.write_text("fog")
    before, stat = contents.Contents(tmp_path).of_file(file), file.stat()
    assert contents.Contents(tmp_path).ask(file, pytest.fail) == before, "it is read only once"
    time.sleep(0.02)
    file.write_text("fig")
    os.utime(file, ns=(stat.st_atime_ns, stat.st_mtime_ns))
    assert contents.Contents(tmp_path).of_file(file) != before


@pytest.mark.parametrize(
    ("file", "matters"),
    [
        ("mine/net.py", True),
        ("mine/layers/block.py", True),
        ("helpers.py", True),
        ("depth_network/model.safetensors", True),
        ("mine/unused.py", False),
    ],
)
def test_the_users_code_and_model_folders_count_by_content(tmp_path, monkeypatch, file, matters):
    monkeypatch.chdir(tmp_path)
    files = {
        "mine/net.py": "import torch\nfrom .layers import block",
        "mine/layers/block.py": "def late():\n    from helpers import width",
        "mine/unused.py": "",
        "helpers.py": "width = 1",
        "depth_network/model.safetensors": "",
    }
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)
    depth = {"depth": {"method": "model", "model": "depth_network"}}
    changes = {"model": {"name": "mine.net:Net"}, "source": depth, "target": depth}
    settings = small_project(tmp_path, recipe="corda", **changes)
    before = Plan(settings).job(TrainJob, {"n": 1}).identity
    (tmp_path / file).write_text(files[file] + "\nchanged = True")
    assert (Plan(settings).job(TrainJob, {"n": 1}).identity != before) == matters


def test_a_stages_new_version_also_discards_its_saved_state(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    settings = small_project(tmp_path)
    before = Plan(settings).job(TrainJob, {"n": 1}).session(1).progress
    monkeypatch.setattr(TrainJob, "version", TrainJob.version + 1)
    assert Plan(settings).job(TrainJob, {"n": 1}).session(1).progress != before


def test_a_sweep_of_the_largest_size_reaches_its_table(moved):
    folder, settings = moved
    sweep = {"grid": {"compute.shard_size": list(range(1, MAX_RUNS + 1))}}
    output = snakemake(folder, settings | {"sweep": sweep}, "round1/sweep.csv")
    assert started(output) == ["round1/sweep.csv"]
    assert len(rows(folder / "round1/sweep.csv")) == 2 * MAX_RUNS
