import numpy as np
import pytest
import torch

from tdodif.models.refinenet import RefineNet
from tests.golden import golden_arrays, stand_in_weights


@pytest.fixture(scope="module")
def model(reference_data):
    with torch.device("meta"):  # skips initialising 118 million numbers
        model = RefineNet(num_classes=19)
    model.load_state_dict(stand_in_weights(reference_data, "refinenet"), strict=True, assign=True)
    return model


@torch.no_grad()
def test_every_stage_matches_the_published_implementation(model, reference_data):
    golden = golden_arrays(reference_data, "refinenet")
    image = (golden.pop("image") / 255 - (0.485, 0.456, 0.406)) / (0.229, 0.224, 0.225)
    watched = {f"layer{i}": f"layer{i}" for i in (1, 2, 3, 4)}
    watched |= {f"refine{i}": f"mflow_conv_g{i}_b" for i in (1, 2, 3)}
    found = {}
    for key, layer in watched.items():
        model.get_submodule(layer).register_forward_hook(
            lambda module, inputs, output, key=key: found.update({key: output[0, :8]})
        )

    logits, features = model.eval()(torch.from_numpy(image).float().permute(2, 0, 1)[None])

    assert features.shape[1] == model.feature_channels
    found |= {"logits": logits[0], "features": features[0, ::16]}
    for key, expected in golden.items():
        np.testing.assert_allclose(found[key], expected, rtol=0, atol=2e-4, err_msg=key)


@torch.no_grad()
def test_training_returns_the_features_after_dropout(model):
    model.eval().dropout.train()
    logits, features = model(torch.randn(1, 3, 33, 41))
    assert (features == 0).float().mean() == pytest.approx(0.5, abs=0.03)
    torch.testing.assert_close(logits, model.clf_conv(features))


def test_encoder_parameters_are_those_of_resnet101_without_its_classifier(model):
    resnet101, classifier = 44_549_160, 2048 * 1000 + 1000
    assert sum(p.numel() for p in model.encoder_parameters()) == resnet101 - classifier
