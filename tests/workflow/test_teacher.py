"""Adapting with no label at all: clear footage, the teacher, and their mixture."""

import shutil
from collections import Counter

import numpy as np
import pytest
import safetensors.torch
import torch
from PIL import Image

import tdodif
from tdodif.config.base import merge
from tdodif.config.model import Model
from tdodif.data.manifest import read_manifest
from tdodif.evaluation.verdict import NO_CLEAR_FOOTAGE
from tdodif.jobs import (
    EvaluateJob,
    FramesJob,
    LabelClearJob,
    PretrainJob,
    ReportJob,
    TeacherJob,
    TrainJob,
)
from tdodif.labels.mixture import mix
from tdodif.models.ensemble import mean_logits
from tdodif.models.initial import initial_model
from tdodif.models.model_file import read_spec, save_model
from tdodif.parallel import Workers
from tdodif.plan import Plan
from tdodif.plan.summary import summary
from tdodif.runner import run_job
from tdodif.store import PREDICTIONS
from tests.support import TINY, call, pngs, run_here, small_project, view

TEACHER = {"name": "timm/test_vit", "pretrained": False, "long_side": 128, "steps": 12}


@pytest.fixture
def settings(finished, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    changes = {
        "recipe": "recommended",
        "model": {"checkpoint": str(finished[0] / "round0/model.safetensors")},
        "source": {"labels": None},
        "teacher": TEACHER,
        "pseudo_labels": {"diffusion": []},
    }
    return small_project(tmp_path, **changes)


def rules(settings, kind=TrainJob, **wildcards):
    return Counter(
        job.rule() for job in Plan(settings).job(kind, wildcards or {"n": 2}).with_earlier()
    )


def logits(file, image, zooms):
    model = tdodif.load_model(file, allow_import=TINY)
    return next(mean_logits(model, [image], Workers(), zooms))


def test_the_model_teaches_the_teacher_and_both_label_the_target(settings, tmp_path):
    settings["source"]["bonnet_rows"] = [90, 96]
    plan = run_here(settings, EvaluateJob, model="round1")
    start, zooms = "round0/renormalised.safetensors", plan.runs[0].config.pseudo_labels.zooms
    expected = tdodif.decode(*logits(start, view(1, 2).image, zooms)).classes
    expected[90:] = 255
    written = pngs(tmp_path / "round0/clear_labels")["source/drive/2.png"]
    assert np.mean(written == expected) > 0.98, "but for the stored logits' rounding"
    np.testing.assert_array_equal(written == 255, expected == 255)

    assert read_spec(tmp_path / "teacher/model.safetensors").frozen_encoder
    frame = next(f for f in read_manifest(tmp_path / "frames.csv") if f.role == "target")
    image = tdodif.read_image(frame.image)
    taught = logits("teacher/model.safetensors", image, zooms)
    mixed = mix(taught, logits(start, image, [1])).values
    stored = PREDICTIONS.read(tmp_path / "round1/predictions", frame).values
    np.testing.assert_allclose(stored, mixed - mixed.max(0), atol=np.ptp(mixed) / 100)

    table, verdict = "\n".join(summary(plan, [tmp_path / "eval.csv"])).split("\n\n")
    rows = [line.split()[0] for line in table.strip().splitlines()[1:]]
    assert rows == ["round0", "round0/renormalised", "teacher", "round1"]
    assert "agreement" in verdict
    assert NO_CLEAR_FOOTAGE not in verdict
    assert verdict.splitlines()[-1].startswith("Use round")


def test_a_taught_model_keeps_its_last_step_and_halves_its_rate_in_round_2(settings):
    def trained(n, **train):
        one_step = {"steps": 1, "optimizer": "sgd", "lr": 0.1} | train
        return Plan(merge(settings, {"train": one_step})).job(TrainJob, {"n": n})

    def bias(job):
        return safetensors.torch.load_file(job.output)["network.classifier.bias"]

    first, second = trained(1), trained(2)
    for job in second.with_earlier():
        run_job(job)
    start, slowed = bias(first), bias(second)
    run_job(second.model_copy(update={"rate_share": 1}))
    assert not torch.allclose(start, slowed, atol=1e-4, rtol=0)
    torch.testing.assert_close(slowed, (start + bias(second)) / 2, atol=1e-6, rtol=0)
    assert trained(2, average=True).rate_share == 1


def test_only_a_taught_model_is_fitted_closely_by_default(settings):
    def chosen(**changes):
        train = Plan(merge(settings, changes)).job(TrainJob, {"n": 1}).settings
        return train.optimizer, train.average, train.encoder_lr_factor

    assert chosen() == ("muon", False, 0.5)
    assert chosen(teacher=None) == ("adam", True, 0.1)
    given = {"optimizer": "adam", "average": True, "encoder_lr_factor": 0}
    assert chosen(train=given) == tuple(given.values())


def test_without_a_source_the_surest_quarter_of_each_class_serves(settings, tmp_path):
    plan = run_here(settings | {"source": None}, LabelClearJob)
    images = (view(2, index, 0.02).image for index in range(5))
    exact = (logits("round0/renormalised.safetensors", image, [1, 1.35]) for image in images)
    # As stored, since rounding moves this unsure model's near ties from one class to another.
    predictions = [tdodif.decode(*PREDICTIONS.decode(PREDICTIONS.encode(each))) for each in exact]
    frames = plan.job(TeacherJob, {}).source.frames()
    assert all("clear_labels" in frame.label for frame in frames), "the target's labels never train"
    labelled = np.stack([np.array(Image.open(frame.label)) != 255 for frame in frames])
    classes, confidence = (np.stack([p[field] for p in predictions]) for field in (1, 2))
    for own in (classes == index for index in range(8) if np.mean(classes == index) > 0.05):
        assert labelled[own].mean() == pytest.approx(0.25, abs=0.03)
        assert np.percentile(confidence[own & labelled], 5) > np.percentile(
            confidence[own & ~labelled], 95
        )


def test_without_a_source_the_console_and_the_report_both_warn(settings, tmp_path):
    plan = run_here(settings | {"source": None}, ReportJob, n=1)
    assert f"WARNING: {NO_CLEAR_FOOTAGE}" in summary(plan, [tmp_path / "report.html"])
    assert f"Warning:</b> {NO_CLEAR_FOOTAGE}" in (tmp_path / "round1/report.html").read_text()


def test_which_jobs_each_kind_of_run_needs(settings):
    taught, rehearsed = Counter(teacher=1, teacher_predict=1), Counter(rehearse=1, bonnet=1)
    unlabelled = Counter(renormalise=1, label_clear=1, bonnet=2)
    plain = rules(merge(settings, {"source": {"labels": "day/labels"}, "recipe": "paper"}))
    plain -= Counter(flow=1, superpixels=1)
    assert rules(settings) == plain + unlabelled + taught
    assert rules(settings | {"source": None}) == plain + unlabelled + taught - Counter(bonnet=1)
    assert rules(settings | {"teacher": None}) == plain + unlabelled
    labelled = merge(settings, {"source": {"labels": "day/labels"}})
    assert rules(labelled) == plain + rehearsed + taught
    itself = labelled | {"model": {"name": TEACHER["name"]}}
    assert rules(itself) == plain + rehearsed
    assert rules(labelled | {"model": {}, "teacher": {}}) == plain + rehearsed


def test_a_model_that_is_the_encoder_is_its_own_teacher_even_from_a_file(settings, tmp_path):
    own = Model(name=TEACHER["name"], pretrained=False, freeze_encoder=True)
    save_model(tmp_path / "mine.safetensors", initial_model(own, Plan(settings).runs[0].classes))
    settings["model"] = {"checkpoint": "mine.safetensors", "freeze_encoder": True}
    assert "teacher" not in rules(settings)
    run_here(settings, TeacherJob)
    files = "teacher/model.safetensors", "round0/renormalised.safetensors"
    assert len({(tmp_path / file).read_bytes() for file in files}) == 1


def test_only_jobs_that_run_a_network_can_use_gpus(settings):
    def gpus(last, **at):
        plan = Plan(merge(settings, {"compute": {"train_processes": 3}}))
        return {job.rule(): job.gpus for job in plan.job(last, at).with_earlier() if job.gpus}

    labelling = {"renormalise": 1, "label_clear": 1, "teacher_predict": 1, "predict": 1}
    assert gpus(TrainJob, n=1) == labelling | {"teacher": 3, "train": 3}
    settings["model"], settings["source"]["labels"] = {"name": TEACHER["name"]}, "day/labels"
    assert gpus(TeacherJob) == {"pretrain": 3, "rehearse": 3}, "its own teacher is only copied"


def test_one_of_our_networks_takes_over_from_an_onnx_file(settings, tmp_path):
    size = "--height", 96, "--width", 128
    call(
        "export", settings["model"]["checkpoint"], "--out", "m.onnx", "--allow-import", TINY, *size
    )
    settings["model"] = {"name": "m.onnx"}
    settings["teacher"] = TEACHER | {"student": "timm/test_resnet"}
    run_here(settings, TrainJob, n=1)
    assert read_spec(tmp_path / "round1/model.safetensors").name == "timm/test_resnet"


def test_the_teachers_settings_leave_round_0_and_training_settings_leave_the_teacher(settings):
    def identities(change):
        jobs = Plan(merge(settings, change)).job(TrainJob, {"n": 1}).with_earlier()
        return {(job.rule(), job.identity) for job in jobs}

    def changed(change):
        return {rule for rule, _ in identities(change) - identities({})}

    labelling = {"predict", "histogram", "thresholds", "diffuse", "train"}
    assert changed({"teacher": {"steps": 13}}) == {"teacher", "teacher_predict"} | labelling
    assert changed({"train": {"lr": 0.1}}) == {"train"}
    assert changed({"target": {"labels": None}}) == {"frames"}


def test_a_variant_can_have_a_teacher_that_the_main_run_lacks(settings):
    swept = settings | {"teacher": None, "sweep": {"variants": {"taught": {"teacher": TEACHER}}}}
    jobs = Plan(swept).job(TrainJob, {"run": "variants/taught/", "n": 1}).with_earlier()
    folders = {job.rule(): job.output.parts[0] for job in jobs}
    assert (folders["label_clear"], folders["teacher"]) == ("round0", "variants")


def test_a_frozen_encoder_sees_each_view_once_and_cores_change_no_byte(settings, tmp_path):
    settings = merge(settings, {"source": {"labels": "day/labels"}, "augment": {"views": 2}})
    settings |= {"model": {"name": "timm/test_vit", "pretrained": False, "freeze_encoder": True}}
    job, models = run_here(settings, FramesJob).job(PretrainJob, {}), set()
    for cores in (1, 2):
        shutil.rmtree("feature_cache", ignore_errors=True)
        run_job(job, cores)
        models.add(job.output.read_bytes())
        assert len(list(tmp_path.glob("feature_cache/*"))) == 6 * 2, "for 120 crops"
    assert len(models) == 1


@pytest.mark.parametrize(
    "train", [{"target_weight": 0}, {}, {"target_weight": 0, "mix_weight": 1}], ids=str
)
def test_more_cores_encode_no_more_crops(settings, tmp_path, train):
    changes = {"source": {"labels": "day/labels"}, "pretrain": {"steps": 1}}
    settings = merge(settings, changes | {"train": {"steps": 2, **train}})
    settings |= {"model": {"name": "timm/test_vit", "pretrained": False, "freeze_encoder": True}}
    job, encoded = run_here(settings, TrainJob, n=1).job(TrainJob, {"n": 1}), []
    for cores in (1, 2):
        shutil.rmtree("feature_cache")
        run_job(job, cores)
        encoded.append(sorted(tmp_path.glob("feature_cache/*")))
    assert encoded[0] == encoded[1] != []
