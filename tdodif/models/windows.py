"""Covering an image with overlapping windows, and blending what a network makes of each."""

import math
from collections.abc import Sequence
from itertools import product
from typing import Self

import torch
from torch import Tensor

OVERLAP = 1 / 4
_THIN_OVERLAP = 1 / 8  # enough where a decoder still follows, and smooths the seams
# What a transformer's windows may have, relative to the ones that it trained with.
_SIDES, _AREAS = (0.8, 1.5), (0.9, 1.25)


class Windows:
    """Windows of at most `size` cells, on a `grid` of cells.

    Neighbours share at least `overlap` of their side, and each counts less the nearer its border.
    With an `overlap` of 0 they share no more than they must, and count alike.
    """

    def __init__(self, grid: Sequence[int], size: Sequence[int], overlap: float = OVERLAP) -> None:
        self.size, self.overlap = tuple(map(min, grid, size, strict=True)), overlap
        tops, lefts = map(self._starts, grid, self.size, strict=True)
        self._corners = [(top, left) for top in tops for left in lefts]

    @classmethod
    def fewest(cls, grid: Sequence[int], usual: Sequence[int]) -> Self:
        """Of about the `usual` area, in the shape that takes the fewest, and then the smallest."""

        def cost(size: Sequence[int]) -> tuple[int, int]:
            counts = (_gaps(*pair, _THIN_OVERLAP) + 1 for pair in zip(grid, size, strict=True))
            return math.prod(counts), math.prod(size)

        usual = list(map(min, grid, usual, strict=True))
        least, most = (share * math.prod(usual) for share in _AREAS)
        sides = (
            range(math.ceil(_SIDES[0] * side), min(length, int(_SIDES[1] * side)) + 1)
            for length, side in zip(grid, usual, strict=True)
        )
        sizes = (size for size in product(*sides) if least <= math.prod(size) <= most)
        return cls(grid, min(sizes, key=cost), _THIN_OVERLAP)

    def _starts(self, length: int, window: int) -> list[int]:
        gaps = _gaps(length, window, self.overlap)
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
        trust = trust if self.overlap else torch.ones_like(trust)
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


def _gaps(length: int, window: int, overlap: float) -> int:
    """One less than the number of windows along a side."""
    stride = max(1, int(window * (1 - overlap)))
    return -(-max(0, length - window) // stride)


def _ramp(length: int, device: torch.device) -> Tensor:
    rising = torch.arange(1.0, length + 1, device=device)
    return torch.minimum(rising, rising.flip(0))
