"""A network comes as its owner wrote it."""

import sys

import numpy as np
import pytest
import torch

from tdodif.config import conflicts, resolve
from tdodif.config.model import Model
from tdodif.data.classes import resolve_classes
from tdodif.errors import UserError
from tdodif.models.initial import initial_model
from tdodif.models.model_file import load_model, save_model

CLASSES = resolve_classes(["road", "car"])
CODE = """
from torch import nn
from torch.nn.functional import avg_pool2d, interpolate

class Net(nn.Module):
    def __init__(self, outputs, returns="logits", multiple=1, views=False):
        super().__init__()
        self.body, self.last = nn.Conv2d(3, 6, 1), nn.Conv2d(6, outputs, 1)
        self.returns, self.multiple, self.views = returns, multiple, views

    def forward(self, x):
        self.shown = x
        x = self.body(x + interpolate(avg_pool2d(x, self.multiple), scale_factor=self.multiple))
        logits = self.last(x.view(len(x), -1).view(x.shape) if self.views else x)
        return eval(self.returns)
"""
IMAGES = 255 * torch.rand(2, 3, 75, 101)


@pytest.fixture
def make(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", sys.path.copy())
    (tmp_path / "net.py").write_text(CODE)

    def model(arguments=None, **settings):
        arguments = {"outputs": 2, **(arguments or {})}
        given = Model(name=f"{tmp_path}/net.py:Net", arguments=arguments, **settings)
        return initial_model(given, CLASSES).place("cpu")

    return model


@pytest.mark.parametrize(
    "returns",
    [
        "logits",
        "(logits, x)",
        "[logits, -logits, -logits]",
        "(logits, x.mean((2, 3)))",
        "dict(aux=-logits, out=logits)",
        "dict(masks=logits, count=3)",
    ],
)
def test_logits_alone_in_a_tuple_or_in_a_dict(make, returns):
    model = make({"returns": returns})
    output, own = model(IMAGES), model.network.model
    torch.testing.assert_close(output.features, own.body(2 * own.shown))
    torch.testing.assert_close(output.logits, own.last(output.features))


def test_a_result_with_no_clear_logits_is_refused(make):
    with pytest.raises(UserError, match="must return"):
        make({"returns": "dict(a=logits, b=logits)"})


@pytest.mark.parametrize(("multiple", "seen"), [(14, (70, 98)), (16, (80, 96)), (32, (64, 96))])
def test_sides_are_brought_to_the_multiple_that_a_network_needs(make, multiple, seen):
    assert make({"multiple": multiple})(IMAGES).logits.shape[2:] == seen


def test_a_network_that_needs_the_usual_memory_layout_gets_it(make):
    assert make({"views": True})(IMAGES).logits.shape == (2, 2, 75, 101)
    assert make().spec.channels_last


@pytest.mark.parametrize("unit", [1, 255])
def test_mean_deviation_and_channel_order(make, unit):
    mean, std = np.array([0.1, 0.2, 0.3]), np.array([0.5, 0.6, 0.7])
    model = make(mean=tuple(unit * mean), std=tuple(unit * std), channels="bgr")
    model(IMAGES)
    blue_green_red = IMAGES[0, :, 0, 0].numpy()[::-1] / 255
    shown = model.network.model.shown[0, :, 0, 0]
    np.testing.assert_allclose(shown, (blue_green_red - mean) / std, atol=1e-5)


def test_mapped_classes_have_the_summed_probabilities_and_spare_an_ignored_output(make):
    model = make({"outputs": 4}, mapping=["car", None, "road", "car"])
    ours, own = model(IMAGES).logits, model.network.model
    theirs = own(own.shown).softmax(1)
    sums = torch.stack([theirs[:, 2], theirs[:, 0] + theirs[:, 3]], dim=1)
    torch.testing.assert_close(ours.softmax(1), sums / sums.sum(1, keepdim=True))
    ours.log_softmax(1)[:, 1].mean().backward()
    assert own.last.bias.grad.sign().tolist() == [1, 0, -1, 1]
    with pytest.raises(UserError, match=r"has 3 entries, but net\.py:Net has 4 outputs"):
        make({"outputs": 4}, mapping=["car", None, "road"])


def test_a_mapping_names_every_class_and_no_other():
    model = {"checkpoint": "m.pth", "mapping": ["raod", "car", "null"]}
    config = resolve({"classes": ["road", "car"], "target": {"images": "fog"}, "model": model})
    first, second = conflicts(config)
    assert "`raod` is none of `classes`. Did you mean `road`?" in first
    assert "no output stands for road" in second


def test_arguments_from_the_command_line_get_their_types():
    given = {"scale": "2.0", "sizes": ["1", "1e-4"], "aux": "False", "weights": "None", "b": "r18"}
    typed = {"scale": 2.0, "sizes": [1, 1e-4], "aux": False, "weights": None, "b": "r18"}
    assert Model(name="net.py:Net", arguments=given).arguments == typed


def test_a_stored_model_opens_with_its_code_in_another_place(make, tmp_path):
    model, file = make({"multiple": 16}), tmp_path / "m.safetensors"
    save_model(file, model)
    assert str(tmp_path).encode() not in file.read_bytes()
    (tmp_path / "moved").mkdir()
    (tmp_path / "net.py").rename(tmp_path / "moved/net.py")
    with pytest.raises(UserError, match=r"needs the Python code 'net\.py:Net'"):
        load_model(file)
    loaded = load_model(file, "cpu", allow_import=f"{tmp_path}/moved/net.py:Net")
    torch.testing.assert_close(loaded(IMAGES).logits, model(IMAGES).logits)
