"""What the default recipe adds to the paper's graph."""

from collections import Counter

import pytest
import safetensors.torch
import torch

from tdodif.config.base import merge
from tdodif.jobs import PretrainJob, TrainJob
from tdodif.models.model_file import read_spec
from tests.support import planned, rows, run_here, small_project

# One plain step of SGD: what it takes to know a round's mean without seeing its steps.
ONE_STEP = {"steps": 1, "optimizer": "sgd", "lr": 0.1}


def test_round_1_starts_from_a_rehearsal_and_round_2_counts_half(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    variants = {"last": {"train": {"average": False}}}
    settings = small_project(
        tmp_path,
        recipe="recommended",
        pseudo_labels={"diffusion": [], "floor": 0},
        train=ONE_STEP,
        sweep={"variants": variants},
    )
    goals = "round2/model.safetensors", "variants/last/round2/model.safetensors"
    for run in ("", "variants/last/"):
        run_here(settings, TrainJob, run=run, n=2)

    rehearsal = rows(tmp_path / "round0/rehearsed/losses.csv")
    assert (len(rehearsal), list(rehearsal[0])) == (30 // 8, ["step", "source"])
    first, second, unaveraged = (
        safetensors.torch.load_file(tmp_path / path)["network.classifier.bias"]
        for path in ("round1/model.safetensors", *goals)
    )
    assert not torch.allclose(first, unaveraged, atol=1e-4, rtol=0)
    torch.testing.assert_close(second, (first + unaveraged) / 2, atol=1e-6, rtol=0)

    def reruns(change):
        return planned(tmp_path, merge(settings, change), "round1/model.safetensors")

    assert reruns({"train": {"lr": 0.2}}) == Counter(train=1)
    assert reruns({"target": {"labels": None}, "test": None}) == Counter()
    assert reruns({"rehearse": {"lr": 0.2}}) == Counter(
        rehearse=1, predict=1, histogram=1, thresholds=1, diffuse=1, train=1
    )


@pytest.mark.parametrize(("encoder", "window"), [("test_vit", (96, 112)), ("test_resnet", None)])
def test_only_a_transformer_keeps_the_crop_that_it_trained_on(
    tmp_path, monkeypatch, encoder, window
):
    monkeypatch.chdir(tmp_path)
    model = {"name": f"timm/{encoder}", "pretrained": False}
    changes = {"model": model, "augment": {"crop": [512, 112]}, "pretrain": {"steps": 1}}
    run_here(small_project(tmp_path, **changes), PretrainJob)
    assert read_spec(tmp_path / "round0/model.safetensors").window == window
