"""Muon (Jordan et al., 2024): momentum whose directions all get a step of about the same length.

Adam spends its steps on a layer's few strongest directions, most of all where batch norm is frozen.
The Muons of torch and timm always work in bfloat16, which many processors are very slow at.
"""

from collections import defaultdict
from typing import Any

import torch
from torch import Tensor

from tdodif.models.device import half_type

_ITERATIONS = 5
_QUINTIC = 3.4445, -4.775, 2.0315  # takes singular values from 0.002..1 to about 0.7..1.2
_STEP = 0.25  # the root mean square of Adam's steps at rate 1, so that one `lr` suits both


def orthogonalised(matrices: Tensor) -> Tensor:
    """(N, rows, columns), each with its singular values taken near 1 by Newton-Schulz steps."""
    if matrices.shape[1] > matrices.shape[2]:  # the smaller Gram matrix gives the same result
        return orthogonalised(matrices.mT).mT
    linear, cubic, quintic = _QUINTIC
    matrices = matrices / torch.linalg.matrix_norm(matrices, keepdim=True).clamp(min=1e-12)
    matrices = matrices.to(half_type(matrices.device) or matrices.dtype)
    for _ in range(_ITERATIONS):
        gram = matrices.bmm(matrices.mT)
        factor = torch.baddbmm(gram, gram, gram, beta=cubic, alpha=quintic)
        matrices = torch.baddbmm(matrices, factor, matrices, beta=linear)
    return matrices


class Muon(torch.optim.AdamW):
    """Weights that mix no channels, such as biases and depthwise filters, are left to Adam."""

    @torch.no_grad()
    def step(self) -> None:  # type: ignore[override]
        for group in self.param_groups:
            alike = defaultdict(list)  # moved together, as a GPU would wait between small ones
            for weight in group["params"]:
                if weight.grad is not None and weight.ndim > 1 and min(weight.shape[:2]) > 1:
                    alike[weight.shape].append((weight, weight.grad))
                    weight.grad = None  # which Adam skips
            for pairs in alike.values():
                weights, slopes = map(list, zip(*pairs, strict=True))
                self._move(weights, slopes, group)
        super().step()

    def _move(self, weights: list[Tensor], slopes: list[Tensor], group: dict[str, Any]) -> None:
        for weight in weights:
            if not self.state[weight]:  # Adam loads no state without a step count
                self.state[weight].update(step=torch.zeros(()), exp_avg=torch.zeros_like(weight))
        means, momentum = [self.state[weight]["exp_avg"] for weight in weights], group["betas"][0]
        torch._foreach_lerp_(means, slopes, 1 - momentum)
        ahead = torch.stack(torch._foreach_lerp(slopes, means, momentum))
        directions = orthogonalised(ahead.flatten(2)).to(ahead.dtype)
        length = group["lr"] * _STEP * max(directions.shape[1:]) ** 0.5
        torch._foreach_mul_(weights, 1 - group["lr"] * group["weight_decay"])
        torch._foreach_sub_(weights, directions.reshape(ahead.shape).unbind(), alpha=length)
