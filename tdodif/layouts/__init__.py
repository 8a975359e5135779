"""From a data set's settings to its rows of the manifest. Every layout's quirks end here."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

from tdodif.config.datasets import Dataset
from tdodif.data.manifest import arrange
from tdodif.errors import UserError
from tdodif.files import is_file
from tdodif.layouts import own, public
from tdodif.layouts.walk import DEPTH_ENDINGS, Listing, attach
from tdodif.truth import ANNOTATIONS

_LAYOUTS: dict[str, Callable[[Dataset, str], Listing]] = {
    "csv": own.table,
    "street": own.street,
    "cityscapes": public.cityscapes,
    "foggy_cityscapes": public.foggy_cityscapes,
    "foggy_zurich": public.foggy_zurich,
    "foggy_driving": public.foggy_driving,
    "acdc": public.acdc,
    "bdd100k": public.bdd100k,
    "mapillary": public.mapillary,
    "gta5": public.gta5,
    "synthia": public.synthia,
}
# What the depth files of the layouts that have them hold.
DEPTH_ENCODINGS = {
    "cityscapes": "cityscapes_disparity",
    "foggy_cityscapes": "cityscapes_disparity",
    "synthia": "centimetres",
    "street": "metres",
}


def list_frames(
    dataset: Dataset, key: str, sample: own.Sampler, with_depth: bool = False
) -> Listing:
    """List the data set that the config holds under `key`, such as `target` or `test.fog`.

    This opens no image: it runs whenever Snakemake reads the workflow.
    """
    role = key.partition(".")[0]
    try:
        listing = _LAYOUTS.get(dataset.layout, partial(own.folder, sample=sample))(dataset, role)
    except UserError as error:
        return Listing(problems=[f"{key}: {problem}" for problem in error.problems])
    if with_depth:
        _add_depth_files(listing, dataset)
    listing.legend = replace(listing.legend, mapping=dataset.mapping)
    for frame in listing.frames:
        frame.role, frame.dataset, frame.legend = role, key, listing.legend
        if dataset.encoding and frame.encoding != ANNOTATIONS:
            frame.encoding = dataset.encoding
        if not with_depth:
            frame.depth = frame.right = frame.camera = ""
        # A public set's target labels are a separate download, which nothing needs.
        if role == "target" and dataset.root and not is_file(frame.label):
            frame.label = ""
    listing.frames = arrange(listing.frames, bool(dataset.sequential))
    problems = listing.problems or list(_incomplete(listing, dataset, with_depth))
    listing.problems = [f"{key}: {problem}" for problem in [*problems, *_name_clashes(listing)]]
    listing.warnings = [f"{key}: {warning}" for warning in listing.warnings]
    return listing


def _add_depth_files(listing: Listing, dataset: Dataset) -> None:
    """Leave each frame with just the files that its depth method reads."""
    depth = dataset.depth
    if depth.folder and depth.method == "files":
        attach(listing, "depth", depth.folder, DEPTH_ENDINGS)
    if depth.camera and Path(depth.camera).is_dir():
        attach(listing, "camera", depth.camera, {"json"})
    for frame in listing.frames:
        if depth.camera and not Path(depth.camera).is_dir():
            frame.camera = depth.camera
        elif dataset.root and not is_file(frame.camera):  # a separate download
            frame.camera = ""
        frame.depth = frame.depth if depth.method == "files" else ""
        frame.right = frame.right if depth.method == "stereo" else ""


def _incomplete(listing: Listing, dataset: Dataset, with_depth: bool) -> Iterator[str]:
    frames, depth = listing.frames, dataset.depth
    if not frames:
        yield "has no frames. Add some."
        return
    role = frames[0].role
    labelled = role in ("test", "labelled") or (
        role == "source" and any(frame.label for frame in frames)
    )
    needed = {"label": "Set `labels`"} if labelled else {}
    if with_depth and depth.method == "files":
        needed["depth"] = "Set `depth.folder`"
        if not (depth.encoding or dataset.layout in DEPTH_ENCODINGS):
            yield "depth files have no unit. Set `depth.encoding`."
    if with_depth and depth.method == "stereo":
        needed["right"] = "Set `right`"
    encoding = depth.encoding or DEPTH_ENCODINGS.get(dataset.layout)
    disparity = depth.method == "files" and encoding == "cityscapes_disparity"
    if with_depth and (disparity or depth.method == "stereo") and not depth.baseline:
        needed["camera"] = "Set `depth.camera` or `depth.baseline`"
    for column, remedy in needed.items():
        if lacking := [frame.image for frame in frames if not getattr(frame, column)]:
            yield f"no {column} file for {len(lacking)} images, such as {lacking[0]}. {remedy}."
    if with_depth and depth.method == "monocular":
        nears = {frame.near for frame in frames}
        if not any(frame.near and frame.name in nears for frame in frames):
            yield "monocular depth needs three frames in a row. Choose another `depth.method`."
    files = {
        path
        for frame in frames
        if not (frame.origin or frame.video)
        for path in (frame.image, frame.label, frame.depth, frame.right, frame.camera)
    }
    for path in sorted(p for p in files | {dataset.bonnet_mask} if p and not is_file(p)):
        yield f"no file at {Path(path).absolute()}. Restore it, or stop listing it."


def _name_clashes(listing: Listing) -> Iterator[str]:
    seen: dict[str, str] = {}
    for frame in listing.frames:
        if frame.name in seen:
            yield (
                f"{seen[frame.name]} and {frame.image} would share the output name "
                f"{frame.name}.png. Rename or remove one."
            )
        seen[frame.name] = frame.image
