import pytest
import torch

from tdodif.config.model import Model
from tdodif.data.classes import CAMVID
from tdodif.errors import UserError
from tdodif.models import feature_cache
from tdodif.models.initial import initial_model
from tests.networks import hub_folder
from tests.support import TINY


@pytest.mark.parametrize("name", ["refinenet101", "timm/test_resnet", "hub"])
def test_a_frozen_encoder_keeps_its_statistics_while_the_decoder_trains(tmp_path, name):
    if name == "hub":
        hub_folder(tmp_path, "upernet over resnet", CAMVID.names)
    settings = Model(name=name.replace("hub", str(tmp_path)), pretrained=False, freeze_encoder=True)
    model = initial_model(settings, CAMVID).train()
    norms = [layer for layer in model.modules() if isinstance(layer, torch.nn.BatchNorm2d)]
    before = [layer.running_mean.clone() for layer in norms]
    model(255 * torch.rand(2, 3, 64, 64))
    moved = [not layer.running_mean.equal(old) for layer, old in zip(norms, before, strict=True)]
    assert not all(moved)
    assert moved == [layer.weight.requires_grad for layer in norms]


def test_a_network_that_names_no_encoder_cannot_freeze_one():
    with pytest.raises(UserError, match="encoder_parameters"):
        initial_model(Model(name=TINY, freeze_encoder=True), CAMVID)


@pytest.mark.parametrize(("largest", "bytes_each"), [(6e4, 2), (7e4, 4)])
def test_features_take_16_bits_unless_they_would_overflow(
    tmp_path, monkeypatch, largest, bytes_each
):
    monkeypatch.setenv("TDODIF_FEATURE_CACHE", str(tmp_path))
    encoder = torch.nn.Module()
    encoder.window, encoder.forward = None, lambda images: [images]
    images = torch.linspace(1, largest, 30_000).view(1, 3, 100, 100)
    for _ in ("encoded", "read back"):
        [features] = feature_cache.FeatureCache("identity", encoder)(images)
        torch.testing.assert_close(features, images, rtol=2**-11, atol=0)
    [entry] = tmp_path.iterdir()
    assert entry.stat().st_size == pytest.approx(bytes_each * images.numel(), abs=200)


def test_features_cached_by_other_code_are_not_read(tmp_path, monkeypatch):
    monkeypatch.setenv("TDODIF_FEATURE_CACHE", str(tmp_path))
    for version in ("1", "1", "2"):
        monkeypatch.setattr(feature_cache, "version", lambda _, version=version: version)
        torch.manual_seed(0)
        settings = Model(name="timm/test_vit", pretrained=False, freeze_encoder=True)
        initial_model(settings, CAMVID).probe()
    assert len(list(tmp_path.glob("*"))) == 2
