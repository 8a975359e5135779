"""GOCor (Truong et al., NeurIPS 2020): a correlation that suppresses ambiguous matches.

Each feature vector of the far frame is replaced by a filter, optimised by steepest descent to
respond to its own cell and to no other. The filters are then correlated with the near frame.
"""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from tdodif.flow.pdcnet.correlation import RADIUS, SIDE, Neighbourhoods

GRID = 16  # cells along each side at the global level
KNOTS, KNOT_SPACING = 10, 0.5


def _parameters(**shapes: tuple[int, ...]) -> nn.ParameterDict:
    return nn.ParameterDict({name: torch.zeros(shape) for name, shape in shapes.items()})


def _cells(side: int, device: torch.device) -> Tensor:
    """(side * side, 2) float32: the row and column of each cell, in row-major order."""
    axis = torch.arange(side, dtype=torch.float32, device=device)
    return torch.cartesian_prod(axis, axis)


class DistanceCurve(nn.Module):
    """A learned, piecewise linear function of a distance in cells, constant beyond 4.5."""

    def __init__(self) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.zeros(1, KNOTS, 1, 1))

    def forward(self, distance: Tensor) -> Tensor:
        position = (distance / KNOT_SPACING).clamp(max=KNOTS - 1)
        left = position.long().clamp(max=KNOTS - 2)
        values = self.weight.flatten()
        return torch.lerp(values[left], values[left + 1], position - left)


class Objective(nn.Module):
    """What a filter should score on its own frame, by the distance from its own cell."""

    def __init__(self) -> None:
        super().__init__()
        self.log_step_length = nn.Parameter(torch.zeros(1))
        self.filter_reg = nn.Parameter(torch.zeros(1))
        self.label_map_predictor = DistanceCurve()
        self.spatial_weight_predictor = DistanceCurve()
        self.target_mask_predictor = nn.Sequential(DistanceCurve(), nn.Sigmoid())

    @property
    def weight_decay(self) -> Tensor:
        return self.filter_reg.square().clamp(min=1e-10)

    def forward(self, scores: Tensor, distance: Tensor) -> tuple[Tensor, Tensor]:
        """The slope of each score's residual, and the loss's gradient with respect to the score."""
        weight = self.spatial_weight_predictor(distance)
        mask = self.target_mask_predictor(distance)
        slope = torch.addcmul(weight * (1 + mask) / 2, weight * (1 - mask) / 2, scores.sign())
        return slope, slope * (slope * scores - weight * self.label_map_predictor(distance))


class LocalGOCor(nn.Module):
    """Filters for the 9x9 neighbourhood of each cell, each with a step length of its own."""

    def __init__(self, iterations: int = 3) -> None:
        super().__init__()
        self.iterations = iterations
        self.filter_initializer = _parameters(scaling=(1,))
        self.filter_optimizer = Objective()

    def forward(self, far: Tensor, near: Neighbourhoods) -> Tensor:
        """Scores (B, 81, H, W) of the features `far` (B, C, H, W) against the warped `near`."""
        objective, own = self.filter_optimizer, Neighbourhoods(far)
        distance = (_cells(SIDE, far.device) - RADIUS).norm(dim=1)
        decay = objective.weight_decay / own.channels**2

        features = own.tile(far)
        energy = features.square().mean(2, keepdim=True)
        filters = features * (self.filter_initializer["scaling"] / (energy + 1e-6))
        scores = own.correlate(filters)
        for _ in range(self.iterations):
            slope, score_gradient = objective(scores, distance)
            gradient = own.combine(score_gradient).addcmul_(filters, decay)
            score_change = own.correlate(gradient)
            length = gradient.square().sum(2, keepdim=True)
            curvature = (slope * score_change).square().sum(2, keepdim=True) + decay * length
            step = objective.log_step_length.exp() * length / curvature.clamp(min=1e-8)
            filters.addcmul_(gradient, -step)
            scores.addcmul_(score_change, -step)  # linear in the filters: no need to correlate
        return near.untile(near.correlate(filters))


class MatchRegulariser(nn.Module):
    """A learned linear penalty on the scores between all far and all near cells."""

    def __init__(self) -> None:
        super().__init__()
        self.weight1 = nn.Parameter(torch.zeros(16, 1, 3, 3))  # over the near frame's axes
        self.weight2 = nn.Parameter(torch.zeros(16, 16, 3, 3))  # over the far frame's axes

    def forward(self, scores: Tensor) -> Tensor:
        """Scores (B, 256 far, 256 near) to residuals (B * 256 near, 16, 16, 16)."""
        x = F.conv2d(scores.reshape(-1, 1, GRID, GRID), self.weight1, padding=1)
        return F.conv2d(self._swap_frames(x), self.weight2, padding=1)

    def adjoint(self, residuals: Tensor) -> Tensor:
        x = self._swap_frames(F.conv_transpose2d(residuals, self.weight2, padding=1))
        return F.conv_transpose2d(x, self.weight1, padding=1).reshape(-1, GRID**2, GRID**2)

    @staticmethod
    def _swap_frames(x: Tensor) -> Tensor:
        """Exchange the frame whose cells are in the batch axis with that on the spatial axes."""
        channels = x.shape[1]
        volume = x.permute(0, 2, 3, 1).reshape(-1, GRID**2, GRID**2, channels).transpose(1, 2)
        return volume.reshape(-1, GRID, GRID, channels).permute(0, 3, 1, 2)


class GlobalObjective(Objective):
    def __init__(self) -> None:
        super().__init__()
        self.reg_layer = MatchRegulariser()


class GlobalGOCor(nn.Module):
    """Filters for the whole 16x16 grid, with one step length for each pair of frames."""

    ITERATIONS = 3
    DAMPING = 0.1

    def __init__(self) -> None:
        super().__init__()
        self.filter_initializer = _parameters(target_fg=(512,), target_bg=(512,))
        self.filter_optimizer = GlobalObjective()

    def forward(self, far: Tensor, near: Tensor) -> Tensor:
        """Scores (B, 256 far, 256 near) between two sets of unit features (B, 256, 512)."""
        objective, regulariser = self.filter_optimizer, self.filter_optimizer.reg_layer
        cells = _cells(GRID, far.device)
        distance = (cells[:, None] - cells).norm(dim=2)

        def energy(x: Tensor) -> Tensor:
            return x.square().reshape(len(far), -1).sum(1).view(-1, 1, 1)

        filters = self._initial_filters(far)
        for _ in range(self.ITERATIONS):
            slope, score_gradient = objective(filters @ far.mT, distance)
            gradient = objective.weight_decay * filters + score_gradient @ far
            gradient += regulariser.adjoint(regulariser(filters @ near.mT)) @ near
            length = energy(gradient)
            curvature = objective.weight_decay * length + energy(slope * (gradient @ far.mT))
            curvature += energy(regulariser(gradient @ near.mT))
            step = length / (curvature.clamp(min=1e-8) + self.DAMPING * length)
            filters = filters - objective.log_step_length.exp() * step * gradient
        return filters @ near.mT

    def _initial_filters(self, features: Tensor) -> Tensor:
        """Filters that score `target_fg` on their own cell and `target_bg` on the mean cell."""
        own, other = self.filter_initializer["target_fg"], self.filter_initializer["target_bg"]
        mean = features.mean(1, keepdim=True)
        ff, mm, fm = (
            (a * b).sum(2, keepdim=True)
            for a, b in ((features, features), (mean, mean), (features, mean))
        )
        filters = (own * mm - other * fm) * features - (own * fm - other * ff) * mean
        return filters / (ff * mm - fm**2).clamp(min=1e-6)
