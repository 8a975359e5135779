"""Hugging Face semantic segmentation models, with their decoder's features."""

import threading
from collections.abc import Iterator
from typing import Any

import transformers
from torch import Tensor, nn

from tdodif.data.classes import Classes
from tdodif.errors import UserError
from tdodif.hub import pinned_revision
from tdodif.models.segmenter import Spec

# Keys by which a config can make transformers fetch and run code.
_UNSAFE_KEYS = ("auto_map", "trust_remote_code", "quantization_config", "use_pretrained_backbone")


class HuggingFaceNetwork(nn.Module):
    """Returns what enters and what leaves the classifier, which is before any enlarging."""

    def __init__(self, model: transformers.PreTrainedModel) -> None:
        super().__init__()
        self.model = model
        *_, classifier = (
            layer
            for name, layer in model.named_modules()
            if isinstance(layer, nn.Conv2d)
            and layer.out_channels == model.config.num_labels
            and "aux" not in name
        )
        classifier.register_forward_hook(self._keep)
        self._kept: dict[int, tuple[Tensor, Tensor]] = {}  # by thread

    def _keep(self, _: nn.Module, inputs: tuple[Tensor, ...], logits: Tensor) -> None:
        self._kept[threading.get_ident()] = logits, inputs[0]

    def forward(self, images: Tensor) -> tuple[Tensor, Tensor]:
        self.model(pixel_values=images)
        return self._kept.pop(threading.get_ident())

    def encoder_parameters(self) -> Iterator[nn.Parameter]:
        return (value for name, value in self.model.named_parameters() if "head" not in name)


def from_config(config: dict[str, Any]) -> HuggingFaceNetwork:
    settings = transformers.AutoConfig.for_model(**_inert(config))
    return HuggingFaceNetwork(transformers.AutoModelForSemanticSegmentation.from_config(settings))


def _inert(config: dict[str, Any]) -> dict[str, Any]:
    return {
        key: _inert(value) if isinstance(value, dict) else value
        for key, value in config.items()
        if key not in _UNSAFE_KEYS and not str(key).endswith("_implementation")
    }


def from_pretrained(name: str, classes: Classes) -> tuple[HuggingFaceNetwork, Spec]:
    """The trained model with this id or in this folder, if its classes are `classes`."""
    try:
        options: dict[str, Any] = {"revision": pinned_revision(name), "trust_remote_code": False}
        config = transformers.AutoConfig.from_pretrained(name, **options)
        processor = transformers.AutoImageProcessor.from_pretrained(name, **options)
        model, report = transformers.AutoModelForSemanticSegmentation.from_pretrained(
            name,
            config=transformers.AutoConfig.for_model(**_inert(config.to_dict())),
            output_loading_info=True,
            **options,
        )
    except (OSError, ValueError, RuntimeError) as error:
        raise UserError(
            f"model.name: {name} is no timm/<encoder>, refinenet101 or module:Class, and does not "
            f"load as a Hugging Face segmenter ({str(error).splitlines()[0]}). Check the name."
        ) from None
    if missing := sorted(report["missing_keys"]):
        raise UserError(f"model.name: {name} lacks the tensors {missing[:5]}. Use a trained model.")
    _check_classes(name, [config.id2label[index] for index in range(config.num_labels)], classes)

    # The processor computes (pixel * rescale - mean) / std, and ours takes pixel / 255.
    unit = 255 * (processor.rescale_factor if getattr(processor, "do_rescale", True) else 1)
    normalises = getattr(processor, "do_normalize", False)
    mean, std = (processor.image_mean, processor.image_std) if normalises else ([0] * 3, [1] * 3)
    if getattr(processor, "do_flip_channel_order", False):
        raise UserError(f"model.name: {name} takes BGR images. Wrap it as a module:Class.")
    spec = Spec(
        name=name,
        classes=classes.names,
        colours=classes.colours,
        mean=[value / unit for value in mean],
        std=[value / unit for value in std],
        huggingface_config={k: v for k, v in config.to_dict().items() if k != "_name_or_path"},
    )
    return HuggingFaceNetwork(model.float()), spec


def _check_classes(name: str, theirs: list[str], ours: Classes) -> None:
    def plain(names: Any) -> list[str]:
        return ["".join(filter(str.isalnum, text.lower())) for text in names]

    unnamed = [f"label{index}" for index in range(len(ours))]
    if plain(theirs) not in (plain(ours.names), unnamed):
        raise UserError(
            f"classes: {name} predicts the {len(theirs)} classes {theirs}, not the {len(ours)} "
            f"classes {list(ours.names)}. List the model's, and number your labels to match."
        )
