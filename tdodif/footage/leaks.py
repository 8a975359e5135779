"""Test frames that a run would also train on, however they were copied."""

import json
import math
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from tdodif.contents import Contents
from tdodif.data.manifest import Frame, sequences
from tdodif.data.spans import clock
from tdodif.files import digest
from tdodif.footage.copies import find_copies
from tdodif.footage.looks import LOOK
from tdodif.footage.surveys import SURVEY_VERSION, Surveys, survey_video
from tdodif.layouts.walk import NEVER_KEPT, Listing
from tdodif.parallel import Workers, progress


class Pictures(NamedTuple):
    """Frames of the user's files, and their looks."""

    frames: list[Frame]
    looks: np.ndarray

    @classmethod
    def of(cls, listing: Listing, surveys: Surveys) -> Pictures:
        frames = [frame for frame in listing.offered() if frame.video or not frame.origin]
        looks = [each for each in surveys.looks(frames, listing.clips) if each is not None]
        return cls(frames, np.concatenate(looks) if looks else np.zeros(0, LOOK))


def place_of(frame: Frame, second: float | None = None) -> str:
    when = clock(float(frame.second) if second is None else second)
    return f"{frame.video} at {when}" if frame.video else frame.image


def leaks(test: Listing, other: Listing, surveys: Surveys, by_look: bool) -> Iterator[str]:
    """One message for each image or video of `test` that is also in `other`."""
    found: dict[str, tuple[str, str, Frame]] = {}
    pairs = _same_files(test, other, surveys), _same_looks(test, other, surveys) if by_look else ()
    for own, here, frame, there in (pair for kind in pairs for pair in kind):
        found.setdefault(own.video or own.image, (here, there, frame))
    for here, there, frame in found.values():
        remedy = "Remove one"
        if frame.role == "target":
            remedy += ", list it under `target.choose.skip`, or set `allow_test_in_target: true`"
        yield (
            f"{test.frames[0].dataset}: {here} is also in {frame.dataset}, as {there}, which would "
            f"inflate the score. {remedy}."
        )


Match = tuple[Frame, str, Frame, str]  # a frame of each, with the place of the picture


def _same_files(test: Listing, other: Listing, surveys: Surveys) -> Iterator[Match]:
    def contents(listing: Listing) -> dict[str, Frame]:
        stills = [frame for frame in listing.offered() if not (frame.origin or frame.video)]
        known = dict(zip(surveys.contents.of_files([f.image for f in stills]), stills, strict=True))
        # An image of the street is known by its place alone.
        return known | {f.image: f for f in listing.frames if f.origin and not f.video}

    theirs = contents(other)
    for content, frame in contents(test).items():
        if content in theirs:
            yield frame, frame.image, theirs[content], theirs[content].image


def _same_looks(test: Listing, other: Listing, surveys: Surveys) -> Iterator[Match]:
    tested, trained = Pictures.of(test, surveys), Pictures.of(other, surveys)
    for i, j in find_copies(tested.looks, trained.looks):
        first, second = tested.frames[i], trained.frames[j]
        yield first, place_of(first), second, place_of(second)
    yield from _between_samples(tested, other, surveys)
    for frame, there, own, here in _between_samples(trained, test, surveys):
        yield own, here, frame, there


def _between_samples(wanted: Pictures, listing: Listing, surveys: Surveys) -> Iterator[Match]:
    """A still, or a video at another rate, may show any frame of a video, so try them all."""
    runs = {run[0].sequence: run[0] for run in sequences(listing.offered()) if run[0].video}
    skipped = {(f.sequence, f.second) for f, use in listing.uses if use in NEVER_KEPT}
    question = digest([SURVEY_VERSION, wanted.looks.tobytes().hex()])

    def search(sequence: str) -> Sequence[tuple[int, int, float]]:
        answer = partial(_search, wanted.looks)
        return json.loads(surveys.contents.ask(runs[sequence].video, answer, question))

    searched = surveys.workers.map(search, runs if wanted.frames else ())
    for sequence, hits in zip(runs, progress(searched, len(runs), "leaks"), strict=False):
        clip, own = listing.clips[sequence], runs[sequence]
        for index, track, second in hits:
            sampled = f"{round(second * clip.rate) / clip.rate:g}"
            if track == clip.track and (sequence, sampled) not in skipped:
                frame = wanted.frames[index]
                yield frame, place_of(frame), own, place_of(own, second)


def _search(wanted: np.ndarray, video: str) -> str:
    rows = survey_video(video, math.inf).rows
    hits = ((index, rows[at]) for index, at in find_copies(wanted, rows["look"]))
    return json.dumps([(int(i), int(r["track"]), r["number"] / r["rate"]) for i, r in hits])


def also_among(frames: Sequence[Frame], others: Sequence[Frame], workers: Workers) -> set[int]:
    """The indices of those of a manifest's `frames` whose picture is one of the `others`'."""
    if not others:
        return set()
    surveys = Surveys(Path(), Contents(Path()), workers)
    own, theirs = ([frame.image for frame in each] for each in (frames, others))
    contents = set(surveys.contents.of_files(theirs))
    same = {i for i, content in enumerate(surveys.contents.of_files(own)) if content in contents}
    return same | {i for i, _ in find_copies(surveys.of_stills(own), surveys.of_stills(theirs))}
