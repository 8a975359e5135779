"""Round 0 as the `model` settings describe it, on the CPU and before any training."""

from pathlib import Path

from tdodif.config.model import Model
from tdodif.data.classes import Classes
from tdodif.errors import UserError
from tdodif.models.checkpoints import read_weights
from tdodif.models.families import adapter_of
from tdodif.models.model_file import load_model, read_spec
from tdodif.models.segmenter import Segmenter
from tdodif.models.spec import Spec


def initial_model(settings: Model, classes: Classes) -> Segmenter:
    checkpoint = Path(settings.checkpoint) if settings.checkpoint else None
    if checkpoint and read_spec(checkpoint):
        stored = load_model(checkpoint, "cpu", allow_import=settings.name)
        network, spec = stored.network, stored.spec
        if spec.classes != classes.names and not settings.mapping:
            raise UserError(
                f"classes: {checkpoint} predicts the {len(spec.classes)} classes "
                f"{list(spec.classes)}, not the {len(classes)} classes {list(classes.names)}. "
                "Set `classes` to the model's, or set model.mapping."
            )
        _set_classes(spec, settings, classes)
    else:
        stored, spec = None, Spec(name=settings.name, classes=(), colours=())
        _set_classes(spec, settings, classes)
        spec.pretrained_encoder = settings.pretrained or settings.is_trained
        network = adapter_of(settings.family).create(settings, spec)
        if checkpoint:
            network = network.load(read_weights(checkpoint), checkpoint)

    spec.mean, spec.std = settings.normalisation or (spec.mean, spec.std)
    spec.bgr = settings.channels == "bgr" if settings.channels else spec.bgr
    spec.long_side = settings.long_side or spec.long_side
    spec.frozen_encoder = False
    _check_outputs(Segmenter(network, spec.model_copy(update=_BARE)), spec)
    model = Segmenter(network, spec)
    if stored and stored.correlation:
        model.correlation = stored.correlation
    foundation = network.is_transformer and spec.pretrained_encoder
    if foundation if settings.freeze_encoder is None else settings.freeze_encoder:
        model.freeze_encoder()
    return model


_BARE = {"mapping": None, "correlation_channels": None}


def _set_classes(spec: Spec, settings: Model, classes: Classes) -> None:
    spec.classes, spec.colours = classes.names, classes.colours
    if settings.mapping:
        spec.mapping = tuple(
            None if c is None else classes.names.index(c) for c in settings.mapping
        )


def _check_outputs(bare: Segmenter, spec: Spec) -> None:
    count = bare.probe().logits.shape[1]
    if count != spec.output_count and spec.mapping:
        raise UserError(
            f"model.mapping: has {spec.output_count} entries, but {spec.name} has {count} outputs. "
            "Give a class, or null, for each."
        )
    if count != spec.output_count:
        raise UserError(
            f"classes: {spec.name} predicts {count} classes, not {spec.output_count}. "
            "Set model.mapping, with a class or null for each."
        )
