"""What a family of models must provide, with the answers that suit most."""

import threading
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import ClassVar

from torch import Tensor, nn

from tdodif.config.model import Model
from tdodif.data.images import Size
from tdodif.errors import UserError, first_line
from tdodif.models.checkpoints import load_weights
from tdodif.models.sizes import Sizes, find_sizes
from tdodif.models.spec import Spec


class Adapter(nn.Module):
    """Maps normalised images to (logits, features), which may have any resolution."""

    RATE: ClassVar[float] = 0.05  # of the default, which would wreck a decoder deeper than ours
    is_transformer = False  # a plain one, which is best frozen and shown windows
    remembers_features = False  # of its frozen encoder
    model: nn.Module  # the network as its owner knows it

    @classmethod
    def create(cls, settings: Model, spec: Spec) -> Adapter:
        """A new network, before any checkpoint. Notes in `spec` how to feed and rebuild it."""
        raise NotImplementedError

    @classmethod
    def rebuild(cls, spec: Spec, weights: Mapping[str, Tensor], origin: Path, code: str) -> Adapter:
        """The network whose `weights()` were these. `code` is what the user allows it to import."""
        raise NotImplementedError

    def weights(self) -> dict[str, Tensor]:
        """To store, under names that outlast the libraries' versions."""
        return self.own_weights()

    def own_weights(self) -> dict[str, Tensor]:
        """As the owner's class loads them."""
        return self.model.state_dict()

    def load(self, weights: Mapping[str, Tensor], origin: Path) -> Adapter:
        load_weights(self.model, weights, origin)
        return self

    def save_folder(self, folder: Path, spec: Spec, frame: Size) -> None:
        raise UserError(
            f"--out: only a Hugging Face model becomes a folder, and this is {spec.name}. "
            "Name a .pth or .onnx file."
        )

    def adapting_rate(self) -> float:
        """As `RATE`, for a model that is trained already."""
        return self.RATE

    def encoder_parameters(self) -> Iterator[nn.Parameter]:
        """All others count as the decoder."""
        return iter(())

    def freeze_encoder(self) -> None:
        """Called once the encoder's weights are final."""

    def encode_ahead(self, images: Tensor) -> None:
        """Where a frozen encoder's features are remembered, compute those that are not yet."""

    def limit_view(self, window: Size) -> None:
        """For a plain transformer."""

    def find_sizes(self, spec: Spec, fallback: Sizes | None = None) -> None:
        try:
            spec.sizes = find_sizes(self.eval(), fallback)
        except (AssertionError, IndexError, RuntimeError, TypeError, ValueError) as error:
            raise UserError(
                f"model.name: {spec.name} fails on blank images of every size that was tried "
                f"({type(error).__name__}: {first_line(error)}). It must take (B, 3, H, W)."
            ) from None


class ClassifierTap:
    """Notes what enters and what leaves a network's last convolution to `outputs` channels."""

    def __init__(self, model: nn.Module, outputs: int) -> None:
        self._seen: dict[int, tuple[Tensor, Tensor]] = {}  # by thread
        classifiers = [
            layer
            for name, layer in model.named_modules()
            if isinstance(layer, nn.Conv2d) and layer.out_channels == outputs and "aux" not in name
        ]
        if classifiers:
            classifiers[-1].register_forward_hook(self._note)

    def _note(self, _: nn.Module, inputs: tuple[Tensor, ...], logits: Tensor) -> None:
        self._seen[threading.get_ident()] = logits, inputs[0]

    def take(self) -> tuple[Tensor, Tensor] | None:
        """The logits and features of this thread's last pass, if that reached such a layer."""
        return self._seen.pop(threading.get_ident(), None)
