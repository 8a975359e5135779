"""One adapter for each family of models. A family's quirks end there."""

import pkgutil

from tdodif.models.families.adapter import Adapter

# Each is imported only when it is used: transformers alone takes seconds.
_ADAPTERS = {
    "timm": "timm_encoder:EncoderDecoder",
    "refinenet": "refinenet:RefineNetAdapter",
    "huggingface": "huggingface:HuggingFace",
    "callable": "own_code:OwnCode",
    "onnx": "onnx_graph:OnnxGraph",
}


def adapter_of(family: str) -> type[Adapter]:
    return pkgutil.resolve_name(f"{__name__}.{_ADAPTERS[family]}")
