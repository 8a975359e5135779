"""The settings that describe one data set."""

from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, Field, field_validator, model_validator

from tdodif.config.base import Count, DataPath, OneOrMore, Rate, Settings, Side, Weight
from tdodif.contents import BY_CONTENT
from tdodif.data.bonnet import Bonnet
from tdodif.data.legend import stored_key
from tdodif.data.spans import Span

# layout: (the keys that it needs, the keys that it may have)
_LAYOUT_KEYS: dict[str, tuple[set[str], set[str]]] = {
    "folder": ({"images"}, {"labels", "right", "frame_rate"}),
    "csv": ({"manifest"}, set()),
    "cityscapes": ({"root"}, {"split"}),
    "foggy_cityscapes": ({"root"}, {"split", "beta"}),
    "foggy_zurich": ({"root"}, {"split"}),
    "foggy_driving": ({"root"}, {"split"}),
    "acdc": ({"root"}, {"split", "condition"}),
    "bdd100k": ({"root"}, {"split"}),
    "mapillary": ({"root"}, {"split"}),
    "gta5": ({"root"}, set()),
    "synthia": ({"root"}, set()),
    "street": (set(), {"street"}),
}
_OF_SOME_LAYOUTS = {key for keys in _LAYOUT_KEYS.values() for key in keys[0] | keys[1]}
_FOOTAGE = ("folder", "csv", "foggy_zurich", "acdc", "street")

Spans = OneOrMore[Annotated[str, AfterValidator(lambda text: Span.parse(text) and text)]]


class Street(Settings):
    seed: Annotated[int, Field(ge=0)] = 0
    """Which street."""
    frames: Annotated[int, Field(ge=1, le=100_000)] = 48
    """How many frames to render, about a metre apart."""
    size: tuple[Side, Side] = (128, 192)
    """Height and width."""
    fog: Weight = 0.0
    """Attenuation per metre. Visibility is 3 divided by this."""


class Depth(Settings):
    method: Literal["monocular", "files", "stereo", "model"] = "monocular"
    """Self-supervision on the sequences, your own files, stereo pairs, or a Hugging Face model."""
    folder: DataPath | None = None
    """For `files`: mirrors the images. Cityscapes, SYNTHIA and the street find their own."""
    encoding: Literal[
        "metres", "centimetres", "millimetres", "cityscapes_disparity", "normalised_disparity", None
    ] = None
    """For `files`: what the numbers mean. Needed with `folder`."""
    camera: DataPath | None = None
    """A camera file in Cityscapes' JSON form, or a folder of them that mirrors the images."""
    field_of_view: Annotated[float, Field(gt=1, lt=179)] = 60.0
    """Degrees across the image, where there is no camera file."""
    baseline: Annotated[float, Field(gt=0)] | None = None
    """Metres between a stereo pair's cameras, where there is no camera file."""
    model: Annotated[str, BY_CONTENT] = "depth-anything/Depth-Anything-V2-Small-hf"
    """For `model`: a Hugging Face id or folder."""
    encoder: str = "resnet50.a1_in1k"
    """For `monocular`: a timm encoder."""
    pretrained: bool = True
    """For `monocular`: start the encoder from its published weights."""
    steps: Count = 20_000
    """For `monocular`: training steps."""
    size: tuple[Side, Side] = (256, 448)
    """For `monocular`: the height and width at which the network sees frames."""
    lr: Rate = 2e-4
    """For `monocular`: the decoders' rate. A pretrained encoder gets a tenth."""


class Choose(Settings):
    budget: Count | None = None
    """The most frames to keep, spread over all the footage. By default 2,000 of a target and 1,000
    of a source without labels, and no limit outside `recipe: recommended`."""
    skip: Spans = Field(default=[])
    """Stretches to leave out. Each is a video, folder or frame, and may end in times:
    `card/a.mp4 1:10-2:30`."""
    use: Spans = Field(default=[])
    """Stretches that belong to this data set whatever they look like, within the budget."""
    clear: Spans = Field(default=[])
    """Stretches of a target that are in clear weather, whatever they look like."""


