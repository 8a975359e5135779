"""A Hugging Face image processor's settings, into a spec and back out."""

import json
from typing import Any

import numpy as np
import transformers
from transformers.utils import cached_file

from tdodif.data.images import Size
from tdodif.models.sizes import Sizes
from tdodif.models.spec import Spec

Processor = dict[str, Any]

_OF_MASK_CLASSIFIERS = {
    "maskformer": "MaskFormerImageProcessor",
    "mask2former": "Mask2FormerImageProcessor",
    "eomt": "EomtImageProcessor",
    "eomt_dinov3": "EomtImageProcessor",
}


def read(name: str, revision: str | None) -> Processor:
    """With its class's defaults filled in. Empty if the model has none."""
    optional: Any = {"revision": revision, "_raise_exceptions_for_missing_entries": False}
    files = "preprocessor_config.json", "processor_config.json"
    if not any(cached_file(name, file, **optional) for file in files):
        return {}
    options: Any = {"revision": revision, "trust_remote_code": False}
    text = transformers.AutoImageProcessor.from_pretrained(name, **options).to_json_string()
    return {key: value for key, value in json.loads(text).items() if key != "auto_map"}


def describe(processor: Processor, spec: Spec) -> None:
    spec.huggingface_processor = processor
    if processor:
        # It computes (pixel * rescale - mean) / std, and ours takes pixel / 255.
        unit = 255 * (processor["rescale_factor"] if processor.get("do_rescale") else 1)
        for key, neutral in (("mean", 0), ("std", 1)):
            values = processor[f"image_{key}"] if processor.get("do_normalize") else neutral
            setattr(spec, key, tuple((np.broadcast_to(values, 3) / unit).tolist()))
        spec.bgr = bool(processor.get("do_flip_channel_order"))


def fixed_size(processor: Processor, config: Any) -> Sizes | None:
    """For a model that takes one size alone: what its processor does with other frames."""
    if config.model_type.startswith("eomt"):
        return Sizes(only=(config.image_size, config.image_size), fit="split")
    size = processor.get("size") or {}
    if size.get("height") and size["height"] == size.get("width"):
        return Sizes(only=(size["height"], size["width"]))
    side = getattr(config, "image_size", None)
    return Sizes(only=(side, side)) if isinstance(side, int) else None


def as_adapted(spec: Spec, frame: Size) -> Processor:
    """The model's own processor, set to feed it frames of size `frame` as tdodif did."""
    kind = _OF_MASK_CLASSIFIERS.get((spec.huggingface_config or {})["model_type"])
    processor = {"image_processor_type": kind or "SegformerImageProcessor"} | (
        spec.huggingface_processor or {}
    )
    changes: Processor = {"do_center_crop": False} if "do_center_crop" in processor else {}
    given = spec.model_copy()
    describe(spec.huggingface_processor or {}, given)
    if not spec.huggingface_processor or (given.mean, given.std) != (spec.mean, spec.std):
        changes |= {"do_rescale": True, "rescale_factor": 1 / 255, "do_normalize": True}
        changes |= {"image_mean": spec.mean, "image_std": spec.std}
    height, width = spec.sizes.only or spec.working_size(frame)
    if spec.sizes.fit == "split":
        size = {"shortest_edge": height, "longest_edge": None}
        changes |= {"do_resize": True, "size": size, "do_split_image": True, "do_pad": False}
    elif spec.sizes.only or spec.long_side:
        changes |= {"do_resize": True, "size": {"height": height, "width": width}}
    else:
        changes["do_resize"] = False
    return processor | changes
