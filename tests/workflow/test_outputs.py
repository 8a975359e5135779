"""The contract's files, against what the library's plain functions give for the same inputs."""

import json

import numpy as np
import pytest
import torch
from PIL import Image

import tdodif
from tdodif.config.base import merge
from tdodif.data.manifest import read_manifest
from tdodif.data.street import CLASSES
from tdodif.evaluation.metrics import confusion_matrix, mean_iou
from tdodif.models.inference import predict_logits
from tdodif.parallel import Workers
from tdodif.store import FLOW, PREDICTIONS
from tests import support
from tests.support import TINY, assert_same_pngs, mean_score, pngs, rows, snakemake, view


def test_labels_equal_a_plain_computation_across_shards(finished):
    """From the stored logits and flow, which differ from the exact ones only by their rounding.

    Labels from the exact ones are no fair test: one pixel that rounding lifts over a threshold can
    label its whole superpixel, so the share of equal labels depends on the processor's last bits.
    """
    folder, _ = finished
    listed = [frame for frame in read_manifest(folder / "frames.csv") if frame.role == "target"]
    model = tdodif.load_model(folder / "round0/model.safetensors", allow_import=TINY)
    images = [view(2, index, 0.02).image for index in range(5)]
    stored = [PREDICTIONS.read(folder / "round1/predictions", frame) for frame in listed]
    for (exact, _), (rounded, _) in zip(
        predict_logits(model, images, Workers()), stored, strict=True
    ):
        relative = exact - exact.max(axis=0)
        np.testing.assert_allclose(rounded, relative, atol=-relative.min() / 790, rtol=0)

    frames = [tdodif.decode(*logits) for logits in stored]
    histogram = tdodif.empty_histogram(8)
    for frame in frames:
        tdodif.add_to_histogram(histogram, frame)
    thresholds = tdodif.class_thresholds(histogram, 0.2)
    confident = [tdodif.confident_labels(frame, thresholds) for frame in frames]
    exported = pngs(folder / "round1/labels")
    for i, labels in enumerate(confident):
        if i < 4:
            flow, exact = FLOW.read(folder / "flow", listed[i]), tdodif.dis_flow(*images[i : i + 2])
            np.testing.assert_allclose(flow.vectors, exact.vectors, atol=1 / 31, rtol=0)
            np.testing.assert_allclose(flow.confidence, exact.confidence, atol=1 / 500, rtol=0)
            matches = tdodif.match_pixels(flow, 0.5)
            labels = tdodif.diffuse_temporal(labels, confident[i + 1], *frames[i : i + 2], matches)
        labels = tdodif.diffuse_spatial(labels, frames[i].classes, tdodif.slic(images[i], 40))
        np.testing.assert_array_equal(exported[f"drive/{i}.png"], labels)
    assert Image.open(folder / "round1/labels/drive/0.png").mode == "P"


def test_the_tables(finished):
    folder, _ = finished
    scores = rows(folder / "round2/eval.csv")
    assert list(scores[0]) == ["dataset", "class", "iou", "pixels"]
    assert [row["class"] for row in scores] == [*CLASSES, "mean"]
    assert int(scores[-1]["pixels"]) == 2 * 96 * 128

    thresholds = rows(folder / "round1/thresholds.csv")
    predicted, kept = (
        np.array([int(r[k]) for r in thresholds]) for k in ("pixels_predicted", "pixels_kept")
    )
    assert predicted.sum() == 5 * 96 * 128
    np.testing.assert_allclose(kept, 0.2 * predicted, rtol=0.05, atol=2)
    assert [row["threshold"] == "" for row in thresholds] == list(predicted == 0)

    quality = rows(folder / "round1/label_quality.csv")
    coverage = [float(row["coverage"]) for row in quality]
    assert [row["step"] for row in quality] == ["prediction", "confident", "temporal", "spatial"]
    assert coverage[:2] == pytest.approx([1, kept.sum() / predicted.sum()])
    assert coverage[1] < coverage[2] < coverage[3]
    assert list(rows(folder / "round1/losses.csv")[0]) == [
        "step",
        "source",
        "target",
        "spatial",
        "temporal",
    ]

    record = json.loads((folder / "run.json").read_text())
    assert record["config"]["pseudo_labels"]["portion"] == 0.2
    assert record["config"]["palette"] is None, "the demo's config must not leak in"
    assert record["versions"]["numpy"] == np.__version__


def test_predicted_masks_give_the_iou_of_eval_csv(finished, tmp_path):
    folder, _ = finished
    model = folder / "round2/model.safetensors"
    support.tdodif(
        "predict", model, folder / "held_out/images", "--out", tmp_path, "--allow-import", TINY
    )
    masks, truths = pngs(tmp_path), pngs(folder / "held_out/labels")
    confusion = sum(confusion_matrix(truth, masks[name], 8) for name, truth in truths.items())
    assert mean_iou(confusion) == mean_score(folder / "round2/eval.csv")


