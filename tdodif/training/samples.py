"""Training batches. Each is a pure function of its index, so any process can make any of them."""

import zlib
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import numpy as np
from torch.utils.data import default_collate

from tdodif.config.settings import Augment
from tdodif.data.bonnet import Hide
from tdodif.data.classes import IGNORE, Classes
from tdodif.data.images import Size, image_size, read_image, resize_map
from tdodif.data.manifest import Frame, spread
from tdodif.labels.temporal import NO_MATCH, match_pixels
from tdodif.models.spec import Spec
from tdodif.store import DEPTH, FLOW, LABELS, SUPERPIXELS
from tdodif.training.correspondences import choose_correspondences
from tdodif.training.loop import Batch
from tdodif.training.losses import NO_SUPERPIXEL
from tdodif.training.restyle import MEASURED_SIDE, measurable, restyle
from tdodif.training.views import View
from tdodif.training.weather import degrade
from tdodif.truth import labels_of

LABEL_STRIDE = 2  # losses look at every second pixel, which is still finer than the logits
_LOOKS = 128  # target frames to restyle after, which each loader holds
_LEAST_VIEWS, _LEAST_IN_ALL = 3, 400  # of each frame and of a domain, where views are reused

Sample = dict[str, np.ndarray]


@dataclass
class Crops:
    """Views of one domain's frames. Images are (3, H, W) uint8; maps are LABEL_STRIDE coarser."""

    frames: Sequence[Frame]
    spec: Spec
    augment: Augment
    depth: Mapping[str, Path] = field(default_factory=dict)  # by data set

    def draw(self, index: int, seed: Sequence[int]) -> Sample:
        """Sample `index` of an endless stream that shuffles the frames anew in each epoch."""
        epoch, position = divmod(index, len(self.frames))
        order = np.random.default_rng([*seed, epoch]).permutation(len(self.frames))
        frame = self.frames[order[position]]
        rng = view_rng = np.random.default_rng([*seed, epoch, position + 1])
        if self.augment.views:  # the same ones under any seed
            name = zlib.crc32(frame.name.encode(errors="surrogateescape"))
            view_rng = np.random.default_rng([name, int(rng.integers(self.augment.views))])
        size = image_size(frame.image)
        view = View.draw(
            view_rng, self.spec.working_size(size), self.augment.crop, self.augment.zoom
        )
        sample = self._annotate(frame, size, view, rng)
        sample["image"] = self._show(frame, view, view_rng).transpose(2, 0, 1)
        if self.depth:
            metres = DEPTH.read(self.depth[frame.dataset], frame)
            sample["depth"] = _coarse(view, metres, np.nan)
        return sample

    def _annotate(self, frame: Frame, size: Size, view: View, rng: np.random.Generator) -> Sample:
        return {}

    def _show(self, frame: Frame, view: View, rng: np.random.Generator) -> np.ndarray:
        return view.of_file(frame.image)


@dataclass(kw_only=True)
class SourceCrops(Crops):
    classes: Classes
    restyled: float = 0  # the share of crops that take the look of one of these frames:
    looks: Sequence[Frame] = ()
    _examples: dict[str, np.ndarray] = field(default_factory=dict)  # of those, by path

    def labels_of(self, frame: Frame) -> np.ndarray:
        return labels_of(frame, self.classes)

    def _annotate(self, frame: Frame, size: Size, view: View, rng: np.random.Generator) -> Sample:
        return {"labels": _coarse(view, self.labels_of(frame), IGNORE)}

    def _show(self, frame: Frame, view: View, rng: np.random.Generator) -> np.ndarray:
        # A stream of its own, so that a view that is left plain is the same in every job.
        if self.restyled and (own := rng.spawn(1)[0]).random() < self.restyled:
            looks = spread(self.looks, _LOOKS)
            if (look := looks[int(own.integers(len(looks)))].image) not in self._examples:
                self._examples[look] = measurable(read_image(look, (1, MEASURED_SIDE)))
            image = read_image(frame.image, at_least=view.scaled)
            return view.of_window(
                restyle(image, self._examples[look], own, view.window(image.shape))
            )
        crop = view.of_file(frame.image)
        return degrade(crop, rng) if rng.random() < self.augment.weather else crop


