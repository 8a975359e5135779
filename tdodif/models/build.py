"""Making a segmenter from the `model` settings, or again from its spec."""

import pkgutil
from pathlib import Path

from torch import nn

from tdodif.config.settings import model_family
from tdodif.data.classes import Classes
from tdodif.errors import UserError
from tdodif.models.segmenter import Segmenter, Spec

# Each family is imported only when it is used: transformers alone takes seconds.


def rebuild(spec: Spec) -> Segmenter:
    """The architecture, with weights that are about to be replaced."""
    if spec.huggingface_config:
        from tdodif.models.huggingface import from_config

        return Segmenter(from_config(spec.huggingface_config), spec)
    return Segmenter(_network(spec.name, len(spec.classes), pretrained=False), spec)


def create(name: str, classes: Classes, pretrained: bool) -> Segmenter:
    """A new model. Only a Hugging Face one is already trained to segment."""
    if model_family(name) == "huggingface":
        from tdodif.models.huggingface import from_pretrained

        return Segmenter(*from_pretrained(name, classes))
    network = _network(name, len(classes), pretrained)
    own = {key: getattr(network, key) for key in ("mean", "std") if hasattr(network, key)}
    spec = Spec(
        name=name,
        classes=classes.names,
        colours=classes.colours,
        pretrained_encoder=pretrained,
        **own,
    )
    return Segmenter(network, spec)


def _network(name: str, class_count: int, pretrained: bool) -> nn.Module:
    match model_family(name):
        case "timm":
            from tdodif.models.encoder_decoder import EncoderDecoder

            return EncoderDecoder(name.removeprefix("timm/"), class_count, pretrained)
        case "refinenet":
            from tdodif.models.checkpoints import load_weights
            from tdodif.models.encoders import timm_model
            from tdodif.models.refinenet import RefineNet

            network = RefineNet(class_count)
            if pretrained:
                encoder = timm_model("resnet101.tv_in1k", pretrained=True, num_classes=0)
                load_weights(network, network.state_dict() | encoder.state_dict(), Path(name))
            return network
    try:
        return pkgutil.resolve_name(name)(class_count)
    except (ImportError, AttributeError, TypeError, ValueError) as error:
        raise UserError(
            f"model.name: cannot call {name}({class_count}) ({error}). It must be importable, "
            "and take the number of classes."
        ) from None
