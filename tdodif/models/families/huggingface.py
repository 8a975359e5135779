"""Hugging Face segmenters: those that classify pixels, and those that classify masks."""

import json
import logging
import tempfile
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import safetensors.torch
import torch
import transformers
from torch import Tensor, nn
from torch.nn import functional as F
from transformers.models.auto.modeling_auto import (
    MODEL_FOR_SEMANTIC_SEGMENTATION_MAPPING as BY_PIXEL,
)
from transformers.models.auto.modeling_auto import (
    MODEL_FOR_UNIVERSAL_SEGMENTATION_MAPPING as UNIVERSAL,
)

from tdodif.config.model import Model
from tdodif.data.images import Size
from tdodif.errors import UserError, first_line
from tdodif.hub import inert_config, pinned_revision
from tdodif.models.checkpoints import fits, fitted
from tdodif.models.families import processors
from tdodif.models.families.adapter import Adapter, ClassifierTap
from tdodif.models.spec import Spec

_BY_MASK = "maskformer", "mask2former", "eomt", "eomt_dinov3"
_OF_THIS_MACHINE = "_name_or_path", "torch_dtype", "dtype"
_QUERIES_AT_ONCE = 25
_ENCODER_PARTS = ("pixel_level_module.encoder.", "embeddings.", "layers.")  # of mask classifiers

transformers.utils.logging.disable_progress_bar()


class HuggingFace(Adapter):
    """Returns what enters and what leaves the classifier, which is before any enlarging."""

    model: Any

    def __init__(self, model: Any) -> None:
        super().__init__()
        self.model = model.float()
        self.tap = ClassifierTap(model, model.config.num_labels)

    @classmethod
    def create(cls, settings: Model, spec: Spec) -> Adapter:
        name = settings.name
        try:
            revision = pinned_revision(name)
            given, _ = transformers.PretrainedConfig.get_config_dict(name, revision=revision)
            config = inert_config(given)
            network = _load(config, name, revision=revision)
            processor = processors.read(name, revision)
        except (OSError, ValueError, RuntimeError, safetensors.SafetensorError) as error:
            raise UserError(
                f"model.name: {name} does not load as a Hugging Face segmenter "
                f"({first_line(error)}). Other names are timm/<encoder>, refinenet101, "
                "module:callable, FILE.py:callable and FILE.onnx."
            ) from None
        _check_classes(name, [config.id2label[index] for index in range(config.num_labels)], spec)
        processors.describe(processor, spec)
        if not processor and not settings.mean:
            logging.getLogger(__name__).warning(
                "%s has no preprocessor_config.json, so it gets ImageNet's normalisation. If that "
                "is wrong, add the file, or set model.mean and model.std.",
                name,
            )
        spec.name = Path(name).name if Path(name).is_dir() else name
        stored = config.to_dict().items()
        spec.huggingface_config = {k: v for k, v in stored if k not in _OF_THIS_MACHINE}
        network.find_sizes(spec, processors.fixed_size(processor, config))
        return network

    @classmethod
    def rebuild(cls, spec: Spec, weights: Mapping[str, Tensor], origin: Path, code: str) -> Adapter:
        config = inert_config(spec.huggingface_config or {})
        # Files before version 3 have no processor, and hold the in-memory names of their day.
        if spec.huggingface_processor is None:
            spec.huggingface_processor = {}
            return cls(BY_PIXEL[type(config)](config)).load(weights, origin)
        return _load(config, origin, weights)

    def weights(self) -> dict[str, Tensor]:
        """As `save_pretrained` names them, which later versions of transformers translate."""
        with tempfile.TemporaryDirectory() as folder:
            self.model.save_pretrained(folder)
            files = (
                safetensors.torch.load(f.read_bytes()) for f in Path(folder).glob("*.safetensors")
            )
            return {name: tensor for file in files for name, tensor in file.items()}

    def load(self, weights: Mapping[str, Tensor], origin: Path) -> Adapter:
        if fits(self.own_weights(), weights):
            return super().load(weights, origin)
        return _load(self.model.config, origin, fitted(self.weights(), weights, origin))

    def save_folder(self, folder: Path, spec: Spec, frame: Size) -> None:
        self.model.save_pretrained(folder)
        processor = processors.as_adapted(spec, frame)
        (folder / "preprocessor_config.json").write_text(json.dumps(processor, indent=2))

    def encoder_parameters(self) -> Iterator[nn.Parameter]:
        return (value for name, value in self.model.named_parameters() if "head" not in name)

    def forward(self, images: Tensor) -> tuple[Tensor, Tensor]:
        logits = self.model(pixel_values=images).logits
        coarse, features = self.tap.take() or (logits, logits)
        # DPT enlarges with aligned corners, which we would not repeat.
        return logits if self.model.config.model_type == "dpt" else coarse, features