@dataclass(kw_only=True)
class TargetCrops(Crops):
    """Reads the stores that it is given, and never a frame's true label."""

    hide: Hide | None = None
    labels: Path | None = None
    superpixels: Path | None = None
    flow: Path | None = None
    flow_threshold: float = 0.5

    @cached_property
    def _by_name(self) -> dict[str, Frame]:
        return {frame.name: frame for frame in self.frames}

    def _annotate(self, frame: Frame, size: Size, view: View, rng: np.random.Generator) -> Sample:
        road_scene = np.ones(size, np.uint8)
        if self.hide:
            self.hide(frame, road_scene, 0)
        sample = {"usable": _coarse(view, road_scene, 0).astype(bool)}
        if self.superpixels:
            ids = _coarse(view, SUPERPIXELS.read(self.superpixels, frame), 0).astype(np.int32)
            sample["superpixels"] = np.where(sample["usable"], ids, NO_SUPERPIXEL)
        if self.labels:
            steps = LABELS.read(self.labels, frame, "final", *["prediction"] * bool(self.flow))
            sample["labels"] = _coarse(view, steps["final"], IGNORE)
            if self.flow:
                sample |= self._pair(self.flow, frame, steps["prediction"], view, rng)
        return sample

    def _pair(
        self, store: Path, frame: Frame, predicted: np.ndarray, view: View, rng: np.random.Generator
    ) -> Sample:
        flow = FLOW.find(store, frame) if frame.near else None
        if flow is None:
            matches, near_frame = np.full(predicted.shape, NO_MATCH, np.int32), frame
        else:
            matches = match_pixels(flow, self.flow_threshold, predicted.shape)
            near_frame = self._by_name[frame.near]
        points, near_view = choose_correspondences(rng, matches, predicted, view)
        near = near_view.of_file(near_frame.image)
        return {"near": near.transpose(2, 0, 1), **points._asdict()}


def fit_crops(*domains: Crops, reused: bool = False) -> None:
    """Give all one crop that fits their usual frames: padding wastes time and skews batch norm.

    If views are to be `reused`, each domain gets enough of them to cover its frames.
    """
    sizes = list(map(_usual_size, domains))
    crop = np.minimum(domains[0].augment.crop, np.min(sizes, axis=0))
    rule = domains[0].spec.sizes
    if rule.only and rule.fit != "windows":  # any other crop would be resized to this
        crop = np.array(rule.only)
    elif rule.multiple < crop.min():
        crop -= crop % rule.multiple
    for crops, size in zip(domains, sizes, strict=True):
        covering = round(4 / 3 * size.prod() / crop.prod())
        enough = max(_LEAST_VIEWS, covering, _LEAST_IN_ALL // len(crops.frames))
        views = crops.augment.views or (enough if reused else None)
        crops.augment = crops.augment.model_copy(
            update={"crop": tuple(crop.tolist()), "views": views}
        )


def _usual_size(crops: Crops) -> np.ndarray:
    sizes = [crops.spec.working_size(image_size(f.image)) for f in spread(crops.frames, 15)]
    return np.median(sizes, axis=0).astype(int)


def _coarse(view: View, values: np.ndarray, outside: float) -> np.ndarray:
    height, width = (-(-side // LABEL_STRIDE) for side in view.crop)
    return resize_map(view.of_map(values, outside), (height, width))


def labelled_crops(
    frames: Sequence[Frame], spec: Spec, augment: Augment, classes: Classes
) -> SourceCrops:
    """Of frames that are in the target's weather already, and too few for a set number of views."""
    plain = augment.model_copy(update={"weather": 0, "views": None})
    return SourceCrops(frames, spec, plain, classes=classes)


@dataclass
class Batches:
    domains: Mapping[str, Crops]  # some of "target", "source" and "labelled"
    size: int
    seed: Sequence[int]

    def __call__(self, index: int) -> Batch:
        """Labelled crops join the source's, since both have true labels."""
        samples: dict[str, list[Sample]] = defaultdict(list)
        draws = range(index * self.size, (index + 1) * self.size)
        for stream, (name, crops) in enumerate(self.domains.items()):
            part = "source" if name == "labelled" else name
            samples[part] += (crops.draw(draw, [*self.seed, stream]) for draw in draws)
        return {part: default_collate(each) for part, each in samples.items()}
