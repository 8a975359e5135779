"""Every example runs a round on a small look-alike tree."""

import shutil

import pytest
import torch
import yaml

from tdodif.config import resolve
from tdodif.config.base import merge
from tdodif.config.variants import variants
from tdodif.data.classes import CAMVID, CITYSCAPES
from tdodif.jobs import EvaluateJob, ExportLabelsJob, LabelSweepJob, TrainJob
from tdodif.models.model_file import save_model
from tests import look_alikes
from tests.golden import stand_in_weights
from tests.networks import hub_folder, tiny_segmenter
from tests.support import ROOT, TINY, pngs, rows, run_here, snakemake, view, write_clip, write_drive

EXAMPLES = {path.stem: yaml.safe_load(path.read_text()) for path in ROOT.glob("examples/*.yaml")}
SWEEPS = {
    path.stem: yaml.safe_load(path.read_text()) for path in ROOT.glob("examples/sweeps/*.yaml")
}
SHORT = {
    "teacher": None,
    "pretrain": {"steps": 1},
    "train": {"steps": 1},
    "augment": {"crop": [64, 64]},
}
SMALL = {
    **SHORT,
    "model": {"name": TINY, "checkpoint": None, "long_side": None},
    "flow": {"method": "dis"},
}


@pytest.fixture(scope="module")
def data(tmp_path_factory, reference_data):
    root, lists = tmp_path_factory.mktemp("data"), reference_data / "data/lists"
    look_alikes.cityscapes(root / "cityscapes")
    look_alikes.foggy_zurich(root / "Foggy_Zurich", lists, 4)
    look_alikes.foggy_driving(root / "Foggy_Driving", lists, 2)
    look_alikes.acdc(root / "acdc", lists, 3)
    look_alikes.gta5(root / "gta5")
    for seed, split in enumerate(["day", "fog/train", "fog/test", "dusk/train", "dusk/test"]):
        write_drive(root / "camvid" / split, seed, 3)
    for seed, drive in enumerate(["0016E5", "0006R0"], 5):
        write_drive(root / "data/camvid/day", seed, 2, sequence=drive)
    (root / "data/camvid/fog").symlink_to(root / "camvid/fog")
    (root / "models").symlink_to(reference_data / "models")
    for name, fog in (("clear", 0), ("fog", 0.02)):
        images = [view(1, index, fog).image for index in range(3)]
        write_clip(root / f"dashcam/{name}/drive.mp4", images, range(3))
    hub_folder(root / "my_model", "segformer", CITYSCAPES.names)
    save_model(root / "weights/camvid-day.safetensors", tiny_segmenter(CAMVID))
    return root


@pytest.mark.parametrize("name", sorted(EXAMPLES.keys() - {"foggy-zurich", "results"}))
def test_an_example_with_a_small_model(name, data, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    changes = {
        "dashcam": SHORT,
        "camvid-fog-source-free": {**SHORT, "model": {"name": TINY}},
        "espnet-fog": {**SHORT, "model": {"long_side": 64}},
    }.get(name, SMALL)
    settings = merge(EXAMPLES[name], {**changes, "data_root": str(data)})
    run_here(settings, EvaluateJob, model="round1")
    assert len(rows(tmp_path / "round1/losses.csv")) == 1
    scored = {row["dataset"] for row in rows(tmp_path / "round1/eval.csv")}
    assert scored == set(settings.get("test", {}))


def test_the_papers_own_networks_on_foggy_zurich(data, reference_data, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    settings = merge(EXAMPLES["foggy-zurich"], {**SHORT, "data_root": str(data)})
    refinenet, pdcnet = (stand_in_weights(reference_data, name) for name in ("refinenet", "pdcnet"))
    torch.save({"model_state": refinenet}, data / settings["model"]["checkpoint"])
    torch.save({"state_dict": pdcnet}, data / settings["flow"]["weights"])
    run_here(settings, EvaluateJob, model="round1")
    run_here(settings, ExportLabelsJob, n=1)
    assert len(pngs(tmp_path / "round1/labels")) == 4
    assert {row["dataset"] for row in rows(tmp_path / "round1/eval.csv")} == set(settings["test"])
    shutil.rmtree(tmp_path)  # a gigabyte


def test_the_papers_sweeps_share_one_dag(data, tmp_path, monkeypatch):
    """Every file is planned. The variants of Table III also label, and two of them train."""
    base = merge(EXAMPLES["foggy-zurich"], {**SMALL, "data_root": str(data)})
    for name, sweep in SWEEPS.items():
        plan = snakemake(tmp_path, merge(base, sweep), "round4/sweep.csv", "--dry-run")
        assert plan.count("rule flow:") == 1
        assert plan.count("rule pretrain:") == (5 if name == "five-seeds" else 1)
    monkeypatch.chdir(tmp_path)
    swept = merge(base, SWEEPS["paper-variants"])
    run_here(swept, LabelSweepJob, n=1)
    for variant in ("CRST", "light-first"):
        run_here(swept, TrainJob, run=f"variants/{variant}/", n=1)
    assert len({row["variant"] for row in rows(tmp_path / "round1/label_sweep.csv")}) == 9
    assert "kl" in rows(tmp_path / "variants/CRST/round1/losses.csv")[0]
    predicted = rows(tmp_path / "variants/light-first/round1/thresholds.csv")
    light = (data / "Foggy_Zurich/lists_file_names/RGB_light_filenames.txt").read_text().split()
    assert sum(int(row["pixels_predicted"]) for row in predicted) == len(light) * 96 * 128


@pytest.mark.parametrize("domain", ["fog", "dusk"])
def test_the_camvid_examples_are_rows_of_the_accuracy_table(domain):
    table = {v.title: v.config for v in variants(EXAMPLES["camvid-accuracy"]) if v.config.seed == 0}
    ours, theirs = resolve(EXAMPLES[f"camvid-{domain}"]), table[f"{domain} resnet paper"]
    assert ours.model_dump(exclude={"sweep"}) == theirs.model_dump(exclude={"sweep"})


def test_the_espnet_example_is_the_first_row_of_the_results():
    first = variants(EXAMPLES["results"])[0].config.model_dump(exclude={"sweep"})
    assert resolve(EXAMPLES["espnet-fog"]).model_dump(exclude={"sweep"}) == first
