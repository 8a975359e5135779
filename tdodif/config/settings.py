"""Every setting, its default and its meaning. The defaults are `recipe: recommended`."""

import math
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import Field, field_validator, model_validator

from tdodif.config.base import (
    Count,
    DataPath,
    OneOrMore,
    Rate,
    Settings,
    Share,
    Side,
    Weight,
)
from tdodif.config.datasets import Dataset
from tdodif.config.model import Model
from tdodif.data.classes import MAX_CLASSES, Classes, resolve_classes

MAX_SUPERPIXELS = 20_000  # three times as many ids still fit in uint16
# 0.573: PDC-Net's narrowest error distribution puts only this much within one pixel.
PDCNET_MAX_CONFIDENCE = (1 - math.exp(-math.sqrt(2))) ** 2

Byte = Annotated[int, Field(ge=0, le=255)]
Natural = Annotated[int, Field(ge=0)]
Zoom = Annotated[float, Field(ge=0.25, le=4)]
Portion = Annotated[float, Field(gt=0, le=1)]
OptimizerName = Literal["adam", "muon", "sgd"]


class Augment(Settings):
    crop: tuple[Side, Side] = (512, 512)
    """Height and width of training crops at the working resolution; less if frames are smaller."""
    zoom: tuple[Zoom, Zoom] = (0.75, 1.35)
    """The range of random rescaling."""
    weather: Share = 0.5
    """The share of source crops that get random haze, darkness, colour casts and noise."""
    views: Count | None = None
    """Reuse this many augmentations of each frame. By default a frozen encoder on a CPU gets three
    or more, so that its features can be remembered, and otherwise every one is new."""


class Optimiser(Settings):
    DEFAULT_LR: ClassVar[float] = 2e-3

    batch_size: Count = 2
    """Crops per step and process, from each of source and target."""
    optimizer: OptimizerName = "adam"
    """Adam and Muon decouple their weight decay, and take the same `lr`."""
    lr: Rate | None = None
    """The learning rate. By default 0.002 for a timm model, and 0.0001 for any other, or up to
    0.0005 for a callable's network of under 25 million weights."""
    encoder_lr_factor: Share = 0.1
    """A pretrained encoder's rate, relative to `lr`."""
    momentum: Annotated[float, Field(ge=0, lt=1)] = 0.9
    """The momentum, which for Adam is its first beta."""
    weight_decay: Weight = 0.05
    """Weight decay."""
    lr_decay: Weight = 1.0
    """The power of the rate's decay to zero over the job. 0 keeps it constant."""
    class_balance: Share = 0.25
    """In the source loss, a class weighs its share of the labels to the power of minus this."""
    dice_weight: Weight = 1.0
    """Adds a Dice term to the losses on true and pseudo labels, which makes small classes count."""


class Pretrain(Optimiser):
    DEFAULT_LR: ClassVar[float] = 1e-2

    steps: Count = 2000
    """Steps on the source for round 0."""
    batch_size: Count = 4
    """Crops per step and process."""
    optimizer: Literal[OptimizerName, None] = None  # type: ignore[assignment]
    """By default `muon` if the encoder is frozen, and otherwise `adam`."""
    lr: Rate | None = None
    """The learning rate. By default 0.01 for a timm model, and 0.0005 for any other."""
    encoder_lr_factor: Share = 0.03
    """A pretrained encoder's rate, relative to `lr`."""


class Teacher(Pretrain):
    name: Annotated[str, Field(pattern="^timm/")] = Model().name
    """The encoder that stays frozen under a light decoder. `teacher: null` does without one."""
    pretrained: bool = True
    """Start that encoder from its published weights."""
    long_side: Side = 672
    """The teacher sees frames resized to this longer side."""
    crop: tuple[Side, Side] = (336, 448)
    """Height and width of its training crops."""
    steps: Count = 500
    """Steps on the source."""
    optimizer: OptimizerName = "muon"
    """Muon needs far fewer steps here than Adam."""
    weight_decay: Weight = 0.5
    """It is strong, so that the teacher learns the classes and not the model's mistakes."""
    student: Annotated[str, Field(pattern="^timm/")] = "timm/resnet18.a1_in1k"
    """What the rounds train if the model is an ONNX file. It first learns as the teacher does."""


class Rehearse(Optimiser):
    steps: Natural | None = None
    """Before it labels anything, round 0's model trains for this many steps on source crops that
    have the target's look. By default an eighth of `pretrain.steps` if the source has labels."""
    batch_size: Count = 4
    """Crops per step and process."""


