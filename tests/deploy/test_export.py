import numpy as np
import onnx
import onnxruntime
import pytest
import torch

import tdodif
from tdodif.config.model import Model
from tdodif.data.classes import CITYSCAPES
from tdodif.deploy import onnx_file
from tdodif.errors import UserError
from tdodif.models.initial import initial_model
from tdodif.models.model_file import save_model
from tests.support import TINY, call, view

PIXELS = torch.tensor(view(3, 1, 0.02).image).permute(2, 0, 1)[None].float()


def export(model, out, *options):
    size = "--height", 96, "--width", 128
    return call("export", model, "--out", out, *size, "--allow-import", TINY, *options).output


def run(graph):
    return onnxruntime.InferenceSession(graph).run(None, {"image": PIXELS.numpy()})[0]


def logits_of(model):
    return torch.nn.functional.interpolate(
        model(PIXELS).logits, (96, 128), mode="bilinear"
    ).detach()


def test_onnx_gives_pytorchs_logits(tmp_path):
    settings = Model(name="timm/test_vit", pretrained=False, freeze_encoder=True)
    model = initial_model(settings, CITYSCAPES).eval()
    model.limit_view((64, 96))
    save_model(tmp_path / "m.safetensors", model)
    assert "rendered street" in export(tmp_path / "m.safetensors", tmp_path / "m.onnx")
    np.testing.assert_allclose(run(tmp_path / "m.onnx"), logits_of(model), atol=1e-4)
    assert b"segmenter.py" not in (tmp_path / "m.onnx").read_bytes()


@pytest.mark.parametrize(("precision", "kind"), [("float16", 10), ("int8", 3)])
def test_class_ids_in_less_precision_are_checked_on_the_runs_frames(
    finished, tmp_path, monkeypatch, precision, kind
):
    monkeypatch.setitem(onnx_file.LEAST_AGREEMENT, precision, 50)  # the model is barely trained
    model, out = finished[0] / "round2/model.safetensors", tmp_path / "m.onnx"
    said = export(model, out, "--ids", "--precision", precision)
    assert f"On {2 if precision == 'int8' else 5} frames" in said
    assert kind in {tensor.data_type for tensor in onnx.load(out).graph.initializer}
    ids, expected = run(out), logits_of(tdodif.load_model(model, allow_import=TINY)).argmax(1)
    assert (ids.dtype, ids.shape) == (np.uint8, (1, 96, 128))
    assert np.mean(ids == expected.numpy()) > 0.9
    stored = map(onnx.numpy_helper.to_array, onnx.load(out).graph.initializer)
    for weights in (each for each in stored if each.dtype == np.int8):  # or a processor saturates
        assert 2 * 255 * np.abs(weights.astype(int)).max() < 2**15


def test_a_graph_that_changes_the_masks_too_much_is_not_written(finished, tmp_path, monkeypatch):
    monkeypatch.setitem(onnx_file.LEAST_AGREEMENT, "int8", 100)
    options = "--precision", "int8", "--frames", finished[0] / "day/images"
    with pytest.raises(UserError, match="was not written"):
        export(finished[0] / "round2/model.safetensors", tmp_path / "m.onnx", *options)
    assert not list(tmp_path.iterdir())


def test_large_weights_lie_in_a_file_of_their_own_name(finished, tmp_path, monkeypatch):
    monkeypatch.setattr(onnx_file, "LARGEST_SINGLE_FILE", 1000)
    model = finished[0] / "round2/model.safetensors"
    assert "must stay beside it" in export(model, tmp_path / "m.onnx")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["m.onnx", "m.onnx.data"]
    expected = logits_of(tdodif.load_model(model, allow_import=TINY))
    np.testing.assert_allclose(run(tmp_path / "m.onnx"), expected, atol=1e-4)


def test_an_export_never_replaces_a_checkpoint(finished, tmp_path):
    (tmp_path / "mine.pth").write_text("the original")
    with pytest.raises(UserError, match="may be the original"):
        export(finished[0] / "round2/model.safetensors", tmp_path / "mine.pth")
    assert (tmp_path / "mine.pth").read_text() == "the original"
