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


def test_features_cached_by_other_code_are_not_read(tmp_path, monkeypatch):
    monkeypatch.setenv("TDODIF_FEATURE_CACHE", str(tmp_path))
    for version in ("1", "1", "2"):
        monkeypatch.setattr(feature_cache, "version", lambda _, version=version: version)
        torch.manual_seed(0)
        settings = Model(name="timm/test_vit", pretrained=False, freeze_encoder=True)
        initial_model(settings, CAMVID).probe()
    assert len(list(tmp_path.glob("*"))) == 2