def test_shard_size_cores_and_file_formats_change_nothing(finished, tmp_path):
    """A fresh run on the same pixels, saved under awkward names and in other formats."""
    folder, settings = finished
    support.small_project(tmp_path)
    awkward = "Zürich 霧 {n} 'a' \"b\" $(touch hacked); =1.5"
    for kind in ("images", "labels"):
        drive = (tmp_path / f"fog/{kind}/drive").rename(tmp_path / "fog" / kind / awkward)
        (drive / "._0.png").write_text("resource fork")
    for index, ending in enumerate(["TIFF", "bmp", "webp"]):
        path = tmp_path / f"fog/images/{awkward}/{index}.png"
        Image.open(path).convert("RGBA").save(path.with_suffix(f".{ending}"), lossless=True)
        path.unlink()
    (tmp_path / "fog").rename(tmp_path / awkward)
    target = {kind: f"{awkward}/{kind}" for kind in ("images", "labels")}
    inputs = sorted((tmp_path / awkward).rglob("*"))

    changed = merge(settings, {"target": target, "compute": {"shard_size": 100}})
    snakemake(tmp_path, changed, "round2/eval.csv", "round1/labels", cores=3)
    assert_same_pngs(folder / "round1/labels/drive", tmp_path / "round1/labels" / awkward)
    assert (tmp_path / "round2/eval.csv").read_text() == (folder / "round2/eval.csv").read_text()
    assert sorted((tmp_path / awkward).rglob("*")) == inputs
    assert not list(tmp_path.rglob("hacked"))


def test_awkward_footage_adapts_without_source_or_test_set(finished, tmp_path):
    """A video, a lone frame, a black frame, mixed sizes and frames smaller than the crop."""
    footage = tmp_path / "footage"
    images = [view(2, index, 0.02).image for index in range(5)]
    support.write_clip(footage / "clip.mp4", images, [0, 0.5, 1, 1.5, 2])
    support.save(footage / "lone/1.jpg", images[0])
    for index, image in enumerate(
        [0 * images[0], images[1], images[2][:37, :51], images[3][:9, :7]]
    ):
        support.save(footage / f"mixed/{index}.png", image)
    bonnet = np.zeros((48, 64), np.uint8)
    bonnet[40:] = 255
    settings = {
        "classes": list(CLASSES),
        "target": {
            "images": "footage",
            "bonnet_mask": str(support.save(tmp_path / "m.png", bonnet)),
        },
        "model": {"name": TINY, "checkpoint": str(finished[0] / "round0/model.safetensors")},
        "recipe": "paper",
        "pseudo_labels": {"diffusion": ["spatial", "temporal"]},
    }
    targets = "round1/eval.csv", "round1/labels", "round1/label_quality.csv"
    snakemake(tmp_path, settings, *targets, "--config", "train={epochs: 1, lr: 1e-3}")
    labels = pngs(tmp_path / "round1/labels")
    assert sorted(labels) == [
        *(f"clip/00000{i}.png" for i in range(3)),
        "lone/1.png",
        *(f"mixed/{i}.png" for i in range(4)),
    ]
    assert labels["mixed/2.png"].shape == (37, 51)
    assert (labels["clip/000000.png"][80:] == 255).all()
    assert (labels["clip/000000.png"][:80] != 255).any()
    assert len(rows(tmp_path / "round1/losses.csv")) == 4
    assert rows(tmp_path / "round1/eval.csv") == []
    assert {row["miou"] for row in rows(tmp_path / "round1/label_quality.csv")} == {""}


def test_two_processes_train_one_model(moved):
    folder, settings = moved
    before = (folder / "round1/model.safetensors").read_bytes()
    start = {"checkpoint": "start.safetensors"}
    (folder / "round0/model.safetensors").rename(folder / start["checkpoint"])
    changes = {
        "model": start,
        "compute": {"train_processes": 2},
        "train": {"steps": None, "epochs": 4},
    }
    snakemake(folder, merge(settings, changes), "round1/model.safetensors", cores=2)
    assert len(rows(folder / "round1/losses.csv")) == 4 * 5 / (2 * 2)
    assert (folder / "round1/model.safetensors").read_bytes() != before


def test_no_label_is_less_likely_than_the_floor(moved):
    folder, settings = moved
    unfloored = pngs(folder / "round1/labels")["drive/4.png"]  # the last frame has no near one
    snakemake(folder, merge(settings, {"pseudo_labels": {"floor": 0.2}}), "round1/labels")
    model = tdodif.load_model(folder / "round0/model.safetensors", allow_import=TINY)
    [(logits, size)] = predict_logits(model, [view(2, 4, 0.02).image], Workers())
    enlarged = torch.nn.functional.interpolate(torch.tensor(logits)[None], size, mode="bilinear")
    likelihood = enlarged[0].softmax(0).amax(0).numpy()
    labelled = pngs(folder / "round1/labels")["drive/4.png"] != 255
    assert likelihood[unfloored != 255].min() < 0.19 < likelihood[labelled].min()