class MaskClassifier(HuggingFace):
    """A class's score is the sum over queries of class probability times mask, as in the papers.

    Training on those scores needs no matching of queries to segments, and so no complete labels.
    """

    def encoder_parameters(self) -> Iterator[nn.Parameter]:
        named = self.model.named_parameters()
        return (
            value for name, value in named if name.removeprefix("model.").startswith(_ENCODER_PARTS)
        )

    def forward(self, images: Tensor) -> tuple[Tensor, Tensor]:
        output = self.model(pixel_values=images)
        # Masks are enlarged before they are summed, or their edges would blur. Losses need less.
        size = [side // (2 if self.training else 1) for side in images.shape[-2:]]
        with torch.autocast(images.device.type, enabled=False):
            classes = output.class_queries_logits.float().softmax(-1)[..., :-1]  # less "no object"
            masks = output.masks_queries_logits.float().contiguous()
            scores = images.new_full((), 1e-8)
            for likely, shapes in zip(
                *(x.split(_QUERIES_AT_ONCE, 1) for x in (classes, masks)), strict=True
            ):
                enlarged = F.interpolate(shapes, size, mode="bilinear").sigmoid()
                scores = scores + torch.einsum("bqc,bqhw->bchw", likely, enlarged)
        features = output.get("pixel_decoder_last_hidden_state")
        if features is None:  # EoMT has no pixel decoder, and its patches' tokens come last
            rows, columns = self.model.grid_size
            tokens = output.last_hidden_state[:, -rows * columns :]
            features = tokens.transpose(1, 2).unflatten(2, (rows, columns))
        return scores.log(), features


def _load(
    config: Any, origin: str | Path, weights: Mapping[str, Tensor] | None = None, **options: Any
) -> HuggingFace:
    """With the given `weights`, or else with those of the id or folder `origin`."""
    by_mask = config.model_type in _BY_MASK
    if not by_mask and type(config) not in BY_PIXEL:
        raise UserError(
            f"model.name: {origin} is a {config.model_type} model. Use one that transformers has "
            f"for semantic segmentation, or one of {', '.join(_BY_MASK)}."
        )
    architecture: Any = (UNIVERSAL if by_mask else BY_PIXEL)[type(config)]
    model, report = architecture.from_pretrained(
        origin if weights is None else None,
        config=config,
        state_dict=weights and dict(weights),
        output_loading_info=True,
        **options,
    )
    if missing := sorted(report["missing_keys"]):
        raise UserError(
            f"{origin} lacks {len(missing)} of its model's tensors, such as {missing[0]}. Use a "
            "model that was trained to segment, or upgrade transformers if a newer one saved it."
        )
    return (MaskClassifier if by_mask else HuggingFace)(model)


def _check_classes(name: str, theirs: list[str], spec: Spec) -> None:
    def plain(names: Any) -> list[str]:
        return ["".join(filter(str.isalnum, text.lower())) for text in names]

    unnamed = [f"label{index}" for index in range(len(spec.classes))]
    if not spec.mapping and plain(theirs) not in (plain(spec.classes), unnamed):
        raise UserError(
            f"classes: {name} predicts the {len(theirs)} classes {theirs}, not the "
            f"{len(spec.classes)} classes {list(spec.classes)}. "
            "List the model's, or set model.mapping."
        )
