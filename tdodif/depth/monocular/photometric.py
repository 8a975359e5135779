"""Monodepth2's geometry and losses. Images are float32 RGB (B, 3, H, W) in 0..1.

`intrinsics` is (B, 4): fx, fy, cx and cy in units where the image spans -1..1 both ways, so that
they hold at every resolution.
"""

import torch
from torch import Tensor
from torch.nn import functional as F

SSIM_SHARE = 0.85


def pixel_rays(intrinsics: Tensor, size: tuple[int, ...]) -> Tensor:
    """The point (B, 3, H, W) at depth 1 behind each pixel's centre."""
    y, x = ((2 * torch.arange(n, device=intrinsics.device) + 1) / n - 1 for n in size)
    fx, fy, cx, cy = intrinsics.T[..., None, None]
    x, y = torch.broadcast_tensors((x - cx) / fx, (y[:, None] - cy) / fy)
    return torch.stack([x, y, torch.ones_like(x)], 1)


def rigid_motion(pose: Tensor) -> tuple[Tensor, Tensor]:
    """The rotation (B, 3, 3) and translation (B, 3, 1) of an axis-angle and translation (B, 6)."""
    identity = torch.eye(3, device=pose.device)
    cross_product = torch.linalg.cross(identity[None], pose[:, None, :3])
    return torch.linalg.matrix_exp(cross_product), pose[:, 3:, None]


def inverted(rotation: Tensor, translation: Tensor) -> tuple[Tensor, Tensor]:
    """The motion that undoes the given one."""
    return rotation.mT, -rotation.mT @ translation


def reproject(
    other: Tensor, inverse_depth: Tensor, motion: tuple[Tensor, Tensor], intrinsics: Tensor
) -> Tensor:
    """Rebuild a frame from an `other`, given the frame's inverse depth (B, 1, H, W).

    `motion` takes points from the frame's camera to the other's.
    """
    rotation, translation = motion
    rays = pixel_rays(intrinsics, other.shape[-2:]).flatten(2)
    points = rotation @ rays + translation * inverse_depth.flatten(2)  # each divided by its depth
    focal, centre = intrinsics[..., None].chunk(2, 1)
    grid = focal * points[:, :2] / points[:, 2:].clamp(min=1e-3) + centre
    grid = grid.mT.unflatten(1, other.shape[-2:])
    return F.grid_sample(other, grid, padding_mode="border", align_corners=False)


def photometric_error(a: Tensor, b: Tensor) -> Tensor:
    """0.85 (1 - SSIM) / 2 + 0.15 |a - b|, averaged over the colours to (B, H, W)."""
    dissimilarity = ((1 - ssim(a, b)) / 2).clamp(0, 1)
    return (SSIM_SHARE * dissimilarity + (1 - SSIM_SHARE) * (a - b).abs()).mean(1)


def ssim(a: Tensor, b: Tensor) -> Tensor:
    """Structural similarity (B, 3, H, W) in -1..1, over 3x3 windows."""

    def mean(padded: Tensor) -> Tensor:  # several times faster than avg_pool2d on a CPU
        rows = padded[..., :-2, :] + padded[..., 1:-1, :] + padded[..., 2:, :]
        return (rows[..., :-2] + rows[..., 1:-1] + rows[..., 2:]) / 9

    a, b = (F.pad(image, (1, 1, 1, 1), "reflect") for image in (a, b))
    mean_a, mean_b = mean(a), mean(b)
    product, squares = mean_a * mean_b, mean_a**2 + mean_b**2
    covariance, variances = mean(a * b) - product, mean(a * a + b * b) - squares
    c1, c2 = 0.01**2, 0.03**2
    return (2 * product + c1) * (2 * covariance + c2) / ((squares + c1) * (variances + c2))


def reprojection_loss(frame: Tensor, rebuilt: list[Tensor], neighbours: list[Tensor]) -> Tensor:
    """The mean over pixels of the smallest photometric error among all candidates.

    The minimum skips a neighbour in which the pixel is hidden. Where an unwarped neighbour wins,
    the pixel moves with the camera and gives no gradient.
    """
    errors = [photometric_error(image, frame) for image in (*neighbours, *rebuilt)]
    return torch.stack(errors).amin(0).mean()


def smoothness_loss(inverse_depth: Tensor, frame: Tensor) -> Tensor:
    """The slope of mean-normalised inverse depth (B, 1, H, W), discounted at the frame's edges."""
    relative = inverse_depth / inverse_depth.mean((2, 3), keepdim=True)

    def along(dim: int) -> Tensor:
        edges = frame.diff(dim=dim).abs().mean(1, keepdim=True)
        return (relative.diff(dim=dim).abs() * torch.exp(-edges)).mean()

    return along(2) + along(3)
