"""CorDA and fog rendering, with each source of depth."""

import sys

import numpy as np

import tdodif
from tdodif.config.base import merge
from tdodif.data.manifest import read_manifest
from tdodif.jobs import ReportJob
from tdodif.store import DEPTH
from tests.support import SIZE, TINY, planned, pngs, rows, run, run_here, save, snakemake, view


def test_corda_with_diffusion_and_rendered_fog(moved, monkeypatch):
    folder, settings = moved
    monkeypatch.chdir(folder)
    for index in range(6):
        (folder / "day/metres/drive").mkdir(parents=True, exist_ok=True)
        np.save(folder / f"day/metres/drive/{index}.npy", view(1, index).depth)
    files = {"method": "files", "folder": "day/metres", "encoding": "metres", "field_of_view": 64}
    monocular = {"encoder": "test_resnet", "pretrained": False, "steps": 2, "size": [64, 96]}
    changes = {
        "recipe": "corda",
        "source": {"depth": files},
        "target": {"depth": monocular},
        "fog": {"densities": [0, 0.02]},
        "pseudo_labels": {"diffusion": ["spatial"]},
        "train": {"target_weight": 1},
    }
    settings = merge(settings, changes)
    rules = planned(folder, settings, "round1/report.html")
    assert {"depth_model", "depth", "fog"} <= rules.keys()
    run_here(settings, ReportJob, n=1)
    terms = ["step", "source", "source depth", "target", "mixed", "mixed depth"]
    assert list(rows(folder / "round1/losses.csv")[0]) == terms
    assert (folder / "round1/figures/attention.png").exists()

    [rendered] = [
        image for name, image in pngs(folder / "foggy").items() if name.endswith("0.02/drive/0.png")
    ]
    clear, truth = view(1, 0), view(1, 0, 0.02).image.astype(int)
    ground = np.isfinite(clear.depth)
    assert abs(rendered - truth)[ground].mean() < 0.7 * abs(clear.image - truth)[ground].mean()

    model = tdodif.load_model(folder / "round1/model.safetensors", allow_import=TINY)
    assert model.correlation
    assert tdodif.predict(model, clear.image).shape == SIZE


def test_dacs_alone_needs_no_depth_and_no_stored_labels(moved):
    folder, settings = moved
    dacs = merge(settings, {"recipe": "corda", "train": {"depth_weight": 0}})
    assert set(planned(folder, dacs, "round1/eval.csv")) == {"train", "evaluate"}


def test_with_depth_off_nothing_of_it_is_imported_and_label_stages_skip_torch():

    code = """
import importlib, sys
for stage in "frames flow superpixels histogram thresholds diffuse label_quality".split():
    importlib.import_module(f"tdodif.stages.{stage}")
import tdodif.plan, tdodif.runner
print("torch" in sys.modules, "snakemake" in sys.modules)
import tdodif.stages.train, tdodif.stages.predict
print([name for name in sys.modules if name.startswith("tdodif") and ".jobs." not in name and
       any(word in name for word in ("depth", "mixing", "correlation"))])
"""
    assert run(sys.executable, "-c", code).split() == ["False", "False", "[]"]


def test_stereo_pairs_reach_the_store_in_metres(tmp_path):
    texture = np.random.default_rng(0).integers(0, 255, (96, 168, 3), np.uint8)
    save(tmp_path / "left/0.png", texture[:, :160].copy())
    save(tmp_path / "right/0.png", texture[:, 8:].copy())
    save(tmp_path / "labels/0.png", np.zeros((96, 160), np.uint8))
    stereo = {"method": "stereo", "field_of_view": 90, "baseline": 0.5}
    source = {"images": "left", "right": "right", "labels": "labels", "depth": stereo}
    settings = {"source": source, "target": {"images": "right"}, "fog": {"densities": 0.01}}
    snakemake(tmp_path, settings, "frames.csv")
    frame = read_manifest(tmp_path / "frames.csv")[0]
    snakemake(tmp_path, settings, f"depth/{frame.shard}.h5")
    focal, disparity = 80, 8
    np.testing.assert_allclose(
        DEPTH.read(tmp_path / "depth", frame), 0.5 * focal / disparity, rtol=0.1
    )
