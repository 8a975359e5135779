"""No command loses a trained model, and going back to a setting trains nothing."""

import json
import shutil
from collections import Counter

import pytest

from tdodif.config.base import merge
from tests.support import planned, snakemake, started, tdodif

ROUND_0, ROUND_1 = "round0/model.safetensors", "round1/model.safetensors"


def models(folder):
    return {path.read_bytes() for path in folder.rglob("*.safetensors")}


def test_going_back_restores_and_freeing_deletes_only_the_superseded(moved):
    folder, settings = moved
    first, losses = ((folder / name).read_bytes() for name in (ROUND_1, "round1/losses.csv"))
    faster = merge(settings, {"train": {"lr": 0.01}})
    snakemake(folder, faster, ROUND_1)
    second = (folder / ROUND_1).read_bytes()
    assert second != first
    described = json.loads((folder / "run.json").read_text())
    assert described["config"]["train"]["lr"] == 0.01
    assert described["models"]["round2/model.safetensors"]["differs"] == {"train.lr": 1e-4}

    shutil.rmtree(folder / "round1/pseudo_labels")
    assert planned(folder, settings, ROUND_1, "round2/eval.csv") == Counter(restore_train=1)
    snakemake(folder, settings, ROUND_1)
    assert (folder / ROUND_1).read_bytes() == first
    assert (folder / "round1/losses.csv").read_bytes() == losses
    assert json.loads((folder / "run.json").read_text())["config"]["train"]["lr"] == 1e-4

    before = models(folder)
    superseded = tdodif("models", folder).partition("Superseded")[2]
    assert f"was {ROUND_1}, train.lr=0.01" in superseded
    assert models(folder) == before
    tdodif("models", folder, "--free")
    assert before - models(folder) == {second}
    assert planned(folder, faster, ROUND_1)["train"] == 1


def test_models_without_a_record_survive_another_config_and_a_clean_up(moved):
    """Such are those of tdodif 0.2."""
    folder, settings = moved
    for record in folder.rglob("*.*.json"):
        record.unlink()
    before = models(folder)
    snakemake(folder, settings | {"seed": 1}, ROUND_0)
    assert before < models(folder)
    before = models(folder)
    snakemake(folder, settings, "round2/eval.csv", "--delete-all-output")
    assert not list(folder.glob("round*/model.safetensors"))
    assert models(folder) == before


def test_a_model_made_again_with_other_bytes_outdates_what_came_of_it(moved):
    """As after `--forcerun` on a GPU. Here the network's code reads what no identity covers."""
    folder, settings = moved
    before = models(folder)
    snakemake(folder, settings, ROUND_0, "--force", TINY_BIAS="1")
    assert before < models(folder)
    jobs = planned(folder, settings, "round2/eval.csv")
    assert (jobs["pretrain"], jobs["predict"], jobs["train"], jobs["evaluate"]) == (0, 4, 2, 3)


def test_a_model_replaced_by_hand_is_kept_and_not_taken_for_the_runs(moved):
    folder, settings = moved
    own = (folder / ROUND_1).read_bytes()
    (folder / ROUND_1).write_bytes(own + b" ")
    assert started(snakemake(folder, settings, ROUND_1)) == [ROUND_1]
    assert (folder / ROUND_1).read_bytes() == own
    assert own + b" " in models(folder)


@pytest.mark.parametrize("model", [ROUND_0, "round2/model.safetensors"])
def test_a_runs_own_model_is_no_checkpoint_for_it(moved, model):
    folder, settings = moved
    own = merge(settings, {"model": {"checkpoint": model}})
    assert "Give a copy" in snakemake(folder, own, "round2/eval.csv", ok=False)
    assert (folder / model).exists()
