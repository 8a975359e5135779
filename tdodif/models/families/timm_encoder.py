"""A timm encoder, convolutional or transformer, under one light decoder."""

from collections.abc import Iterator, Mapping
from pathlib import Path

from torch import Tensor, nn

from tdodif.config.model import Model
from tdodif.data.images import Size
from tdodif.models.decoder import Decoder
from tdodif.models.encoders import Encoder
from tdodif.models.families.adapter import Adapter
from tdodif.models.feature_cache import FeatureCache
from tdodif.models.sizes import Sizes
from tdodif.models.spec import Spec


class EncoderDecoder(Adapter):
    RATE = 1

    def __init__(self, spec: Spec, pretrained: bool) -> None:
        super().__init__()
        self.name = spec.name.removeprefix("timm/")
        encoder = Encoder(self.name, pretrained, spec.stretched_encoder)
        decoder = Decoder(encoder.channels, encoder.strides, spec.output_count)
        self.model: nn.ModuleDict = nn.ModuleDict({"encoder": encoder, "decoder": decoder})
        self.is_transformer = encoder.is_transformer
        self._frozen: FeatureCache | None = None

    @property
    def encoder(self) -> Encoder:
        return self.model["encoder"]  # type: ignore[return-value]

    @classmethod
    def create(cls, settings: Model, spec: Spec) -> Adapter:
        network = cls(spec, settings.pretrained and not settings.checkpoint)
        published = network.encoder.settings
        spec.mean, spec.std = published["mean"], published["std"]
        network.find_sizes(spec, Sizes(only=published["input_size"][1:], fit="windows"))
        return network

    @classmethod
    def rebuild(cls, spec: Spec, weights: Mapping[str, Tensor], origin: Path, code: str) -> Adapter:
        return cls(spec, pretrained=False).load(weights, origin)

    def encoder_parameters(self) -> Iterator[nn.Parameter]:
        return self.encoder.parameters()

    def limit_view(self, window: Size) -> None:
        self.encoder.window = window

    def freeze_encoder(self) -> None:
        self._frozen, self.remembers_features = FeatureCache(self.name, self.encoder), True

    def encode_ahead(self, images: Tensor) -> None:
        if self._frozen:
            self._frozen.fill(images)

    def forward(self, images: Tensor) -> tuple[Tensor, Tensor]:
        encode = self._frozen or self.encoder
        return self.model["decoder"](images, encode(images))
