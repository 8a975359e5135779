"""Correlation of each cell with the 9x9 cells around it, as batched matrix products.

The map is cut into square tiles, and each tile is multiplied with the window that surrounds it.
That computes three times as many products as are needed, and is still several times faster than
81 shifted element-wise products, which are bound by memory.
"""

import torch
import torch.nn.functional as F
from torch import Tensor

RADIUS = 4
SIDE = 2 * RADIUS + 1
TILE = 8
WINDOW = TILE + 2 * RADIUS


class Neighbourhoods:
    """The 81 neighbours of each cell of a (B, C, H, W) map; those outside it are zero.

    Neighbour k lies k // 9 - 4 rows down and k % 9 - 4 columns to the right. Vectors and scores
    are exchanged as (tiles, 64, channels): see `tile` and `untile`.
    """

    def __init__(self, features: Tensor) -> None:
        self.batch, self.channels, self.height, self.width = features.shape
        self._windows = self._cut(features, margin=RADIUS)
        cells = torch.arange(WINDOW**2, device=features.device).view(WINDOW, WINDOW)
        neighbours = cells.unfold(0, SIDE, 1).unfold(1, SIDE, 1).reshape(TILE**2, SIDE**2)
        self._neighbours = neighbours.expand(len(self._windows), -1, -1)

    def correlate(self, vectors: Tensor) -> Tensor:
        """(tiles, 64, 81): the mean product of each cell's vector with each of its neighbours."""
        return (vectors @ self._windows.mT).gather(2, self._neighbours) / self.channels

    def combine(self, scores: Tensor) -> Tensor:
        """(tiles, 64, C): the neighbours weighted by `scores`; the adjoint of `correlate`."""
        weights = scores.new_zeros(len(scores), TILE**2, WINDOW**2)
        return weights.scatter_(2, self._neighbours, scores / self.channels) @ self._windows

    def tile(self, maps: Tensor) -> Tensor:
        """(B, any, H, W) to (tiles, 64, any), padded with zeros."""
        return self._cut(maps, margin=0)

    def untile(self, tiles: Tensor) -> Tensor:
        """(tiles, 64, any) to (B, any, H, W)."""
        rows, columns = -(-self.height // TILE), -(-self.width // TILE)
        maps = tiles.view(self.batch, rows, columns, TILE, TILE, -1).transpose(2, 3)
        maps = maps.reshape(self.batch, rows * TILE, columns * TILE, -1)
        return maps[:, : self.height, : self.width].permute(0, 3, 1, 2)

    def _cut(self, maps: Tensor, margin: int) -> Tensor:
        right, bottom = margin + -self.width % TILE, margin + -self.height % TILE
        padded = F.pad(maps.permute(0, 2, 3, 1), (0, 0, margin, right, margin, bottom))
        side = TILE + 2 * margin
        windows = padded.unfold(1, side, TILE).unfold(2, side, TILE)
        return windows.permute(0, 1, 2, 4, 5, 3).reshape(-1, side**2, maps.shape[1])
