"""Whole runs on a real GPU."""

import pytest
import torch

import tdodif
from tdodif.evaluation.metrics import confusion_matrix, mean_iou
from tdodif.jobs import EvaluateJob
from tdodif.records import Record
from tests.support import TINY, mean_score, rows, run_here, small_project, snakemake, view

pytestmark = pytest.mark.gpu


def assert_the_processor_scores_it_alike(folder):
    model = tdodif.load_model(folder / "model.safetensors", "cpu", allow_import=TINY)
    scenes = [view(3, index, 0.02) for index in range(2)]
    total = sum(confusion_matrix(s.labels, tdodif.predict(model, s.image), 8) for s in scenes)
    assert mean_score(folder / "eval.csv") == pytest.approx(mean_iou(total), rel=0.03)


def test_snakemake_gives_the_card_to_the_networks(tmp_path):
    snakemake(tmp_path, small_project(tmp_path), "round0/eval.csv", cores=4)
    for output in ("round0/model.safetensors", "round0/eval.csv"):
        assert Record.beside(tmp_path / output).device.startswith(torch.cuda.get_device_name())
    assert_the_processor_scores_it_alike(tmp_path / "round0")


MONOCULAR = {"depth": {"encoder": "test_resnet", "pretrained": False, "steps": 6, "size": [64, 96]}}
TEACHER = {"name": "timm/test_vit", "pretrained": False, "long_side": 128, "steps": 12}


@pytest.mark.parametrize(
    ("changes", "terms"),
    [
        ({"recipe": "recommended", "teacher": TEACHER}, {"target"}),
        ({"recipe": "paper"}, {"spatial", "temporal"}),
        ({"recipe": "corda", "source": MONOCULAR, "target": MONOCULAR}, {"mixed depth"}),
    ],
    ids=["recommended", "paper", "corda"],
)
def test_each_recipe_makes_a_round(tmp_path, monkeypatch, changes, terms):
    monkeypatch.chdir(tmp_path)
    run_here(small_project(tmp_path, train={"steps": 8}, **changes), EvaluateJob, model="round1")
    assert terms <= rows(tmp_path / "round1/losses.csv")[-1].keys()
    assert_the_processor_scores_it_alike(tmp_path / "round1")
