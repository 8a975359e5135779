"""Frames go out to a labelling tool, and their labels come back to train."""

import shutil
from collections import Counter
from contextlib import chdir

import numpy as np
import pytest
import torch
import yaml

import tdodif
from tdodif.config.base import merge
from tdodif.data.manifest import read_manifest
from tdodif.errors import UserError
from tdodif.jobs import EvaluateJob, FramesJob, LabelQualityJob, ToLabelJob, TrainJob
from tdodif.plan import Plan
from tdodif.truth import labels_of
from tests.annotations import tools
from tests.support import TINY, pngs, rows, run_here, save, snakemake, view, write_drive

TEACHER = {"name": "timm/test_vit", "pretrained": False, "long_side": 128, "steps": 2}


@pytest.fixture(scope="module")
def asked(finished, tmp_path_factory):
    """A run that has proposed 3 of its 18 frames to label, and one to test on."""
    folder = tmp_path_factory.mktemp("asked")
    write_drive(folder / "fog", 2, 18, fog=0.02)
    settings = {
        "classes": finished[1]["classes"],
        "model": {"name": TINY, "checkpoint": str(finished[0] / "round0/model.safetensors")},
        "source": {"images": str(finished[0] / "day/images")},
        "target": {"images": "fog/images", "labels": "fog/labels"},
        "teacher": None,
        "augment": {"crop": [64, 64]},
        "pseudo_labels": {"diffusion": ["spatial"]},
        "train": {"steps": 2},
        "to_label": {"frames": 3, "test_frames": 1},
    }
    with chdir(folder):
        run_here(settings, ToLabelJob, n=1)
    return folder, settings


@pytest.fixture
def settings(asked, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(asked[0], tmp_path / "run"))
    shutil.copytree("round1/to_label", "answered")
    return asked[1]


def proposed(folder):
    return sorted(int(path.stem.removeprefix("drive_")) for path in folder.glob("images/*"))


def test_the_frames_are_spread_and_prefilled_with_the_models_prediction(asked):
    out = asked[0] / "round1/to_label"
    assert (proposed(out), proposed(out / "test")) == ([3, 9, 15], [6])
    model = tdodif.load_model(asked[0] / "round1/model.safetensors", allow_import=TINY)
    expected = tdodif.predict(model, view(2, 9, 0.02).image)
    np.testing.assert_array_equal(pngs(out / "labels")["drive_9.png"], expected)


@pytest.mark.parametrize("tool", ["cvat", "coco", "label_studio", "labelme", "roboflow"])
def test_the_whole_loop_through_a_tool(settings, tmp_path, tool):
    out = tmp_path / "run/round1/to_label"
    images, labels = getattr(tools, f"through_{tool}")(
        out.parents[1] / "answered", tmp_path / "saved"
    )
    settings = settings | {"labelled": {"images": str(images), "labels": str(labels)}}
    plan, prefilled = run_here(settings, TrainJob, n=1), pngs(out / "labels")
    frames = sorted(plan.job(TrainJob, {"n": 1}).labelled.frames(), key=lambda frame: frame.name)
    assert len(frames) == 3
    for frame, name in zip(frames, sorted(prefilled), strict=True):
        equal = labels_of(frame, plan.runs[0].classes) == prefilled[name]
        assert equal.mean() >= (0.95 if tool == "labelme" else 1)
    run_here(settings, ToLabelJob, n=1)
    assert len({*proposed(out)} - {3, 9, 15}) == 3, "asked again, it proposes new frames"


def test_labelled_frames_teach_what_they_show_and_leave_round_0(settings, tmp_path):
    before = Plan(settings | {"teacher": TEACHER}).job(TrainJob, {"n": 1}).with_earlier()
    for mask in (tmp_path / "run/answered/labels").iterdir():
        partly = np.full((96, 128), 255, np.uint8)
        partly[:20] = 6  # all that is high up is a sign
        save(mask, partly)
    settings = settings | {"labelled": {"images": "answered/images", "labels": "answered/labels"}}
    after = Plan(settings | {"teacher": TEACHER}).job(TrainJob, {"n": 1}).with_earlier()
    changed = {job.rule() for job in after if job.identity not in {j.identity for j in before}}
    assert changed >= {"teacher", "train"}
    assert not changed & {"pretrain", "renormalise", "label_clear", "superpixels"}

    def signs():
        model = tdodif.load_model("round1/model.safetensors", allow_import=TINY)
        image = torch.tensor(view(2, 9, 0.02).image).permute(2, 0, 1)[None]
        chances = model(image).logits.softmax(1)[0, 6].detach()
        return float(chances[: len(chances) // 5].mean())

    harder = {"train": {"steps": 40, "lr": 0.02, "target_weight": 0, "average": False}}
    run_here(merge(settings, harder | {"labelled": None}), TrainJob, n=1)
    without = signs()
    run_here(merge(settings, harder), TrainJob, n=1)
    assert signs() > max(3 * without, 0.15)


def test_labelled_frames_never_count_towards_a_score(settings, tmp_path):
    settings = settings | {"labelled": {"images": "answered/images", "labels": "answered/labels"}}
    for mask in (tmp_path / "run/fog/labels/drive").iterdir():
        if mask.stem not in ("3", "9", "15"):
            mask.unlink()
    run_here(settings, LabelQualityJob, n=1)
    assert {row["miou"] for row in rows(tmp_path / "run/round1/label_quality.csv")} == {""}
    scored = {"test": {"t": settings["labelled"]}, "allow_test_in_target": True}
    with pytest.raises(UserError, match="is also in labelled"):
        run_here(settings | scored, FramesJob)


def test_the_suggested_lines_give_an_honest_test_set(settings, tmp_path):
    lines = yaml.safe_load((tmp_path / "run/answered/config.yaml").read_text())
    with pytest.raises(UserError, match="no folder at"):
        Plan(merge(settings, lines))
    with pytest.raises(UserError, match="holds masks, and annotations"):
        Plan(settings | {"labelled": {"images": "answered/images", "labels": "answered"}})
    for folder in ("answered", "answered/test"):
        shutil.copytree(f"{folder}/labels", f"{folder}/corrected")
    run_here(merge(settings, lines), EvaluateJob, model="round0")
    listed = read_manifest(tmp_path / "run/frames.csv")
    roles = Counter(frame.role for frame in listed)
    assert roles == {"source": 6, "target": 15, "labelled": 3, "test": 1}
    assert not {"drive/5", "drive/6", "drive/7"} & {f.name for f in listed if f.role == "target"}


def test_corrections_made_in_place_outlast_a_new_proposal(settings, tmp_path):
    folder = tmp_path / "run"
    (folder / "round1/to_label/labelme/drive_3.json").write_text("an hour of work")
    snakemake(folder, merge(settings, {"to_label": {"frames": 2}}), "round1/to_label")
    assert len(proposed(folder / "round1/to_label")) == 2
    [kept] = folder.glob("kept/round1-to_label-*/labelme/drive_3.json")
    assert kept.read_text() == "an hour of work"
