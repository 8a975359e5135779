"""Remembering a frozen encoder's features on disk, in the folder named by TDODIF_FEATURE_CACHE."""

import hashlib
import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.metadata import version
from pathlib import Path

import safetensors.torch
import torch
from torch import Tensor, nn

from tdodif.contents import hash_file

_VARIABLE = "TDODIF_FEATURE_CACHE"


def _hash(*tensors: Tensor, salt: str = "") -> str:
    state = hashlib.sha1(salt.encode())
    for tensor in tensors:
        state.update(tensor.detach().cpu().contiguous().flatten().view(torch.uint8).numpy().data)
    return state.hexdigest()


def _code() -> list[str]:
    """What else decides the features: the libraries, and the source that drives them."""
    sources = (Path(__file__).with_stem(stem) for stem in ("attention", "encoders", "windows"))
    return [version("torch"), version("timm"), *map(hash_file, sources)]


@contextmanager
def passing_cache(parent: Path) -> Iterator[None]:
    """Unless the user has named a folder, use one in `parent` for now."""
    if os.environ.get(_VARIABLE):
        yield
        return
    folder = parent / ".features"  # a killed job's is used by its rerun, and then removed
    os.environ[_VARIABLE] = str(folder)
    try:
        yield
    finally:
        del os.environ[_VARIABLE]
        shutil.rmtree(folder, ignore_errors=True)


class FeatureCache:
    """Keyed by the code, the weights and the pixels, so any runs can share one folder."""

    def __init__(self, name: str, encoder: nn.Module) -> None:
        self.encoder = encoder
        folder = os.environ.get(_VARIABLE)
        self.folder = None
        if folder:
            salt = f"{name} {_code()}"
            self.folder = Path(folder, _hash(*encoder.state_dict().values(), salt=salt))

    @torch.no_grad()
    def __call__(self, images: Tensor) -> list[Tensor]:
        # On a GPU computing is faster than reading, and an exported graph cannot read.
        if images.is_cuda or torch.compiler.is_compiling():
            return self.encoder(images)
        # One at a time even without a folder, so that the cache changes no rounding.
        per_image = [self._one(image[None]) for image in images]
        return [torch.cat(level).permute(0, 3, 1, 2) for level in zip(*per_image, strict=True)]

    def _one(self, image: Tensor) -> list[Tensor]:
        """Each level as (1, h, w, C), in the type that the decoder would cast it to."""
        dtype = torch.get_autocast_dtype("cpu") if torch.is_autocast_enabled("cpu") else image.dtype
        path = None
        if self.folder:
            salt = f"{image.shape} {dtype} {self.encoder.window}"
            path = self.folder / _hash(image.permute(0, 2, 3, 1), salt=salt)
            if path.exists():
                return [level for _, level in sorted(safetensors.torch.load_file(path).items())]
        levels = [level.permute(0, 2, 3, 1).to(dtype).contiguous() for level in self.encoder(image)]
        if path:
            own = path.with_name(f".{uuid.uuid4().hex}")  # another job may be at the same entry
            own.parent.mkdir(parents=True, exist_ok=True)
            safetensors.torch.save_file({str(i): level for i, level in enumerate(levels)}, own)
            own.replace(path)
        return levels
