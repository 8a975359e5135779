"""Resizing and warping of (B, C, H, W) maps, with the conventions that PDC-Net was trained on."""

import torch
import torch.nn.functional as F
from torch import Tensor


def resize(maps: Tensor, size: tuple[int, int]) -> Tensor:
    """Bilinear, aligning the outer edges of the two grids. Values are not rescaled."""
    return F.interpolate(maps, size, mode="bilinear", align_corners=False)


def scale_xy(vectors: Tensor, x: float, y: float) -> Tensor:
    """Multiply the two channels of (B, 2, H, W) `vectors` by `x` and `y`."""
    return vectors * vectors.new_tensor([x, y]).view(2, 1, 1)


def cell_coordinates(maps: Tensor) -> Tensor:
    """(2, H, W): the column and the row of each cell of `maps`."""
    rows, columns = (torch.arange(n, dtype=maps.dtype, device=maps.device) for n in maps.shape[2:])
    return torch.stack(torch.meshgrid(columns, rows, indexing="xy"))


def warp(maps: Tensor, flow: Tensor) -> Tensor:
    """Sample `maps` bilinearly where `flow` (B, 2, H, W), in cells, points; zero outside."""
    rows, columns = maps.shape[2:]
    grid = scale_xy(cell_coordinates(maps) + flow, 2 / (columns - 1), 2 / (rows - 1)) - 1
    return F.grid_sample(maps, grid.permute(0, 2, 3, 1), align_corners=True)
