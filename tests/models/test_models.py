import json

import numpy as np
import pytest
import safetensors.torch
import torch

from tdodif.config.model import Model
from tdodif.data.classes import CAMVID, resolve_classes
from tdodif.errors import UserError
from tdodif.models.inference import predict, predict_logits
from tdodif.models.initial import initial_model
from tdodif.models.model_file import load_model, save_model
from tdodif.parallel import Workers
from tests.networks import hub_folder, tiny_segmenter
from tests.support import TINY, view

IMAGE = view(1, 0, size=(75, 101)).image
PIXELS = torch.tensor(IMAGE).permute(2, 0, 1)[None]
ENCODERS = [
    "resnet10t",
    "test_efficientnet",
    "test_convnext",
    "test_vit",
    "vit_small_patch14_dinov2",
    "swin_tiny_patch4_window7_224",
    "xcit_nano_12_p16_224",
]


@pytest.mark.parametrize("encoder", ENCODERS)
def test_timm_encoders_take_any_size_and_their_file_describes_itself(encoder, tmp_path):
    model = initial_model(Model(name=f"timm/{encoder}", pretrained=False, long_side=120), CAMVID)
    output = model.eval()(PIXELS)
    assert output.logits.shape == (1, 11, 19, 26)
    assert output.features.shape[-2:] == (19, 26)
    save_model(tmp_path / "m.safetensors", model)
    loaded = load_model(tmp_path / "m.safetensors", "cpu")
    assert loaded.spec == model.spec
    torch.testing.assert_close(loaded(PIXELS).logits, output.logits, atol=1e-4, rtol=1e-4)
    loaded.spec.long_side = None
    assert predict(loaded, IMAGE[:3, :5]).shape == (3, 5)


@pytest.mark.parametrize(
    "encoder",
    [
        "hrnet_w18_small",
        "sam2_hiera_tiny",
        "naflexvit_base_patch16_gap",
        "beit_base_patch16_224",
        "hiera_tiny_224",
        "maxvit_pico_rw_256",
    ],
)
def test_a_choosy_timm_encoder_sees_a_frame_at_its_own_scale(encoder):
    model = initial_model(Model(name=f"timm/{encoder}", pretrained=False), CAMVID).eval()
    shown = []
    model.network.encoder.model.register_forward_pre_hook(lambda _, x: shown.append(x[0].shape[2:]))
    with torch.no_grad():
        output = model(torch.zeros(1, 3, 260, 340))
    rows, columns = output.logits.shape[2:]
    assert columns / rows == pytest.approx(340 / 260, rel=0.2)
    assert sum(height * width for height, width in shown) > 0.85 * 260 * 340


def test_the_feature_cache_is_used_and_changes_nothing(tmp_path, monkeypatch):
    def logits(seed):
        torch.manual_seed(seed)
        model = initial_model(
            Model(name="timm/test_vit", pretrained=False, freeze_encoder=True), CAMVID
        )
        calls = []
        model.network.encoder.register_forward_hook(lambda *_: calls.append(1))
        return next(predict_logits(model, [IMAGE], Workers())).values, len(calls)

    expected, _ = logits(0)
    monkeypatch.setenv("TDODIF_FEATURE_CACHE", str(tmp_path))
    results = [logits(0), logits(0), logits(1)]
    assert [calls for _, calls in results] == [1, 0, 1]
    np.testing.assert_array_equal(results[1][0], expected)


@pytest.mark.parametrize("architecture", ["segformer", "upernet"])
def test_hugging_face_models_equal_their_own_pipeline(tmp_path, architecture):
    theirs, processor = hub_folder(tmp_path / "hub", architecture, CAMVID.names)
    expected = theirs(**processor(IMAGE, do_resize=False, return_tensors="pt")).logits
    save_model(tmp_path / "m.safetensors", initial_model(Model(name=str(tmp_path / "hub")), CAMVID))
    (tmp_path / "hub").rename(tmp_path / "gone")
    output = load_model(tmp_path / "m.safetensors", "cpu")(PIXELS)
    enlarged = torch.nn.functional.interpolate(output.logits, expected.shape[-2:], mode="bilinear")
    torch.testing.assert_close(enlarged, expected, atol=1e-4 * expected.abs().max().item(), rtol=0)
    assert output.features.shape[:2] == (1, 24)


@pytest.mark.parametrize("names", [CAMVID.names[::-1], CAMVID.names[:5]])
def test_a_hugging_face_models_classes_must_be_ours(tmp_path, names):
    hub_folder(tmp_path, "segformer", names)
    with pytest.raises(UserError, match=f"predicts the {len(names)} classes"):
        initial_model(Model(name=str(tmp_path)), CAMVID)


def rewritten(path, **changes):
    save_model(path, tiny_segmenter())
    with safetensors.safe_open(path, "pt") as file:
        header = json.loads(file.metadata()["tdodif"]) | changes
    weights = {name: value.clone() for name, value in safetensors.torch.load_file(path).items()}
    safetensors.torch.save_file(weights, path, {"tdodif": json.dumps(header)})
    return path


def test_a_model_file_cannot_choose_code_to_run(tmp_path):
    path = tmp_path / "m.safetensors"
    with pytest.raises(UserError, match="needs the Python code 'sys:exit'"):
        load_model(rewritten(path, name="sys:exit"), allow_import=TINY)
    with pytest.raises(UserError, match="timm has no model"):
        load_model(rewritten(path, name=f"timm/local-dir:{tmp_path}"))
    with pytest.raises(UserError, match=r"version 4.*Upgrade"):
        load_model(rewritten(path, version=4))


def test_checkpoints_must_fit(tmp_path):
    ours, theirs = tmp_path / "m.safetensors", tmp_path / "m.pth"
    save_model(ours, tiny_segmenter())
    with pytest.raises(UserError, match=r"predicts the 8 classes.*not the 11"):
        initial_model(Model(name=TINY, checkpoint=str(ours)), CAMVID)
    weights = tiny_segmenter(CAMVID).network.weights()
    del weights["classifier.bias"]
    torch.save(weights, theirs)
    with pytest.raises(UserError, match=r"m\.pth does not fit.*such as classifier\.bias"):
        initial_model(Model(name=TINY, checkpoint=str(theirs)), CAMVID)
    with pytest.raises(UserError, match="predicts 3 classes, not 11"):
        initial_model(Model(name="tests.networks:ThreeClasses"), CAMVID)


def test_tiles_give_nearly_the_whole_frames_prediction():
    model, image = tiny_segmenter(resolve_classes(list("abc"))), view(1, 0, size=(200, 300)).image
    whole, tiled = (next(predict_logits(model, [image], Workers(), t)).values for t in (2048, 128))
    assert not np.array_equal(whole, tiled)
    assert np.abs(whole - tiled).mean() < 0.02 * whole.std(axis=(1, 2)).mean()


@pytest.mark.gpu
def test_batches_on_a_gpu_equal_the_cpu_and_keep_their_order():
    images = [view(1, index).image for index in range(20)] + [IMAGE, view(1, 0).image]
    expected = list(predict_logits(tiny_segmenter(), images, Workers()))
    results = predict_logits(tiny_segmenter().place("cuda"), images, Workers(2))
    for ours, theirs in zip(results, expected, strict=True):
        assert ours.size == theirs.size
        np.testing.assert_allclose(ours.values, theirs.values, atol=0.05)
