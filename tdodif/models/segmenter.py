"""The segmenter contract: images in, logits of our classes and features out."""

from typing import Self

import torch
from torch import Tensor, nn

from tdodif.data.images import Size
from tdodif.errors import UserError
from tdodif.models.device import mixed_precision
from tdodif.models.families.adapter import Adapter
from tdodif.models.output import Output
from tdodif.models.spec import Spec


class Segmenter(nn.Module):
    """Feeds a network of any family as its spec says, and merges its outputs into classes."""

    mean: Tensor
    std: Tensor

    def __init__(self, network: Adapter, spec: Spec) -> None:
        super().__init__()
        self.network = network
        self.spec = spec
        self._frozen: list[nn.Module] = []
        self.correlation: nn.Module | None = None
        for name, values in (("mean", spec.mean), ("std", spec.std)):
            self.register_buffer(name, 255 * torch.tensor(values).view(3, 1, 1), persistent=False)
        if spec.correlation_channels:
            self.add_correlation(spec.correlation_channels)
        if spec.window:
            self.limit_view(spec.window)

    @property
    def device(self) -> torch.device:
        return self.mean.device

    @property
    def _layout(self) -> torch.memory_format:
        return torch.channels_last if self.spec.channels_last else torch.contiguous_format

    def forward(self, images: Tensor) -> Output:
        """`images` is (B, 3, H, W) RGB in 0..255, of any type, at the working resolution."""
        logits, features = self.spec.sizes.run(self._run, self._normalised(images))
        output = Output(self._merged(logits), features)
        return self.correlation(output) if self.correlation else output

    @property
    def remembers_features(self) -> bool:
        return self.network.remembers_features and self.device.type == "cpu"

    def encode_ahead(self, images: Tensor) -> None:
        """Do the part of `forward` that is remembered, so that another process finds it done."""

        def encode(sized: Tensor) -> tuple[Tensor, Tensor]:
            self.network.encode_ahead(sized.contiguous(memory_format=self._layout))
            return sized, sized

        with mixed_precision(self.device):
            self.spec.sizes.run(encode, self._normalised(images))

    def _normalised(self, images: Tensor) -> Tensor:
        return ((images.flip(1) if self.spec.bgr else images) - self.mean) / self.std

    def _run(self, images: Tensor) -> tuple[Tensor, Tensor]:
        logits, features = self.network(images.contiguous(memory_format=self._layout))
        return logits.contiguous().float(), features  # reordering costs less in 16 bits

    def _merged(self, logits: Tensor) -> Tensor:
        """A class's probability is the sum of its outputs'. Unmapped outputs are left alone."""
        if not self.spec.mapping:
            return logits
        groups: list[list[Tensor]] = [[] for _ in self.spec.classes]
        for plane, index in zip(logits.unbind(1), self.spec.mapping, strict=True):
            if index is not None:
                groups[index].append(plane)
        return torch.stack([torch.stack(g).logsumexp(0) if g[1:] else g[0] for g in groups], 1)

    def add_correlation(self, channels: int) -> None:
        from tdodif.models.correlation import TaskCorrelation  # with depth off, never imported

        self.spec = self.spec.model_copy(update={"correlation_channels": channels})
        self.correlation = TaskCorrelation(channels, len(self.spec.classes)).to(self.device)

    def limit_view(self, window: Size) -> None:
        """From now on, a plain transformer encodes larger images in windows of this size."""
        if self.network.is_transformer:
            self.spec.window = window
            self.network.limit_view(window)

    def freeze_encoder(self) -> None:
        if not (parameters := set(self.network.encoder_parameters())):
            raise UserError(
                f"model.freeze_encoder: {self.spec.name} does not say what its encoder is. Give it "
                "an `encoder_parameters()` method, or remove the setting."
            )
        self.spec.frozen_encoder = True
        for parameter in parameters:
            parameter.requires_grad_(False)
        layers = ((layer, set(layer.parameters())) for layer in self.network.modules())
        self._frozen = [layer.eval() for layer, own in layers if own and own <= parameters]
        self.network.freeze_encoder()

    def train(self, mode: bool = True) -> Self:
        """A frozen encoder also keeps its batch-norm statistics, and drops nothing out."""
        super().train(mode)
        for layer in self._frozen:
            layer.eval()
        return self

    def probe(self) -> Output:
        """The output for a small blank image, which tells the class and channel counts."""
        with torch.no_grad():
            return self.eval()(torch.zeros(1, 3, 128, 128, device=self.device))

    def place(self, device: torch.device | str) -> Segmenter:
        return self.to(device, memory_format=self._layout)  # type: ignore[call-overload]
