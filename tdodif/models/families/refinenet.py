"""The paper's network."""

from collections.abc import Iterator, Mapping
from pathlib import Path

from torch import Tensor, nn

from tdodif.config.model import Model
from tdodif.models.encoders import timm_model
from tdodif.models.families.adapter import Adapter
from tdodif.models.refinenet import RefineNet
from tdodif.models.spec import Spec


class RefineNetAdapter(Adapter):
    def __init__(self, spec: Spec) -> None:
        super().__init__()
        self.model: RefineNet = RefineNet(spec.output_count)

    @classmethod
    def create(cls, settings: Model, spec: Spec) -> Adapter:
        network = cls(spec)
        if settings.pretrained and not settings.checkpoint:
            encoder = timm_model("resnet101.tv_in1k", pretrained=True, num_classes=0)
            network.load(network.weights() | encoder.state_dict(), Path(spec.name))
        return network

    @classmethod
    def rebuild(cls, spec: Spec, weights: Mapping[str, Tensor], origin: Path, code: str) -> Adapter:
        return cls(spec).load(weights, origin)

    def encoder_parameters(self) -> Iterator[nn.Parameter]:
        return self.model.encoder_parameters()

    def forward(self, images: Tensor) -> tuple[Tensor, Tensor]:
        return self.model(images)