class Train(Optimiser):
    epochs: Annotated[float, Field(gt=0)] | None = None
    """Passes over the target per round. By default 2, but at least 200 steps."""
    steps: Natural | None = None
    """Steps per round, instead of `epochs`. 0 leaves only what `batch_norm` does."""
    optimizer: Literal[OptimizerName, None] = None  # type: ignore[assignment]
    """By default `muon` with a teacher, and otherwise `adam`."""
    encoder_lr_factor: Share | None = None  # type: ignore[assignment]
    """A pretrained encoder's rate, relative to `lr`. By default 0.5 with a teacher, and otherwise
    0.1."""
    batch_norm: Literal["joint", "target", "frozen", None] = None
    """`joint` normalises source and target crops as one batch. `target` normalises each by itself,
    and ends by re-estimating the statistics on the target. `frozen` keeps them. By default `joint`
    if the source has labels, and otherwise `frozen`."""
    average: bool | None = None
    """Round N's model is the mean over the steps of rounds 1 to N, rather than the last step's.
    By default, only without a teacher. With one, round N trains at 1/N of `lr` instead."""
    restyle: Share = 0.5
    """The share of source crops that take a random target frame's local colour and contrast,
    and a camera's noise."""
    target_weight: Weight = 1.0
    """Of the loss on pseudo labels (alpha_t in Eq. 1)."""
    spatial_weight: Weight = 0.0
    """Of the superpixel similarity loss (Eq. 14)."""
    temporal_weight: Weight = 0.0
    """Of the contrastive loss between frames (Eq. 15)."""
    kl_weight: Weight = 0.0
    """Of CRST's regulariser, which discourages overconfidence on pseudo labels."""
    mix_weight: Weight = 0.0
    """Of DACS: source classes pasted on target crops that an averaged teacher labels."""
    depth_weight: Weight = 0.0
    """Of CorDA's source depth loss. Above 0, the model gains the task feature correlation module
    and mixed pixels are weighted by depth discrepancy."""
    warm_up: Share = 0.1
    """With depth: the share of a round in which the teacher uses its initial semantics."""


class PseudoLabels(Settings):
    zooms: Annotated[list[Zoom], Field(min_length=1, max_length=8)] = Field(default=[1, 1.35])
    """The teacher, or the model where it labels alone, averages its logits at these zooms. Every
    second is also mirrored."""
    portion: Portion = 0.9
    """The most confident share of each class's pixels that is kept (p in Eq. 3)."""
    floor: Annotated[float, Field(ge=0, lt=1)] = 0
    """A less likely prediction is neither kept nor labelled by spatial diffusion. This can starve
    the classes that the model is unsure of."""
    diffusion: list[Literal["temporal", "spatial"]] = Field(default=["temporal", "spatial"])
    """The steps, in order: either order, one, or []."""
    renormalise: bool | None = None
    """Before it labels, the model moves its batch-norm statistics halfway to those of the
    unlabelled source, or else of the target. By default, unless the whole source has labels."""

    @field_validator("diffusion")
    @classmethod
    def _each_once(cls, steps: list[str]) -> list[str]:
        if len(set(steps)) < len(steps):
            raise ValueError("name each step once at most.")
        return steps


class Subset(Settings):
    fraction: Portion = 1.0
    """Adapt on this share of each target sequence, from its start."""
    first_round: dict[str, Count] = Field(default={})
    """Splits or sequences that join late: `{medium: 3}` adapts on light fog alone until round 3."""


class Superpixels(Settings):
    count: Annotated[int, Field(ge=1, le=MAX_SUPERPIXELS)] = 500
    """About how many per frame (K)."""


class Flow(Settings):
    method: Literal["dis", "pdcnet", "raft"] = "dis"
    """`dis` needs no weights and no GPU."""
    threshold: Annotated[float, Field(ge=0, lt=1)] = 0.5
    """Flow is trusted where its confidence is above this (T in Eq. 7)."""
    weights: DataPath | None = None
    """PDC-Net's or PDC-Net+'s checkpoint. RAFT downloads torchvision's by default."""
    max_side: Side = 960
    """Larger frames are shrunk to this longer side for matching."""

    @model_validator(mode="after")
    def _keeps_something(self) -> Self:
        if self.method == "pdcnet" and self.threshold >= PDCNET_MAX_CONFIDENCE:
            raise ValueError(
                f"threshold {self.threshold} would keep nothing, since PDC-Net's confidence never "
                f"exceeds {PDCNET_MAX_CONFIDENCE:.3f}. Lower flow.threshold."
            )
        return self

    @property
    def network(self) -> Flow | None:
        """Just the settings that name a network, if the method has one."""
        return None if self.method == "dis" else Flow(method=self.method, weights=self.weights)


class ToLabel(Settings):
    frames: Annotated[int, Field(ge=1, le=1000)] = 10
    """How many frames `roundN/to_label` proposes to label for training."""
    test_frames: Annotated[int, Field(ge=0, le=1000)] = 4
    """How many more it sets aside, away from those, for a test set."""


class Fog(Settings):
    densities: OneOrMore[Weight] = Field(default=[])
    """Train on the source in fog rendered from its depth, at each of these attenuations per
    metre. 0 keeps the clear frames too."""


