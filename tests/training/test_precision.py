import sys

from tests.support import run

CODE = """
import torch
from tdodif.training.precision import training_precision
layer = torch.nn.Conv2d(64, 64, 3, padding=4, dilation=4, groups=64)
layer.to(memory_format=torch.channels_last)
images = torch.randn(4, 64, 24, 32).contiguous(memory_format=torch.channels_last)
[exact] = torch.autograd.grad(layer(images).square().sum(), layer.weight)
for _ in range(6):
    with training_precision(images.device):
        loss = layer(images).float().square().sum()
    print(float((torch.autograd.grad(loss, layer.weight)[0] - exact).norm() / exact.norm()))
"""


def test_a_dilated_depthwise_convolution_gets_its_true_gradient():
    """glibc fills fresh memory with a pattern here, so that reading it shows every time."""
    errors = run(sys.executable, "-c", CODE, MALLOC_PERTURB_="1").split()
    assert [float(error) < 0.01 for error in errors] == [True] * 6
