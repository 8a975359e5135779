"""Covering an image with overlapping windows, and blending what a network makes of each."""

from collections.abc import Sequence

import torch
from torch import Tensor


class Windows:
    """Windows of at most `size` cells that overlap by a quarter or more, on a `grid` of cells."""

    def __init__(self, grid: Sequence[int], size: Sequence[int]) -> None:
        self.grid = tuple(grid)
        self.size = tuple(map(min, grid, size))
        tops, lefts = map(_starts, self.grid, self.size)
        self._corners = [(top, left) for top in tops for left in lefts]

    def cut(self, images: Tensor, cell: int = 1) -> list[Tensor]:
        """Views of (..., H, W) `images` whose cells are `cell` pixels wide."""
        height, width = (cell * side for side in self.size)
        return [
            images.narrow(-2, cell * top, height).narrow(-1, cell * left, width)
            for top, left in self._corners
        ]

    def blend(self, parts: Sequence[Tensor]) -> Tensor:
        """Join a (B, C, *size) map per window, trusting each the less the nearer its border."""
        if len(parts) == 1:
            return parts[0]
        trust = torch.outer(*(_ramp(side, parts[0].device) for side in self.size))
        return self._sum([part * trust for part in parts]) / self._sum([trust] * len(parts))

    def _sum(self, parts: Sequence[Tensor]) -> Tensor:
        total = parts[0].new_zeros(*parts[0].shape[:-2], *self.grid)
        for part, (top, left) in zip(parts, self._corners, strict=True):
            total[..., top : top + self.size[0], left : left + self.size[1]] += part
        return total


def _starts(length: int, window: int) -> list[int]:
    gaps = -(-(length - window) // max(1, 3 * window // 4))
    return [(length - window) * index // max(gaps, 1) for index in range(gaps + 1)]


def _ramp(length: int, device: torch.device) -> Tensor:
    rising = torch.arange(1.0, length + 1, device=device)
    return torch.minimum(rising, rising.flip(0))
