"""timm's models as encoders: an image in, a few feature maps out."""

import re
from typing import Any

import timm
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from tdodif.data.images import Size
from tdodif.errors import UserError, first_line
from tdodif.hub import pinned_revision
from tdodif.models.kernels import transformer_kernels
from tdodif.models.windows import Windows

LEVELS = 4
# By timm's module: what frees a model from the image size that it was trained at.
_PLAIN_TRANSFORMERS = ("vision_transformer", "deit", "eva")
_WINDOWED_TRANSFORMERS = ("swin_transformer", "swin_transformer_v2")
# In 8 bits these encoders' features move by under a tenth, but DINOv2-L's move by a quarter.
_FIT_FOR_8_BITS = re.compile(r"vit_(small|base)_patch14_(reg4_)?dinov2")


def timm_model(name: str, pretrained: bool, **options: Any) -> Any:
    try:
        published = timm.get_pretrained_cfg(name) if pretrained else None
        repository = published and published.hf_hub_id
        if repository and (revision := pinned_revision(repository, "model.safetensors")):
            options["pretrained_cfg_overlay"] = {"hf_hub_id": f"{repository}@{revision}"}
        return timm.create_model(name, pretrained=pretrained, **options)
    except (AssertionError, OSError, RuntimeError, TypeError) as error:
        raise UserError(
            f"timm cannot provide the encoder {name} ({first_line(error)}). Check the "
            "name and the connection, or set `pretrained: false`."
        ) from None


class Encoder(nn.Module):
    def __init__(self, name: str, pretrained: bool, stretched: bool = False) -> None:
        super().__init__()
        # This also keeps out names that would make timm read a path or another repository.
        if ":" in name or not timm.is_model(name):
            raise UserError(f"model.name: timm has no model {name!r}. See timm.list_pretrained().")
        family = timm.model_entrypoint(name).__module__.rpartition(".")[2]
        self.is_transformer = family in _PLAIN_TRANSFORMERS
        windowed = family in _WINDOWED_TRANSFORMERS
        if self.is_transformer:
            self.model = timm_model(
                name, pretrained=pretrained, num_classes=0, dynamic_img_size=True
            )
            # The last blocks know the classes, and a middle one knows the outlines.
            depth = len(self.model.blocks)
            self.blocks = sorted({(depth - 1) // 2, *range(depth)[-LEVELS:]})
            levels = [self.model.feature_info[block] for block in self.blocks]
        else:
            options = {"strict_img_size": False, "always_partition": True} if windowed else {}
            self.model = timm_model(name, pretrained=pretrained, features_only=True, **options)
            levels = self.model.feature_info.get_dicts()[-LEVELS:]
        self.channels = [level["num_chs"] for level in levels]
        self.strides = [level["reduction"] for level in levels]
        self.settings = self.model.pretrained_cfg
        self._multiple = self.strides[-1] if self.is_transformer or windowed else 1
        fixed = stretched and self._multiple == 1 and self.settings.get("fixed_input_size")
        self._only_size = self.settings["input_size"][1:] if fixed else None
        self._integers = bool(_FIT_FOR_8_BITS.match(name))
        self.window: Size | None = None  # the most that a plain transformer sees at once

    def forward(self, images: Tensor) -> list[Tensor]:
        """(B, channels, h, w) maps, finest first."""
        given = tuple(images.shape[-2:])
        size = self._only_size or tuple(round(s / self._multiple) * self._multiple for s in given)
        if size != given:  # resized rather than padded, so that the maps span exactly the image
            images = F.interpolate(images, size, mode="bilinear")
        if self.is_transformer:
            return self._in_windows(images)
        maps = self.model(images)[-LEVELS:]
        pairs = list(zip(maps, self.channels, strict=True))
        # Not every model that puts its channels last says so.
        if getattr(self.model, "output_fmt", "") == "NHWC" or any(
            m.shape[1] != c for m, c in pairs
        ):
            return [features.permute(0, 3, 1, 2) for features in maps]
        return maps

    def _in_windows(self, images: Tensor) -> list[Tensor]:
        """A transformer is less accurate, and far slower, on more tokens than it trained with."""
        patch = self._multiple
        grid = [side // patch for side in images.shape[-2:]]
        trained = [max(1, round(side / patch)) for side in self.window] if self.window else grid
        windows = Windows.fewest(grid, trained)
        parts = windows.cut(images, patch)
        # A processor's cache holds one window, whereas a GPU or an exported graph wants a batch.
        batches = [torch.cat(parts)] if images.is_cuda or torch.compiler.is_compiling() else parts
        with transformer_kernels(images.device, self._integers):
            maps = [
                self.model.forward_intermediates(
                    batch, self.blocks, norm=True, intermediates_only=True
                )
                for batch in batches
            ]
        return [
            windows.blend([part for batch in level for part in batch.split(len(images))])
            for level in zip(*maps, strict=True)
        ]
