import sys

import pytest
import timm
import torch
from torch import nn

from tdodif.training import kernels
from tdodif.training.weight_gradients import WeightGradients
from tests.support import run

CODE = """
import torch
from tdodif.training.kernels import training_kernels
layer = torch.nn.Conv2d(64, 64, 3, padding=4, dilation=4, groups=64)
layer.to(memory_format=torch.channels_last)
images = torch.randn(4, 64, 24, 32).contiguous(memory_format=torch.channels_last)
[exact] = torch.autograd.grad(layer(images).square().sum(), layer.weight)
for _ in range(6):
    with training_kernels(images.device):
        loss = layer(images).float().square().sum()
    print(float((torch.autograd.grad(loss, layer.weight)[0] - exact).norm() / exact.norm()))
"""


def test_a_dilated_depthwise_convolution_gets_its_true_gradient():
    """glibc fills fresh memory with a pattern here, so that reading it shows every time."""
    errors = run(sys.executable, "-c", CODE, MALLOC_PERTURB_="1").split()
    assert [float(error) < 0.01 for error in errors] == [True] * 6


@pytest.mark.parametrize(
    "layer",
    [
        nn.PReLU(),
        nn.PReLU(6, init=-0.3),
        nn.Conv2d(6, 6, 3, padding=2, dilation=2, groups=6),
        nn.Conv2d(6, 6, 3, stride=(2, 3), padding=(4, 2), dilation=(4, 2), groups=6, bias=False),
        nn.Conv2d(6, 12, 3, padding="same", dilation=2, groups=3),
    ],
)
def test_values_and_gradients_equal_torchs_own(layer, monkeypatch):
    monkeypatch.setattr(kernels, "mixed_precision", lambda _: torch.autocast("cpu", enabled=False))
    images = torch.randn(2, 6, 13, 16, generator=torch.Generator().manual_seed(0)).requires_grad_()
    with kernels.training_kernels(images.device):
        ours = layer(images)
    results = [
        (values, *torch.autograd.grad(values.sin().sum(), [images, *layer.parameters()]))
        for values in (ours, layer(images))
    ]
    torch.testing.assert_close(*results, atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("layout", [torch.contiguous_format, torch.channels_last])
def test_gradients_from_spare_threads_have_the_same_bits(layout):
    torch.manual_seed(0)
    network = timm.create_model("test_efficientnet").to(memory_format=layout)
    images, gradients = torch.randn(2, 4, 3, 48, 64), []
    for aside in (None, WeightGradients(0), WeightGradients(2)):
        network.zero_grad()
        with kernels.training_kernels(images.device, aside):
            loss = sum(network(batch).float().square().sum() for batch in images)
        loss.backward()
        if aside:
            assert network.conv_head.weight.grad is None
            aside.collect()
        gradients.append([parameter.grad for parameter in network.parameters()])
    torch.testing.assert_close(*gradients[1:], atol=0, rtol=0)
    for torchs, ours in zip(*gradients[:2], strict=True):
        assert (torchs - ours).norm() <= 0.01 * torchs.norm() + 1e-4, "16 bits round sums otherwise"


@pytest.mark.parametrize("kind", [torch.float32, torch.bfloat16])
@pytest.mark.parametrize("layout", [torch.contiguous_format, torch.channels_last])
def test_prelu_in_bfloat16_equals_torchs_own_in_either_layout(kind, layout, monkeypatch):
    monkeypatch.setattr(kernels, "mixed_precision", lambda _: torch.autocast("cpu"))
    torch.manual_seed(0)
    layer, slope = nn.PReLU(6), torch.randn(2, 6, 13, 16).bfloat16()
    images = torch.randn(slope.shape).to(kind, memory_format=layout).requires_grad_()
    gradients = []
    for context in (kernels.training_kernels(images.device), torch.autocast("cpu")):
        with context:
            values = layer(images)
        gradients.append(torch.autograd.grad(values, [images, layer.weight], slope))
    for ours, torchs in zip(*gradients, strict=True):
        assert (ours - torchs).norm() < 0.02 * torchs.norm()
