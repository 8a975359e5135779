"""Any timm encoder, convolutional or transformer, under one light decoder."""

from collections.abc import Iterator
from typing import Any

import timm
from torch import Tensor, nn
from torch.nn import functional as F

from tdodif.errors import UserError
from tdodif.models.decoder import Decoder
from tdodif.models.feature_cache import FeatureCache

LEVELS = 4


def timm_model(name: str, **options: Any) -> Any:
    # is_model also keeps out names that would make timm read a path or another repository.
    if ":" in name or not timm.is_model(name):
        raise UserError(f"model.name: timm has no model {name!r}. See timm.list_pretrained().")
    try:
        return timm.create_model(name, **options)
    except (OSError, RuntimeError) as error:
        raise UserError(
            f"model.name: timm cannot provide {name} ({str(error).splitlines()[0]}). Check the "
            "name and the connection, or set `model.pretrained: false`."
        ) from None


def _size_options(name: str) -> dict[str, bool]:
    """What frees an encoder from the image size that it was trained at."""
    family = timm.model_entrypoint(name.partition(".")[0]).__module__ if timm.is_model(name) else ""
    match family.rpartition(".")[2]:
        case "vision_transformer" | "vision_transformer_hybrid" | "deit" | "eva":
            return {"dynamic_img_size": True}
        case "swin_transformer" | "swin_transformer_v2":
            return {"strict_img_size": False, "always_partition": True}
    return {}


class EncoderDecoder(nn.Module):
    def __init__(self, name: str, class_count: int, pretrained: bool) -> None:
        super().__init__()
        options: dict[str, Any] = {
            "features_only": True,
            "pretrained": pretrained,
            **_size_options(name),
        }
        if "dynamic_img_size" in options:
            options["out_indices"] = LEVELS  # the last blocks
        self.encoder = timm_model(name, **options)
        self.name = name
        self.mean, self.std = (self.encoder.pretrained_cfg[key] for key in ("mean", "std"))
        strides = self.encoder.feature_info.reduction()[-LEVELS:]
        self.is_transformer = len(set(strides)) == 1
        self.multiple = strides[-1] if _size_options(name) else 1
        channels = self.encoder.feature_info.channels()[-LEVELS:]
        self.decoder = Decoder(channels, strides, class_count)
        self._cache: FeatureCache | None = None

    def freeze_encoder(self) -> None:
        """Call this once the weights are final."""
        self.encoder.requires_grad_(False).eval()
        self._cache = FeatureCache(self.name, self.encoder)

    def encoder_parameters(self) -> Iterator[nn.Parameter]:
        return self.encoder.parameters()

    def train(self, mode: bool = True) -> "EncoderDecoder":
        super().train(mode)
        self.encoder.train(mode and not self._cache)
        return self

    def forward(self, images: Tensor) -> tuple[Tensor, Tensor]:
        # Resized rather than padded, so that the output still spans exactly the image.
        size = [max(1, round(side / self.multiple)) * self.multiple for side in images.shape[-2:]]
        fitted = images
        if size != list(images.shape[-2:]):
            fitted = F.interpolate(images, size, mode="bilinear")
        maps = self._cache(self._encode, fitted) if self._cache else self._encode(fitted)
        return self.decoder(maps, images.shape[-2:])

    def _encode(self, images: Tensor) -> list[Tensor]:
        maps = self.encoder(images)[-LEVELS:]
        if getattr(self.encoder, "output_fmt", "NCHW") == "NHWC":
            return [features.permute(0, 3, 1, 2) for features in maps]
        return maps
