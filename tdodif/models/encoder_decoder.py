"""Any timm encoder, convolutional or transformer, under one light decoder."""

from collections.abc import Iterator

from torch import Tensor, nn

from tdodif.data.images import Size
from tdodif.models.decoder import Decoder
from tdodif.models.encoders import Encoder
from tdodif.models.feature_cache import FeatureCache


class EncoderDecoder(nn.Module):
    def __init__(self, name: str, class_count: int, pretrained: bool) -> None:
        super().__init__()
        self.name = name
        self.encoder = Encoder(name, pretrained)
        self.decoder = Decoder(self.encoder.channels, self.encoder.strides, class_count)
        self.mean, self.std = self.encoder.settings["mean"], self.encoder.settings["std"]
        self.is_transformer = self.encoder.is_transformer
        self._frozen: FeatureCache | None = None

    def encoder_parameters(self) -> Iterator[nn.Parameter]:
        return self.encoder.parameters()

    def limit_view(self, window: Size) -> None:
        self.encoder.window = window

    def freeze_encoder(self) -> None:
        """Call this once the encoder's weights are final."""
        self._frozen = FeatureCache(self.name, self.encoder)

    def forward(self, images: Tensor) -> tuple[Tensor, Tensor]:
        encode = self._frozen or self.encoder
        return self.decoder(images, encode(images))
