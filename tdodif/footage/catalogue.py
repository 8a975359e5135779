"""From a data set's settings to the frames that a run works on, each in its shard."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from pydantic import BaseModel

from tdodif.config import Config
from tdodif.config.datasets import Choose, Dataset
from tdodif.data.manifest import Frame, among_themselves, sequences, slug
from tdodif.errors import UserError
from tdodif.files import digest, read_json, write_json
from tdodif.footage.choice import Use, ration, sort_frames
from tdodif.footage.shards import assign_shards, packs_of
from tdodif.footage.surveys import CATALOGUE_FOLDER, Surveys, number_of
from tdodif.layouts import list_frames
from tdodif.layouts.walk import MADE_FOLDER, Listing, Origin

BUDGETS = {"target": 2000, "source": 1000}
PACKS_VERSION = 1


class Request(BaseModel):
    key: str
    dataset: Dataset
    with_depth: bool
    shard_size: int
    sifts: bool  # whether frames are chosen by their looks
    lends_clear: bool  # whether a target's clear stretches become the source


def requests_of(config: Config) -> list[Request]:
    recommended = config.recipe == "recommended"
    return [
        Request(
            key=key,
            dataset=dataset,
            with_depth=config.needs_depth(key),
            shard_size=config.compute.shard_size,
            sifts=recommended and dataset.is_own and key.partition(".")[0] in BUDGETS,
            lends_clear=recommended and key == "target" and not config.source,
        )
        for key, dataset in config.datasets.items()
    ]


def _packs_file(run_folder: str) -> Path:
    return Path(run_folder, CATALOGUE_FOLDER, "packs.json")


def earlier_packs(run_folder: str) -> dict[str, str]:
    stored = read_json(_packs_file(run_folder))
    return stored["packs"] if stored.get("version") == PACKS_VERSION else {}


def remember_packs(run_folder: str, frames: Sequence[Frame], shard_size: int) -> None:
    packs = earlier_packs(run_folder) | packs_of(frames, shard_size)
    write_json(_packs_file(run_folder), {"version": PACKS_VERSION, "packs": packs})


def catalogue(request: Request, surveys: Surveys, packs: Mapping[str, str]) -> Listing:
    listing = list_frames(request.dataset, request.key, surveys.sample, request.with_depth)
    for run in sequences(listing.frames):
        for index, frame in enumerate(run):
            frame.second = frame.second or str(index)  # stills count as a second each
    if request.dataset.choose and not listing.problems:
        try:
            _choose(listing, request, request.dataset.choose, surveys)
        except UserError as error:
            listing.problems += (f"{request.key}.{problem}" for problem in error.problems)
    assign_shards(listing.frames, request.shard_size, packs)
    _give_images(listing, request)
    return listing


def _choose(listing: Listing, request: Request, settings: Choose, surveys: Surveys) -> None:
    frames, role = listing.frames, listing.frames[0].role
    sifts = request.sifts and (role == "target" or not frames[0].label)
    if not sifts and settings == Choose():
        return
    runs = list(sequences(frames))
    looks = surveys.looks(frames, listing.clips) if sifts else [None] * len(runs)
    uses = sort_frames(runs, looks, settings, wants_clear=role != "target")
    if not any(Use.KEPT in each for each in uses):
        raise UserError(
            "choose: leaves no frame, since all are blank, skipped or in clear weather. Check the "
            "footage, or set `choose: null`."
        )
    names = [run[0].sequence for run in runs]
    if budget := settings.budget or (BUDGETS[role] if sifts else None):
        ration(names, uses, Use.KEPT, budget)
    if request.lends_clear:
        ration(names, uses, Use.CLEAR, BUDGETS["source"])
    renamed = {} if request.lends_clear else {Use.CLEAR: Use.CLEAR_UNUSED}
    flat = (renamed.get(use, use) for each in uses for use in each)
    listing.uses = list(zip(frames, flat, strict=True))
    listing.frames = among_themselves([f for f, use in listing.uses if use == Use.KEPT])
    listing.frames += (_as_source(frame) for frame, use in listing.uses if use == Use.CLEAR)
    if sifts:
        listing.warnings += (f"{request.key}: left out {why}" for why in surveys.troubles(frames))


def _as_source(frame: Frame) -> Frame:
    """Without its label, since the target's never train."""
    return replace(frame, role="source", dataset="source", label="", encoding="", entry="", near="")


def _give_images(listing: Listing, request: Request) -> None:
    """Name the images that are to be taken from videos. One job makes a pack's, or a sequence's."""
    # Runs that may choose differently must not share a folder.
    data = request.dataset
    settings = data.model_dump(include={"images", "frame_rate", "choose"})
    choice = digest([settings, request.shard_size, request.sifts, request.lends_clear])[:8]
    for run in sequences(frame for frame in listing.frames if frame.video):
        clip, folder = listing.clips[run[0].sequence], slug(run[0].sequence)
        origin = f"{run[0].shard.rpartition('-')[0]}-{choice}"
        # A score is taken on the very pixels that `tdodif predict` would see.
        ending = "png" if run[0].role == "test" else "jpg"
        images = {number_of(frame): f"{folder}/{number_of(frame):06d}.{ending}" for frame in run}
        clips = listing.origins.setdefault(origin, Origin()).clips
        clips.append(clip.model_copy(update={"images": images}))
        for frame, image in zip(run, images.values(), strict=True):
            frame.origin, frame.image = origin, f"{MADE_FOLDER}/{origin}/{image}"
