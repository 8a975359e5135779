"""Looking once at every frame of the footage, and remembering how it looks."""

import uuid
from collections.abc import Callable, Sequence
from functools import cache, cached_property, partial
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from tdodif.contents import Contents
from tdodif.data.images import read_image
from tdodif.data.manifest import Frame, sequences
from tdodif.errors import UserError
from tdodif.files import atomic, digest
from tdodif.footage.looks import LOOK, SIZE, look_of
from tdodif.layouts.own import Sampled
from tdodif.layouts.walk import Clip
from tdodif.parallel import Workers, progress

CATALOGUE_FOLDER = "catalogue"
SURVEY_VERSION = 1  # is part of the files' names, so another version looks again
DAMAGED = "is damaged or cut off. The frames that decode are used."

_PLACE = [("track", "u1"), ("number", "u4"), ("rate", "f8"), ("size", "u2", 2)]
_ROW = np.dtype([*_PLACE, ("look", LOOK)])
_FILES_AT_ONCE = {"stills": 2048, "videos": 32}  # so that an interruption loses little


class Survey(NamedTuple):
    rows: np.ndarray  # of _ROW: one for a still, and none for a file that cannot be read
    trouble: str = ""  # follows the file's path


class Surveys:
    """Files count by content. Unless it `may_look`, it goes by headers and says what is unseen."""

    def __init__(self, folder: Path, contents: Contents, workers: Workers) -> None:
        self._folder = folder / CATALOGUE_FOLDER / "looks"
        self.contents, self.workers = contents, workers
        self.may_look, self.unseen = True, 0
        self._tracks: dict[tuple[str, int, float], np.ndarray] = {}

    @cached_property
    def _known(self) -> dict[str, Survey]:
        known: dict[str, Survey] = {}
        for file in self._folder.glob(f"v{SURVEY_VERSION}-*.npz"):
            with np.load(file) as stored:
                rows = np.split(stored["rows"], stored["ends"])
                surveys = map(Survey, rows, stored["troubles"], strict=False)
                known |= zip(stored["keys"].tolist(), surveys, strict=False)
        return known

    def _of(
        self, kind: str, paths: Sequence[str], look: Callable[[str], Survey], salt: object = ""
    ) -> list[Survey | None]:
        keys = [f"{content}{salt}" for content in self.contents.of_files(paths)]
        new = {key: path for key, path in zip(keys, paths, strict=True) if key not in self._known}
        if not self.may_look:
            self.unseen += len(new)
        elif new:
            surveys = self.workers.map(partial(_unless_unreadable, look), new.values())
            batch: dict[str, Survey] = {}
            for key, survey in zip(new, progress(surveys, len(new), f"new {kind}"), strict=True):
                batch[key] = survey
                if len(batch) == _FILES_AT_ONCE[kind]:
                    self._remember(batch)
            self._remember(batch)
        return list(map(self._known.get, keys))

    def _remember(self, batch: dict[str, Survey]) -> None:
        if batch:
            rows, troubles = zip(*batch.values(), strict=True)
            arrays = {"rows": np.concatenate(rows), "ends": np.cumsum(list(map(len, rows)))}
            file = self._folder / f"v{SURVEY_VERSION}-{digest(list(batch))}.npz"
            with atomic(file, writer=uuid.uuid4().hex) as partial_file:
                np.savez(partial_file, keys=list(batch), troubles=troubles, **arrays)  # type: ignore[arg-type]
            self._known.update(batch)
            batch.clear()

    def sample(self, videos: Sequence[str], rate: float) -> list[Sampled]:
        surveys = self._of("videos", videos, partial(survey_video, rate=rate), salt=f"@{rate}")
        found = []
        for video, survey in zip(videos, surveys, strict=True):
            rows, trouble = survey or _unless_unreadable(partial(_by_header, rate=rate), video)
            tracks = []
            for track in dict.fromkeys(rows["track"].tolist()):
                own = rows[rows["track"] == track]
                size = tuple(own["size"].max(0).tolist())
                clip = Clip(video=video, track=track, rate=own["rate"][0], size=size)
                tracks.append((clip, own["number"].tolist()))
                if survey:
                    self._tracks[clip.video, track, clip.rate] = own
            found.append(Sampled(tracks, trouble and f"{video}: {trouble}"))
        return found

    def looks(self, frames: Sequence[Frame], clips: dict[str, Clip]) -> list[np.ndarray | None]:
        """For each of their sequences, or None if it is unseen. An unreadable still looks black."""
        paths = [frame.image for frame in frames if not frame.video]
        stills = dict(zip(paths, self._of("stills", paths, _survey_still), strict=True))

        def of(run: list[Frame]) -> np.ndarray | None:
            if clip := clips.get(run[0].sequence):
                rows = self._tracks.get((clip.video, clip.track, clip.rate))
                numbers = [number_of(frame) for frame in run]
                return None if rows is None else rows["look"][rows["number"].searchsorted(numbers)]
            surveys = [stills[frame.image] for frame in run]
            return _looks(surveys) if all(surveys) else None

        return list(map(of, sequences(frames)))

    def of_stills(self, paths: Sequence[str]) -> np.ndarray:
        return _looks(self._of("stills", paths, _survey_still))

    def troubles(self, frames: Sequence[Frame]) -> list[str]:
        """Why those stills that were looked at could not be read."""
        paths = [frame.image for frame in frames if not frame.video]
        surveys = zip(paths, map(self._known.get, self.contents.of_files(paths)), strict=True)
        return [f"{path}: {each.trouble}" for path, each in surveys if each and each.trouble]


def number_of(frame: Frame) -> int:
    """Of a video's frame, in its clip."""
    return int(frame.name.rpartition("/")[2])


def _looks(stills: Sequence[Survey | None]) -> np.ndarray:
    rows = (each.rows if each and len(each.rows) else _black() for each in stills)
    return np.frombuffer(b"".join(map(bytes, rows)), _ROW)["look"]  # concatenate is far slower


def _unless_unreadable(look: Callable[[str], Survey], path: str) -> Survey:
    try:
        return look(path)
    except UserError as error:
        return Survey(np.zeros(0, _ROW), str(error).removeprefix(f"{path}: "))


def _row(small: np.ndarray) -> np.ndarray:
    rows = np.zeros(1, _ROW)
    rows["look"] = look_of(small)
    return rows


@cache
def _black() -> np.ndarray:
    return _row(np.zeros((*SIZE, 3), np.uint8))


def _survey_still(path: str) -> Survey:
    image = read_image(path, at_least=SIZE)
    return Survey(_row(cv2.resize(image, SIZE[::-1], interpolation=cv2.INTER_AREA)))


def survey_video(path: str, rate: float) -> Survey:
    from tdodif.data.video import tracks_of  # only videos need FFmpeg loaded

    rows, tracks = [], tracks_of(path)
    for track in tracks:
        for number, frame in track.sample(rate):
            look = look_of(track.picture(frame, SIZE))
            rows.append((track.index, number, min(rate, track.rate), track.shown_size(frame), look))
    return Survey(np.array(rows, _ROW), DAMAGED * any(track.damaged for track in tracks))


def _by_header(path: str, rate: float) -> Survey:
    from tdodif.data.video import tracks_of

    rows = [
        (track.index, number, min(rate, track.rate), track.size)
        for track in tracks_of(path)
        for number in range(track.expected(rate))
    ]
    return Survey(np.array(rows, _PLACE))
