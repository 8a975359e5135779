"""The settings that say which model to adapt, and how to feed it."""

import json
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import Field, ValidationInfo, field_validator, model_validator

from tdodif.config.base import DataPath, Settings, Side, locate
from tdodif.contents import Contents, counts_as
from tdodif.user_code import hash_code

Positive = Annotated[float, Field(gt=0)]
Triple = tuple[float, float, float]


def model_family(name: str) -> str:
    if name.startswith("timm/"):
        return "timm"
    if name == "refinenet101":
        return "refinenet"
    if name.lower().endswith(".onnx"):
        return "onnx"
    place, _, attribute = name.rpartition(":")
    importable = place.endswith(".py") or all(part.isidentifier() for part in place.split("."))
    return "callable" if importable and attribute.isidentifier() else "huggingface"


def _content(name: str, contents: Contents) -> object:
    if model_family(name) == "callable":
        return Path(name).name, hash_code(name.rpartition(":")[0], contents)
    return contents.of(name)


class Model(Settings):
    name: Annotated[str, counts_as(_content)] = "timm/vit_small_patch14_dinov2.lvd142m"
    """`FILE.py:callable`, `module:callable`, a Hugging Face id or folder, `FILE.onnx`,
    `timm/<encoder>` or `refinenet101`."""
    arguments: dict[str, Any] | None = None
    """A callable's keyword arguments. Without them, it gets the number of its outputs."""
    checkpoint: DataPath | None = None
    """Round 0's weights. Without these, a Hugging Face model or an ONNX file, round 0 trains on the
    source."""
    mapping: list[str | None] | None = None
    """For each of the model's outputs, the class that it stands for, or null to ignore it."""
    mean: Triple | None = None
    """What is subtracted from each channel. By default as the model says, or else ImageNet's."""
    std: tuple[Positive, Positive, Positive] | None = None
    """What each channel is then divided by. Both are for pixels from 0 to 1, or from 0 to 255 if
    any value is above 1."""
    channels: Literal["rgb", "bgr", None] = None
    """The order in which the network, `mean` and `std` take them. By default as the model says,
    or else RGB."""
    pretrained: bool = True
    """Start a timm or RefineNet encoder from its published weights."""
    long_side: Side | None = None
    """The working resolution: the network sees frames resized to this longer side. By default,
    as the checkpoint says, or else at their own size. Labels and scores keep the frames' size."""
    freeze_encoder: bool | None = None
    """Train only the decoder. By default, true for a pretrained timm vision transformer."""

    @field_validator("name")
    @classmethod
    def _located(cls, name: str, info: ValidationInfo) -> str:
        path, family = locate(name, info), model_family(name)
        is_folder = family == "huggingface" and Path(path).is_dir()
        return path if is_folder or family == "onnx" or ".py:" in name else name

    @field_validator("arguments", "mapping", mode="before")
    @classmethod
    def _typed(cls, given: Any, info: ValidationInfo) -> Any:
        """`--config` delivers every leaf as text, and so does YAML a number such as 1e-4."""
        if isinstance(given, dict):
            return {key: cls._typed(value, info) for key, value in given.items()}
        if isinstance(given, list):
            return [cls._typed(value, info) for value in given]
        if given in ("null", "None"):
            return None
        if isinstance(given, str) and info.field_name == "arguments":
            with suppress(ValueError):
                return json.loads(given.lower() if given in ("True", "False") else given)
        return given

    @model_validator(mode="after")
    def _complete(self) -> Self:
        if (self.mean is None) != (self.std is None):
            raise ValueError("give both `mean` and `std`, or neither.")
        if self.arguments is not None and self.family != "callable":
            raise ValueError("`arguments` are for a FILE.py:callable or module:callable.")
        return self

    @property
    def family(self) -> str:
        return model_family(self.name)

    @property
    def is_trained(self) -> bool:
        return bool(self.checkpoint) or self.family in ("huggingface", "onnx")

    @property
    def normalisation(self) -> tuple[Any, Any] | None:
        """The given mean and deviation, for pixels from 0 to 1."""
        if not (self.mean and self.std):
            return None
        unit = 255 if max(*self.mean, *self.std) > 1 else 1
        return tuple(value / unit for value in self.mean), tuple(value / unit for value in self.std)