class Compute(Settings):
    shard_size: Count = 256
    """Frames per job. Changes no result."""
    use_gpus: bool = True
    """Networks run on a GPU if there is one, and their cluster jobs ask for one."""
    train_processes: Annotated[int, Field(ge=1, le=16)] = 1
    """GPUs (or CPU processes) that share a training job. Multiplies the batch."""
    train_threads: Count = 1
    """Threads per process for the network in CPU training. Rounding depends on this number, so it
    is a setting and does not follow `--cores`."""


class Sweep(Settings):
    variants: dict[str, dict[str, Any]] = Field(default={})
    """Named changes to this config. Each may have a `sweep` of its own for the keys below."""
    grid: dict[str, Annotated[list[Any], Field(min_length=1)]] = Field(default={})
    """Dotted keys and their values. Every variant runs with every combination."""
    seeds: OneOrMore[Natural] = Field(default=[])
    """Every variant runs with each of these seeds."""
    last_round: Natural | None = None
    """Stop a variant here, whichever round is asked for."""


class Config(Settings):
    data_root: str = "."
    """Other relative paths start here, and this one starts at Snakemake's `--directory`."""
    classes: str | list[str] = "cityscapes"
    """`cityscapes`, `camvid`, or the names in id order."""
    palette: list[tuple[Byte, Byte, Byte]] | None = None
    """Each class's colour, for reading colour labels and for pictures."""
    source: OneOrMore[Dataset] = Field(default=[])
    """Clear-weather footage, with or without labels: one data set or a list. Without any, the
    clearest part of the target serves."""
    target: Dataset
    """The footage to adapt to. Its labels are optional and only feed `label_quality.csv`."""
    labelled: Dataset | None = None
    """A few frames like the target's, with true labels that train the teacher and the model."""
    test: dict[str, Dataset] = Field(default={})
    """Named labelled data sets for `eval.csv`."""
    allow_test_in_target: bool = False
    """Adapt on images that are also scored, as the paper does on Foggy Driving."""
    recipe: Literal["recommended", "paper", "corda"] = "recommended"
    """A named set of defaults for `rehearse`, `pseudo_labels` and `train`. Explicit keys win. Only
    `recommended` has a teacher, and takes a source without labels."""
    seed: Natural = 0
    """Of initial weights, sampling and augmentation."""
    model: Model = Model()
    augment: Augment = Augment()
    pretrain: Pretrain = Pretrain()
    teacher: Teacher | None = Teacher()
    rehearse: Rehearse = Rehearse()
    subset: Subset = Subset()
    pseudo_labels: PseudoLabels = PseudoLabels()
    superpixels: Superpixels = Superpixels()
    flow: Flow = Flow()
    train: Train = Train()
    to_label: ToLabel = ToLabel()
    fog: Fog = Fog()
    compute: Compute = Compute()
    sweep: Sweep = Sweep()

    @field_validator("test", mode="before")
    @classmethod
    def _without_removed(cls, sets: Any) -> Any:
        """A variant drops a test set by giving it as null."""
        return {k: v for k, v in sets.items() if v is not None} if isinstance(sets, dict) else sets

    @field_validator("classes")
    @classmethod
    def _valid_classes(cls, names: str | list[str]) -> str | list[str]:
        if isinstance(names, str) and names not in ("cityscapes", "camvid"):
            raise ValueError(f"use cityscapes, camvid or a list of names, not {names!r}.")
        if isinstance(names, list) and not 2 <= len(names) <= MAX_CLASSES:
            raise ValueError(f"list from 2 to {MAX_CLASSES} classes, not {len(names)}.")
        if isinstance(names, list) and len({*names, "mean"}) <= len(names):
            raise ValueError("names must differ from each other and from `mean`.")
        return names

    @property
    def class_set(self) -> Classes:
        return resolve_classes(self.classes, self.palette)

    @property
    def sources(self) -> dict[str, Dataset]:
        """By key, as `datasets` has them."""
        several = len(self.source) > 1
        return {f"source.{i}" if several else "source": data for i, data in enumerate(self.source)}

    @property
    def datasets(self) -> dict[str, Dataset]:
        """Every data set by the dotted key that messages and the manifest know it by."""
        tests = {f"test.{name}": data for name, data in self.test.items()}
        labelled = {"labelled": self.labelled} if self.labelled else {}
        return {**self.sources, "target": self.target, **labelled, **tests}

    @property
    def uses_flow(self) -> bool:
        return "temporal" in self.pseudo_labels.diffusion or self.train.temporal_weight > 0

    @property
    def flow_network(self) -> Flow | None:
        return self.flow.network if self.uses_flow else None

    @property
    def given_model(self) -> Model | None:
        """`model`, unless it is just the default, which is known to work."""
        return self.model if self.model.is_trained or self.model.name != Model().name else None

    @property
    def can_train(self) -> bool:
        """An ONNX file cannot, but the teacher's student can in its place."""
        return self.model.family != "onnx" or self.teacher is not None

    def needs_depth(self, key: str) -> bool:
        if key in self.sources:
            return bool(self.train.depth_weight or self.fog.densities)
        return key == "target" and self.train.depth_weight > 0
