"""Bad input is named, with all its faults together, before any long job."""

import shutil

import numpy as np
import pytest

from tdodif.config.base import merge
from tdodif.errors import UserError
from tdodif.plan import Plan
from tests.support import save, small_project, snakemake, view


@pytest.fixture
def settings(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return small_project(tmp_path)


def spoil_contents(folder):
    save(folder / "day/labels/drive/1.png", view(1, 1).labels[:50])
    save(folder / "day/labels/drive/2.png", view(1, 2).labels + 20)
    shutil.copy(folder / "held_out/images/drive/0.png", folder / "fog/images/drive/4.png")
    return [
        "day/labels/drive/1.png: has the size 128x50",
        "day/labels/drive/2.png: has label values [20,",
        "held_out/images/drive/0.png is also in target, as fog/images/drive/4.png",
        "predicts 3 classes, not 8",
    ]


@pytest.mark.parametrize("while_reading_the_workflow", [False, True])
def test_all_problems_come_in_one_message(tmp_path, settings, while_reading_the_workflow):
    expected = spoil_contents(tmp_path)
    changes = {"model": {"name": "tests.networks:ThreeClasses"}}
    if while_reading_the_workflow:
        (tmp_path / "day/labels/drive/0.png").unlink()
        save(tmp_path / "fog/images/drive/0.jpg", view(7, 0).image)
        (tmp_path / "empty").mkdir()
        changes["test"] = {"gone": {"images": "nowhere"}, "bare": {"images": "empty"}}
        expected += [
            "day/images/drive/0.png has no label file",
            "would share the output name drive/0.png",
            f"test.gone: no folder at {tmp_path}/nowhere",
            f"test.bare: {tmp_path}/empty is empty",
        ]
    output = snakemake(tmp_path, merge(settings, changes), "round1/eval.csv", ok=False)
    assert f"{len(expected)} problems" in output
    for message in expected:
        assert message in output
    assert not list(tmp_path.glob("round*/*.safetensors"))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"model": {"checkpoint": "typo.pth"}}, r"model\.checkpoint: no file at /.*typo\.pth"),
        (
            {"flow": {"method": "pdcnet"}},
            r"flow\.weights: is not set.*drive\.google.*non-commercial",
        ),
        ({"source": None}, "source: is needed to train round 0"),
        ({"source": {"labels": None}}, "source: no label file for 6 images"),
        ({"target": {"images": ".", "labels": None}}, "would write to the input folder"),
        ({"subset": {"first_round": {"medium": 2}}}, "no split or sequence `medium`"),
        ({"recipe": "corda", "target": {"sequential": False}}, "three frames in a row"),
        ({"recipe": "corda", "source": {"depth": {"method": "stereo"}}}, "no right file"),
        ({"palette": [[0, 0, 0]]}, "palette: needs 8 different colours"),
    ],
)
def test_settings_that_cannot_work(settings, change, message):
    with pytest.raises(UserError, match=message):
        Plan(merge(settings, change))


def test_label_ids_that_happen_to_be_valid_train_ids_need_an_encoding(tmp_path, settings):
    for path in tmp_path.glob("*/labels/drive/*.png"):
        save(path, np.uint8([7, 8, 11])[view(1, 0).labels % 3])
    output = snakemake(tmp_path, merge(settings, {"classes": "cityscapes"}), "frames.csv", ok=False)
    assert "source: its labels hold 7 but never 0" in output


def test_a_truncated_image_is_named_by_the_first_job_that_meets_it(tmp_path, settings):
    path = tmp_path / "day/images/drive/3.png"
    path.write_bytes(path.read_bytes()[:-3000])
    output = snakemake(tmp_path, settings, "round0/model.safetensors", cores=2, ok=False)
    assert "day/images/drive/3.png: cannot be read" in output


@pytest.mark.parametrize("role", ["day", "held_out"])
def test_labels_with_no_labelled_pixel(tmp_path, settings, role):
    for path in tmp_path.glob(f"{role}/labels/drive/*.png"):
        save(path, np.full((96, 128), 255, np.uint8))
    assert "has no labelled pixel" in snakemake(tmp_path, settings, "frames.csv", ok=False)


@pytest.mark.parametrize(
    ("target", "message"),
    [
        ({"layout": "csv", "manifest": "frames.csv"}, "frames.csv is an input"),
        ({}, "frames.csv is not tdodif's"),
    ],
)
def test_a_users_own_frames_csv_is_never_replaced(tmp_path, settings, target, message):
    (tmp_path / "frames.csv").write_text(text := "image\nfog/images/drive/0.png\n")
    settings = merge(settings, {"target": target})
    assert message in snakemake(tmp_path, settings, "round1/eval.csv", "--forceall", ok=False)
    assert (tmp_path / "frames.csv").read_text() == text
