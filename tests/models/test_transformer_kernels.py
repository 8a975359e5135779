from contextlib import nullcontext
from functools import partial

import pytest
import torch
from torch.nn import functional as F

from tdodif.models import device, frozen_linear, kernels
from tdodif.models.device import half_type, mixed_precision
from tdodif.models.encoders import Encoder

CPU = torch.device("cpu")
DEFAULT = "vit_small_patch14_dinov2.lvd142m"


@pytest.fixture
def without_amx(monkeypatch):
    if torch.backends.cpu.get_cpu_capability() not in ("AVX2", "AVX512"):
        pytest.skip("needs an x86 processor")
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


@pytest.mark.parametrize("spread", [0, 1, 30, 1000])
@pytest.mark.parametrize("count", [1, 7, 20_000])
def test_the_16_bit_softmax_is_exact_but_for_its_last_rounding(spread, count):
    torch.manual_seed(0)
    scores = spread * torch.randn(9, count)
    scores = (scores - scores.mean(1, keepdim=True)).bfloat16()
    exact = scores.double().softmax(1)
    torch.testing.assert_close(kernels._softmax(scores).double(), exact, rtol=0.0045, atol=1e-30)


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
    monkeypatch.setattr(kernels, "half_type", lambda _: torch.bfloat16)
    with torch.autocast("cpu"), kernels.transformer_kernels(CPU):
        result = F.scaled_dot_product_attention(*torch.rand(3, 1, 1, 4, 8), **options)
    assert (result is None) == replaced


@pytest.mark.skipif(not half_type(CPU), reason="needs bfloat16")
@pytest.mark.parametrize("bias", [True, False])
def test_a_frozen_layer_gives_torchs_values_even_after_its_weights_change(without_amx, bias):
    torch.manual_seed(0)
    layer, values = torch.nn.Linear(64, 48, bias).requires_grad_(False), torch.randn(2, 30, 64)
    for _ in range(2):
        with torch.no_grad(), mixed_precision(CPU):
            expected = layer(values)
            with kernels.transformer_kernels(CPU):
                torch.testing.assert_close(layer(values), expected)
        packed = frozen_linear._bfloat16_weight(layer.weight)
        assert frozen_linear._bfloat16_weight(layer.weight) is packed
        layer.weight.neg_()


def error(ours, exact):
    return ((ours - exact).norm(dim=-1) / exact.norm(dim=-1)).max()


@pytest.mark.parametrize("bias", [True, False])
def test_8_bits_are_near_every_token_despite_huge_shared_values(without_amx, bias):
    torch.manual_seed(0)
    layer, values = torch.nn.Linear(64, 48, bias).requires_grad_(False), torch.randn(2, 300, 64)
    values[..., 0] += 1000
    layer.weight[:, 0] /= 1000
    for _ in range(2):
        assert (
            error(frozen_linear.in_8_bits(values, layer.weight, layer.bias), layer(values)) < 0.02
        )
        layer.weight.neg_()


def test_8_bits_hold_the_largest_sums_and_constant_rows(without_amx):
    weight = torch.tensor([[1.0], [-1], [0]]).repeat(1, 1024)
    values = torch.tensor([[1.0], [-1], [0]]).repeat(1, 1024)
    exact = 1024 * torch.tensor([[1.0, -1, 0], [-1, 1, 0], [0, 0, 0]])
    torch.testing.assert_close(frozen_linear.in_8_bits(values, weight), exact)


@pytest.mark.parametrize("broken", [float("nan"), float("inf")])
def test_8_bits_do_not_hide_a_broken_value(without_amx, broken):
    values = torch.rand(4, 16)
    values[1, 2] = broken
    assert not frozen_linear.in_8_bits(values, torch.rand(8, 16))[1].isfinite().any()


@pytest.mark.parametrize(
    ("name", "half", "frozen", "mixed", "chosen"),
    [
        (DEFAULT, torch.bfloat16, True, True, {"in_16_bits"}),
        (DEFAULT, None, True, True, {"in_8_bits"}),
        (DEFAULT, None, True, False, set()),
        (DEFAULT, None, False, True, set()),
        ("test_vit", torch.bfloat16, True, True, {"in_16_bits"}),
        ("test_vit", None, True, True, set()),
    ],
)
def test_which_layers_are_rounded(without_amx, monkeypatch, name, half, frozen, mixed, chosen):
    monkeypatch.setattr(torch.cpu, "_is_vnni_supported", lambda: True)
    called = set()

    def spy(way, *arguments):
        called.add(way)
        return F.linear(*arguments)

    for way in ("in_16_bits", "in_8_bits"):
        monkeypatch.setattr(frozen_linear, way, partial(spy, way))
    for module in (device, kernels):
        monkeypatch.setattr(module, "half_type", lambda _: half)
    encoder = Encoder(name, pretrained=False).requires_grad_(not frozen)
    with torch.no_grad(), mixed_precision(CPU) if mixed else nullcontext():
        encoder(torch.rand(1, 3, 32, 32))
    assert called == chosen


@pytest.mark.parametrize(
    ("capability", "vnni", "used"),
    [
        ("AVX2", False, True),
        ("AVX512", False, False),
        ("AVX512", True, True),
        ("DEFAULT", False, False),
    ],
)
def test_integers_are_used_only_where_they_are_faster(monkeypatch, capability, vnni, used):
    monkeypatch.setattr(torch.backends.cpu, "get_cpu_capability", lambda: capability)
    monkeypatch.setattr(torch.cpu, "_is_vnni_supported", lambda: vnni)
    with mixed_precision(CPU):
        assert device.may_use_integers() == used
    assert not device.may_use_integers()
