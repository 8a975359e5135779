import pytest
import torch
from torch.nn import functional as F

from tdodif.models import kernels
from tdodif.models.device import half_type


@pytest.fixture
def without_amx(monkeypatch):
    monkeypatch.setattr(torch.cpu, "_is_amx_tile_supported", lambda: False)


@pytest.mark.parametrize("tokens", [5, 1500])  # the second takes several slices
def test_values_and_gradients_equal_torchs(tokens):
    torch.manual_seed(0)
    inputs = torch.randn(3, 2, 2, tokens, 8, dtype=torch.float64, requires_grad=True)
    ours, theirs = kernels.attend(*inputs), F.scaled_dot_product_attention(*inputs)
    torch.testing.assert_close(ours, theirs)
    slope = torch.randn_like(ours)
    torch.testing.assert_close(*(torch.autograd.grad(x, inputs, slope) for x in (ours, theirs)))


def test_16_bits_stay_accurate_when_all_keys_share_a_large_part():
    torch.manual_seed(0)
    queries, keys, values = torch.randn(3, 1, 2, 200, 64)
    inputs = [part.bfloat16() for part in (queries, keys + 30, values)]
    exact = F.scaled_dot_product_attention(*(part.double() for part in inputs))
    assert (kernels.attend(*inputs) - exact).abs().max() < 0.02


@pytest.mark.parametrize(
    ("options", "replaced"),
    [
        ({"attn_mask": None, "dropout_p": 0.0, "is_causal": False}, True),
        ({"attn_mask": torch.zeros(4, 4)}, False),
        ({"is_causal": True}, False),
        ({"scale": 0.5}, False),
    ],
)
def test_only_plain_attention_is_replaced(without_amx, monkeypatch, options, replaced):
    monkeypatch.setattr(kernels, "attend", lambda *_: None)
    with torch.autocast("cpu"), kernels.transformer_kernels(torch.device("cpu")):
        result = F.scaled_dot_product_attention(*torch.rand(3, 1, 1, 4, 8), **options)
    assert (result is None) == replaced


@pytest.mark.skipif(not half_type(torch.device("cpu")), reason="needs bfloat16")
@pytest.mark.parametrize("bias", [True, False])
def test_a_frozen_layer_gives_torchs_values_even_after_its_weights_change(without_amx, bias):
    torch.manual_seed(0)
    layer, values = torch.nn.Linear(64, 48, bias).requires_grad_(False), torch.randn(2, 30, 64)
    for _ in range(2):
        with torch.no_grad(), torch.autocast("cpu"):
            expected = layer(values)
            with kernels.transformer_kernels(torch.device("cpu")):
                torch.testing.assert_close(layer(values), expected)
        assert layer.weight in kernels._PACKED
        layer.weight.neg_()