class Dataset(Settings):
    layout: Literal[
        "folder",
        "csv",
        "cityscapes",
        "foggy_cityscapes",
        "foggy_zurich",
        "foggy_driving",
        "acdc",
        "bdd100k",
        "mapillary",
        "gta5",
        "synthia",
        "street",
    ] = "folder"
    """How the files are arranged."""
    images: DataPath | None = None
    """`folder`: a folder of images and videos, or one video."""
    labels: DataPath | None = None
    """`folder`: a folder of masks that have the images' names, or what a labelling tool saved."""
    right: DataPath | None = None
    """`folder`: the right images of stereo pairs, mirroring the images."""
    frame_rate: Annotated[float, Field(gt=0)] = 1.0
    """`folder`: frames taken from each second of a video."""
    manifest: DataPath | None = None
    """`csv`: the table of files."""
    root: DataPath | None = None
    """Public data sets: the folder that the download unpacks to."""
    split: OneOrMore[str] | None = None
    """Public data sets: which splits. The default suits the role."""
    beta: OneOrMore[float] = Field(default=[0.005, 0.01, 0.02])
    """`foggy_cityscapes`: which fog densities."""
    condition: OneOrMore[Literal["fog", "night", "rain", "snow"]] = Field(default=["fog"])
    """`acdc`: which conditions."""
    street: Street = Street()
    """`street`: the rendered demo drive."""
    encoding: Literal["train_ids", "label_ids", "colours", None] = None
    """What masks hold. By default the data set's files decide, and an unclear case is refused."""
    mapping: dict[str, str | None] = Field(default={})
    """Sends stored ids, colours or names to classes, or to null for no label:
    `{0: road, "128,0,192": road, bonnet: null}`."""
    sequential: bool | None = None
    """Whether neighbouring frames show the same scene. False for stills; the default suits the
    layout."""
    bonnet_rows: tuple[Annotated[int, Field(ge=0)], Count] | None = None
    """For footage without labels: the first and one past the last row that get no pseudo label.
    Foggy Zurich defaults to 870 to 1080."""
    bonnet_mask: DataPath | None = None
    """Likewise, an image that is white where pixels get no pseudo label."""
    find_bonnet: bool = True
    """With `recipe: recommended`, footage without labels also loses whatever never moves in it,
    such as the bonnet or a caption."""
    choose: Choose | None = Choose()
    """Which frames are kept. `choose: null` keeps every one."""
    depth: Depth = Depth()
    """Where depth comes from, when depth guidance or fog rendering needs it."""

    @field_validator("mapping", mode="before")
    @classmethod
    def _by_stored_key(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return given
        return {stored_key(k): None if v in ("null", "None") else v for k, v in given.items()}

    @model_validator(mode="after")
    def _fits_layout(self) -> Self:
        needed, allowed = _LAYOUT_KEYS[self.layout]
        defaults = type(self).model_fields
        given = {key for key in _OF_SOME_LAYOUTS if getattr(self, key) != defaults[key].default}
        if missing := needed - given:
            raise ValueError(f"layout `{self.layout}` needs `{missing.pop()}`.")
        if unused := sorted(given - needed - allowed):
            raise ValueError(f"layout `{self.layout}` has no use for `{unused[0]}`. Remove it.")
        if self.depth.folder and not self.depth.encoding:
            raise ValueError("depth.folder needs depth.encoding, since the numbers have no unit.")
        if self.bonnet_rows and self.bonnet_rows[0] >= self.bonnet_rows[1]:
            raise ValueError("bonnet_rows must be [first row, one past the last].")
        if self.sequential is None:
            self.sequential = self.layout in _FOOTAGE
        return self

    @property
    def is_own(self) -> bool:
        """Whether it is the user's footage, rather than a published set that someone has sifted."""
        return self.layout in ("folder", "csv")

    @property
    def bonnet(self) -> Bonnet:
        by_default = self.layout == "foggy_zurich" and "bonnet_rows" not in self.model_fields_set
        return Bonnet((870, 1080) if by_default else self.bonnet_rows, self.bonnet_mask)
