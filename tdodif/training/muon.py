"""Muon (Jordan et al., 2024): momentum whose directions all get a step of about the same length.

Adam spends its steps on a layer's few strongest directions, most of all where batch norm is frozen.
The Muons of torch and timm always work in bfloat16, which many processors are very slow at.
"""

from typing import Any

import torch
from torch import Tensor

from tdodif.models.device import mixed_precision

_ITERATIONS = 5
_QUINTIC = 3.4445, -4.775, 2.0315  # takes singular values from 0.002..1 to about 0.7..1.2
_STEP = 0.25  # the root mean square of Adam's steps at rate 1, so that one `lr` suits both


def orthogonalised(matrix: Tensor) -> Tensor:
    """With the same singular vectors, and all singular values near 1, by Newton-Schulz steps."""
    if len(matrix) > matrix.shape[1]:  # the smaller Gram matrix gives the same result
        return orthogonalised(matrix.T).T
    linear, cubic, quintic = _QUINTIC
    matrix = matrix / matrix.norm().clamp(min=1e-12)
    with mixed_precision(matrix.device):
        for _ in range(_ITERATIONS):
            gram = matrix @ matrix.T
            factor = torch.addmm(gram, gram, gram, beta=cubic, alpha=quintic)
            matrix = torch.addmm(matrix, factor, matrix, beta=linear)
    return matrix


class Muon(torch.optim.AdamW):
    """Weights that mix no channels, such as biases and depthwise filters, are left to Adam."""

    @torch.no_grad()
    def step(self) -> None:  # type: ignore[override]
        for group in self.param_groups:
            for weight in group["params"]:
                if weight.grad is not None and weight.ndim > 1 and min(weight.shape[:2]) > 1:
                    self._move(weight, weight.grad, group)
                    weight.grad = None  # which Adam skips
        super().step()

    def _move(self, weight: Tensor, slope: Tensor, group: dict[str, Any]) -> None:
        state, momentum = self.state[weight], group["betas"][0]
        if not state:  # Adam loads no state without a step count
            state.update(step=torch.zeros(()), exp_avg=torch.zeros_like(weight))
        mean = state["exp_avg"].lerp_(slope, 1 - momentum)
        direction = orthogonalised(slope.lerp(mean, momentum).flatten(1))
        length = group["lr"] * _STEP * max(direction.shape) ** 0.5
        weight.mul_(1 - group["lr"] * group["weight_decay"])
        weight.sub_(direction.reshape(weight.shape), alpha=length)
