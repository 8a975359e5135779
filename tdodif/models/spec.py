"""Everything but the weights that it takes to rebuild a model and to feed it."""

from typing import Any

from pydantic import BaseModel

from tdodif.data.classes import Classes, Colour
from tdodif.data.images import Size
from tdodif.models.sizes import Sizes

IMAGENET_MEAN = (0.485, 0.456, 0.406)
IMAGENET_STD = (0.229, 0.224, 0.225)


class Spec(BaseModel):
    name: str
    classes: tuple[str, ...]
    colours: tuple[Colour, ...]
    mapping: tuple[int | None, ...] | None = None  # the class that each output stands for
    # Of pixels from 0 to 1, in the network's own channel order.
    mean: tuple[float, float, float] = IMAGENET_MEAN
    std: tuple[float, float, float] = IMAGENET_STD
    bgr: bool = False
    sizes: Sizes = Sizes()
    channels_last: bool = True  # faster, but `view` may refuse it
    long_side: int | None = None
    window: Size | None = None  # the crop that a plain transformer was trained on
    pretrained_encoder: bool = True
    frozen_encoder: bool = False
    correlation_channels: int | None = None  # the features' width, once CorDA's module is added
    # Each of these belongs to one family:
    arguments: dict[str, Any] | None = None
    huggingface_config: dict[str, Any] | None = None
    huggingface_processor: dict[str, Any] | None = None
    stretched_encoder: bool = False  # as timm's fixed-size encoders are in files before version 3

    @property
    def class_set(self) -> Classes:
        return Classes(self.classes, self.colours)

    @property
    def output_count(self) -> int:
        return len(self.mapping or self.classes)

    def working_size(self, size: Size, zoom: float = 1) -> Size:
        """The size at which the network sees a frame of `size`."""
        height, width = self.sizes.usual(size, self.long_side)
        return max(1, round(zoom * height)), max(1, round(zoom * width))
