"""Covering an image with overlapping windows, and blending what a network makes of each."""

from collections.abc import Sequence

import torch
from torch import Tensor


class Windows:
    """Windows of at most `size` cells, on a `grid` of cells.

    `smooth` ones overlap by a quarter or more, and each counts less the nearer its border. Others
    overlap no more than they must, and count alike.
    """

    def __init__(self, grid: Sequence[int], size: Sequence[int], smooth: bool = True) -> None:
        self.size, self.smooth = tuple(map(min, grid, size, strict=True)), smooth
        tops, lefts = map(self._starts, grid, self.size, strict=True)
        self._corners = [(top, left) for top in tops for left in lefts]

    def _starts(self, length: int, window: int) -> list[int]:
        gaps = -(-(length - window) // max(1, 3 * window // 4 if self.smooth else window))
        return [(length - window) * index // max(gaps, 1) for index in range(gaps + 1)]

    def cut(self, images: Tensor, cell: int = 1) -> list[Tensor]:
        """Views of (..., H, W) `images` whose cells are `cell` pixels wide."""
        height, width = (cell * side for side in self.size)
        return [
            images.narrow(-2, cell * top, height).narrow(-1, cell * left, width)
            for top, left in self._corners
        ]

    def blend(self, parts: Sequence[Tensor]) -> Tensor:
        """Join a (B, C, h, w) map per window, of any one resolution."""
        if len(parts) == 1:
            return parts[0]
        trust = torch.outer(*(_ramp(side, parts[0].device) for side in parts[0].shape[-2:]))
        trust = trust if self.smooth else torch.ones_like(trust)
        return self._sum([part * trust for part in parts]) / self._sum([trust] * len(parts))

    def _sum(self, parts: Sequence[Tensor]) -> Tensor:
        *leading, height, width = parts[0].shape
        corners = [
            (y * height // self.size[0], x * width // self.size[1]) for y, x in self._corners
        ]
        total = parts[0].new_zeros(*leading, corners[-1][0] + height, corners[-1][1] + width)
        for part, (top, left) in zip(parts, corners, strict=True):
            total[..., top : top + height, left : left + width] += part
        return total


def _ramp(length: int, device: torch.device) -> Tensor:
    rising = torch.arange(1.0, length + 1, device=device)
    return torch.minimum(rising, rising.flip(0))
