"""Remembering a frozen encoder's features on disk, so that each picture is encoded once."""

import hashlib
from importlib.metadata import version
from pathlib import Path

import safetensors.torch
import torch
from torch import Tensor, nn

from tdodif.contents import hash_file
from tdodif.disk_cache import DiskCache
from tdodif.labels import exponentials
from tdodif.models.device import may_use_integers


def _hash(*tensors: Tensor, salt: str = "") -> str:
    state = hashlib.sha1(salt.encode())
    for tensor in tensors:
        state.update(tensor.detach().cpu().contiguous().flatten().view(torch.uint8).numpy().data)
    return state.hexdigest()


def _code() -> list[str]:
    """What else decides the features: the libraries, and the source that drives them."""
    stems = "encoders", "frozen_linear", "kernels", "windows"
    sources = [Path(exponentials.__file__), *(Path(__file__).with_stem(stem) for stem in stems)]
    return [version("torch"), version("timm"), *map(hash_file, [Path(__file__), *sources])]


class FeatureCache:
    """Keyed by the code, the weights and the pixels, so any runs can share one folder."""

    def __init__(self, name: str, encoder: nn.Module) -> None:
        self.encoder, self._disk = encoder, DiskCache.in_use()
        weights = encoder.state_dict().values() if self._disk else ()
        self._salt = _hash(*weights, salt=f"{name} {_code()}")

    @torch.no_grad()
    def __call__(self, images: Tensor) -> list[Tensor]:
        # On a GPU computing is faster than reading, and an exported graph cannot read.
        if not images.is_cpu or torch.compiler.is_compiling():
            return self.encoder(images)
        # One at a time even without a folder, so that the cache changes no rounding.
        per_image = [self._stored(image[None]) or self._new(image[None]) for image in images]
        kind, levels = _half_type() or images.dtype, zip(*per_image, strict=True)
        return [torch.cat(level).to(kind).permute(0, 3, 1, 2) for level in levels]

    @torch.no_grad()
    def fill(self, images: Tensor) -> None:
        for image in images.split(1):
            if self._disk and self._disk.has_room and self._key(image) not in self._disk:
                self._new(image)

    def _key(self, image: Tensor) -> str:
        setting = (
            image.shape,
            _half_type(),
            may_use_integers(),
            self.encoder.window,
            torch.get_num_threads(),
        )
        return _hash(image.permute(0, 2, 3, 1), salt=f"{self._salt} {setting}")

    def _stored(self, image: Tensor) -> list[Tensor]:
        levels = (
            self._disk.get(self._key(image), safetensors.torch.load_file) if self._disk else None
        )
        return [level for _, level in sorted((levels or {}).items())]

    def _new(self, image: Tensor) -> list[Tensor]:
        """Each level as (1, h, w, C)."""
        levels = [_halved(level.permute(0, 2, 3, 1)).contiguous() for level in self.encoder(image)]
        if self._disk and self._disk.has_room:
            named = {str(index): level for index, level in enumerate(levels)}
            self._disk.put(self._key(image), safetensors.torch.save(named))
        return levels


def _halved(features: Tensor) -> Tensor:
    """In 16 bits if they fit, so that the folder holds as much on any processor."""
    rounded = features.to(_half_type() or torch.float16)
    return rounded if all(map(torch.isfinite, rounded.aminmax())) else features


def _half_type() -> torch.dtype | None:
    return torch.get_autocast_dtype("cpu") if torch.is_autocast_enabled("cpu") else None
