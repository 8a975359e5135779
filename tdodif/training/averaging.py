"""The mean of a model over a round's steps, which is steadier than its last state."""

import torch
from torch import Tensor, nn


def _changing(model: nn.Module) -> list[Tensor]:
    parameters = [parameter for parameter in model.parameters() if parameter.requires_grad]
    return [*parameters, *(buffer for name, buffer in model.named_buffers() if "running_" in name)]


class RunningMean(nn.Module):
    """Of the trained weights and batch norm's statistics. A module, so that it is saved too."""

    def __init__(self, model: nn.Module) -> None:
        super().__init__()
        for index, tensor in enumerate(_changing(model)):
            self.register_buffer(str(index), tensor.detach().clone())
        self._start = [tensor.clone() for tensor in self.buffers()]

    @torch.no_grad()
    def add(self, model: nn.Module, step: int) -> None:
        for mean, tensor in zip(self.buffers(), _changing(model), strict=True):
            mean.lerp_(tensor, 1 / (step + 1))

    @torch.no_grad()
    def copy_to(self, model: nn.Module, share: float) -> None:
        """Put `model` this share of the way from where it started to the mean."""
        for start, mean, tensor in zip(self._start, self.buffers(), _changing(model), strict=True):
            tensor.copy_(start.lerp(mean, share))
