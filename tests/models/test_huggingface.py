import json

import pytest
import safetensors.torch
import torch

from tdodif.config.model import Model
from tdodif.data.classes import CAMVID
from tdodif.errors import UserError
from tdodif.models.initial import initial_model
from tdodif.models.model_file import load_model, save_model
from tdodif.models.spec import IMAGENET_MEAN
from tests.networks import hub_folder


def assert_same_weights(model, theirs):
    torch.testing.assert_close(model.network.own_weights(), theirs.state_dict(), rtol=0, atol=0)


@pytest.mark.parametrize("form", ["save_pretrained", "lightning"])
def test_a_tuned_models_weights_serve_as_the_checkpoint(tmp_path, form):
    hub_folder(tmp_path / "base", "segformer", CAMVID.names)
    tuned, _ = hub_folder(tmp_path / "tuned", "segformer", CAMVID.names)
    checkpoint = tmp_path / "tuned/model.safetensors"
    if form == "lightning":
        torch.save(
            {"state_dict": tuned.state_dict(prefix="net.")}, checkpoint := tmp_path / "c.ckpt"
        )
    settings = Model(name=str(tmp_path / "base"), checkpoint=str(checkpoint))
    assert_same_weights(initial_model(settings, CAMVID), tuned)


def test_a_folder_without_a_processor_gets_imagenets_normalisation_and_says_so(tmp_path, caplog):
    hub_folder(tmp_path, "segformer", CAMVID.names)
    (tmp_path / "preprocessor_config.json").unlink()
    assert initial_model(Model(name=str(tmp_path)), CAMVID).spec.mean == IMAGENET_MEAN
    assert "no preprocessor_config.json" in caplog.text


def test_a_model_that_does_not_segment_is_named_for_what_it_is(tmp_path):
    (tmp_path / "config.json").write_text(json.dumps({"model_type": "oneformer"}))
    with pytest.raises(UserError, match="is a oneformer model"):
        initial_model(Model(name=str(tmp_path)), CAMVID)


@pytest.mark.parametrize("names", ["of transformers 4", "of this transformers"])
def test_files_of_version_2_open_and_are_saved_under_lasting_names(tmp_path, names):
    """Transformers 4 held its tensors under the names that `save_pretrained` still writes."""
    theirs, _ = hub_folder(tmp_path, "segformer", CAMVID.names)
    lasting = safetensors.torch.load_file(tmp_path / "model.safetensors")
    held = lasting if names == "of transformers 4" else theirs.state_dict()
    header = {
        "version": 2,
        "name": "someone/segformer",
        "classes": CAMVID.names,
        "colours": CAMVID.colours,
        "huggingface_config": theirs.config.to_dict(),
    }
    old, new = tmp_path / "old.safetensors", tmp_path / "new.safetensors"
    weights = {f"network.model.{name}": tensor.clone() for name, tensor in held.items()}
    safetensors.torch.save_file(weights, old, {"tdodif": json.dumps(header)})
    save_model(new, load_model(old, "cpu"))
    assert_same_weights(load_model(new, "cpu"), theirs)
    assert safetensors.torch.load_file(new).keys() == {f"network.{name}" for name in lasting}
