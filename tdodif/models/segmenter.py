"""The segmenter contract: images in, logits and features out."""

from collections.abc import Iterator
from typing import Self

import torch
from pydantic import BaseModel
from torch import Tensor, nn

from tdodif.data.classes import Classes, Colour
from tdodif.data.images import Size
from tdodif.errors import UserError
from tdodif.models.output import Output

IMAGENET_MEAN = (0.485, 0.456, 0.406)
IMAGENET_STD = (0.229, 0.224, 0.225)


class Spec(BaseModel):
    """Everything but the weights that it takes to rebuild a model and to feed it."""

    name: str
    classes: tuple[str, ...]
    colours: tuple[Colour, ...]
    mean: tuple[float, float, float] = IMAGENET_MEAN
    std: tuple[float, float, float] = IMAGENET_STD
    long_side: int | None = None
    window: Size | None = None  # the crop that a plain transformer was trained on
    pretrained_encoder: bool = True
    frozen_encoder: bool = False
    huggingface_config: dict | None = None
    correlation_channels: int | None = None  # the features' width, once CorDA's module is added

    @property
    def class_set(self) -> Classes:
        return Classes(self.classes, self.colours)

    def working_size(self, size: Size, zoom: float = 1) -> Size:
        """The size at which the network sees a frame of `size`."""
        scale = zoom * (self.long_side or max(size)) / max(size)
        return max(1, round(size[0] * scale)), max(1, round(size[1] * scale))


class Segmenter(nn.Module):
    """Wraps a network that maps normalised images to (logits, features)."""

    MIN_SIDE = 32  # below this, encoders run out of pixels to downsample
    mean: Tensor
    std: Tensor

    def __init__(self, network: nn.Module, spec: Spec) -> None:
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

    def forward(self, images: Tensor) -> Output:
        """`images` is (B, 3, H, W) RGB in 0..255, of any type, at the working resolution."""
        normalised = (images - self.mean) / self.std
        if min(images.shape[-2:]) < self.MIN_SIDE:
            enough = [max(side, self.MIN_SIDE) for side in images.shape[-2:]]
            normalised = nn.functional.interpolate(normalised, enough, mode="bilinear")
        logits, features = self.network(normalised.contiguous(memory_format=torch.channels_last))
        output = Output(logits.float(), features)
        return self.correlation(output) if self.correlation else output

    def add_correlation(self, channels: int) -> None:
        from tdodif.models.correlation import TaskCorrelation  # with depth off, never imported

        self.spec = self.spec.model_copy(update={"correlation_channels": channels})
        self.correlation = TaskCorrelation(channels, len(self.spec.classes)).to(self.device)

    def limit_view(self, window: Size) -> None:
        """From now on, a plain transformer encodes larger images in windows of this size."""
        if hasattr(self.network, "limit_view") and self.network.is_transformer:
            self.spec.window = window
            self.network.limit_view(window)  # type: ignore[operator]

    def encoder_parameters(self) -> Iterator[nn.Parameter]:
        """Those that a network names by this same method. All others count as its decoder."""
        return getattr(self.network, "encoder_parameters", lambda: iter(()))()

    def freeze_encoder(self) -> None:
        if not (parameters := set(self.encoder_parameters())):
            raise UserError(
                f"model.freeze_encoder: {self.spec.name} does not say what its encoder is. Give it "
                "an `encoder_parameters()` method, or remove the setting."
            )
        self.spec.frozen_encoder = True
        for parameter in parameters:
            parameter.requires_grad_(False)
        layers = ((layer, set(layer.parameters())) for layer in self.network.modules())
        self._frozen = [layer.eval() for layer, own in layers if own and own <= parameters]
        if hasattr(self.network, "freeze_encoder"):
            self.network.freeze_encoder()  # type: ignore[operator]

    def train(self, mode: bool = True) -> Self:
        """A frozen encoder also keeps its batch-norm statistics, and drops nothing out."""
        super().train(mode)
        for layer in self._frozen:
            layer.eval()
        return self

    def probe(self) -> Output:
        """The output for a small blank image, which tells the class and channel counts."""
        with torch.no_grad():
            return self.eval()(torch.zeros(1, 3, 64, 64, device=self.device))

    def place(self, device: torch.device | str) -> "Segmenter":
        return self.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
