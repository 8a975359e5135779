"""From what the user wrote to a complete, valid `Config`."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from pydantic import ValidationError

from tdodif.config.base import describe, merge, suggest
from tdodif.config.recipes import RECIPES
from tdodif.config.settings import Config
from tdodif.errors import UserError

__all__ = ["Config", "resolve"]


def resolve(given: Mapping[str, Any]) -> Config:
    """Lay `given` over its recipe and the defaults. Raises UserError with every problem found."""
    # A group with nothing under it, or switched off by `--config source=null`.
    empty = [key for key, value in given.items() if value in (None, "null", "None")]
    recipe = str(given.get("recipe", "recommended"))
    settings = merge(RECIPES.get(recipe, {}), {k: v for k, v in given.items() if k not in empty})
    if "teacher" in empty or recipe != "recommended":
        settings["teacher"] = None
    try:
        root = str(given.get("data_root", ""))
        return Config.model_validate(settings, context={"data_root": root})
    except ValidationError as error:
        raise UserError(*describe(error)) from None


def conflicts(config: Config) -> Iterator[str]:
    """Settings that are each valid, but not together."""
    classes, train = config.class_set, config.train
    if not config.source and not config.model.is_trained:
        yield "source: is needed to train round 0. Give one, or a trained `model.checkpoint`."
    if not config.source and (train.mix_weight or config.fog.densities):
        yield "source: is needed by train.mix_weight (recipe: corda) and fog.densities. Give one."
    if not config.source and not train.target_weight and not train.mix_weight:
        yield "train.target_weight: without a source, 0 leaves no labels to train on. Raise it."
    if mapping := config.model.mapping:
        yield from _no_classes("model", mapping, classes.names)
        if unused := [name for name in classes.names if name not in mapping]:
            yield f"model.mapping: no output stands for {', '.join(unused)}. Every class needs one."
    if config.labelled and train.mix_weight:
        yield "labelled: class mixing (recipe: corda) cannot use it. Give it as a further `source`."
    if train.depth_weight and not train.mix_weight:
        yield "train.depth_weight: guides class mixing. Set train.mix_weight too."
    if len(set(classes.colours)) != len(classes) or len(classes.colours) != len(classes):
        yield f"palette: needs {len(classes)} different colours, one for each class."
    for key, dataset in config.datasets.items():
        yield from _no_classes(key, dataset.mapping.values(), classes.names)
        public = (dataset.root and not dataset.encoding) or dataset.encoding == "label_ids"
        if public and len(classes) != 19 and key != "target" and not dataset.mapping:
            yield (
                f"{key}: has 19 classes, not {len(classes)}. Set `classes: cityscapes`, or give "
                "it a `mapping`."
            )
        if dataset.choose and dataset.choose.clear and key != "target":
            yield f"{key}.choose.clear: is for the target. List these stretches under `use`."
        labelled = dataset.labels or dataset.root or key.startswith("test")
        if key != "target" and labelled and (dataset.bonnet_rows or dataset.bonnet_mask):
            yield f"{key}: has labels, and so needs no bonnet. Label those pixels 255 instead."


def _no_classes(key: str, mapped: Iterable[str | None], names: Sequence[str]) -> Iterator[str]:
    for name in dict.fromkeys(name for name in mapped if name not in (None, *names)):
        nearest = suggest(str(name), dict.fromkeys(names)).replace("keys", "classes")
        yield f"{key}.mapping: `{name}` is none of `classes`. {nearest}"
