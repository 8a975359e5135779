"""Video files as a player shows them."""

import math
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from fractions import Fraction
from itertools import chain
from pathlib import Path

import av
import numpy as np
from av.container import InputContainer
from av.stream import Disposition
from av.video.stream import VideoStream

from tdodif.data.images import MAX_PIXELS, Size, resize_image
from tdodif.errors import UserError

_CLOCK_ROUNDING = 2e-3  # seconds; Matroska stores times to the millisecond
_PAUSE = 2.0  # seconds without a frame, beyond the usual step
_NO_FOOTAGE = Disposition.attached_pic | Disposition.timed_thumbnails


@contextmanager
def _open(path: str | Path) -> Iterator[tuple[InputContainer, list[VideoStream]]]:
    try:
        # As a file object, so that FFmpeg takes no part of the name for a protocol.
        with Path(path).open("rb") as file, av.open(file, "r") as video:
            streams = [s for s in video.streams.video if not s.disposition & _NO_FOOTAGE]
            if not (streams := [stream for stream in streams if stream.cctx]):
                raise ValueError("it has no picture")
            if any(s.cctx.width * s.cctx.height > MAX_PIXELS for s in streams):
                raise UserError(f"{path}: has over {MAX_PIXELS:,} pixels, the limit. Shrink it.")
            yield video, streams
    except (av.FFmpegError, OSError, ValueError) as error:
        raise UserError(f"{path}: is no readable video ({error}).") from None


@dataclass
class Track:
    """One camera of a video file, as its header describes it."""

    path: str | Path
    index: int
    rate: float
    seconds: float  # 0 if the header does not say
    size: Size  # as stored
    pixel_aspect: float
    damaged: bool = False  # known once its frames have been read

    def expected(self, rate: float) -> int:
        """How many frames `sample` will give, if the header is right."""
        last = max(0, self.seconds - 1 / self.rate)
        return math.floor((last + _CLOCK_ROUNDING) * min(rate, self.rate)) + 1

    def sample(self, rate: float | None) -> Iterator[tuple[int, av.VideoFrame]]:
        """What is on screen `rate` times a second, or else every frame, each with its number.

        No frame comes twice, so a pause in the recording leaves a gap in the numbers.
        """
        if rate is None:
            yield from enumerate(frame for _, frame in self._timed())
            return
        rate, start, shown = min(rate, self.rate), 0.0, None
        for time, frame in chain(self._timed(), [(math.inf, None)]):
            paused = time - start > _PAUSE + 1 / self.rate
            number = math.ceil((start - _CLOCK_ROUNDING) * rate)
            end = start + 2 * _CLOCK_ROUNDING if paused else time
            if shown is not None and number / rate < end - _CLOCK_ROUNDING:
                yield number, shown
            start, shown = time, frame

    def _timed(self) -> Iterator[tuple[float, av.VideoFrame]]:
        """Each frame with its seconds since the first, which go on where the clock restarts."""
        step, seconds, before = 1 / self.rate, -1 / self.rate, None
        for frame in self._decoded():
            known = frame.time is not None and before is not None and frame.time > before
            seconds += frame.time - before if known else step  # type: ignore[operator]
            before = frame.time
            yield seconds, frame
        if seconds < 0:
            raise UserError(f"{self.path}: is no readable video (no frame decodes).")
        self.damaged |= seconds + step + 0.5 < self.seconds

    def _decoded(self) -> Iterator[av.VideoFrame]:
        with _open(self.path) as (video, streams):
            stream = streams[self.index]
            stream.cctx.thread_count = 1  # callers read several files at once
            for packet in chain(self._packets(video, stream), [None]):
                try:
                    frames = stream.cctx.decode(packet)
                except av.FFmpegError:
                    self.damaged, frames = True, []
                for frame in frames:
                    self.damaged |= frame.is_corrupt
                    frame.time_base = stream.time_base
                    yield frame

    def _packets(self, video: InputContainer, stream: VideoStream) -> Iterator[av.Packet]:
        try:
            # At the end, PyAV trips over streams that the header did not list, such as GPS.
            with suppress(IndexError):
                yield from (packet for packet in video.demux(stream) if packet.size)
        except av.FFmpegError:
            self.damaged = True

    def shown_size(self, frame: av.VideoFrame) -> Size:
        size = frame.height, round(frame.width * self.pixel_aspect)
        return size[::-1] if round(frame.rotation / 90) % 2 else size

    def picture(self, frame: av.VideoFrame, size: Size | None = None) -> np.ndarray:
        """(H, W, 3) uint8 RGB: upright and with square pixels, or else shrunk to `size`."""
        turns = round(frame.rotation / 90)
        height, width = (size or self.shown_size(frame))[:: -1 if turns % 2 else 1]
        if size:
            pixels = frame.to_ndarray(
                format="rgb24", height=height, width=width, interpolation="AREA"
            )
        else:
            pixels = frame.to_ndarray(format="rgb24")
            # The two fields of an interlaced frame show different moments.
            pixels = resize_image(pixels[:: 1 + frame.interlaced_frame], (height, width))
        return np.ascontiguousarray(np.rot90(pixels, turns))

    def glimpse(self, seconds: float) -> np.ndarray:
        """The key frame before this time, or the first frame if the file cannot seek."""
        with _open(self.path) as (video, streams):
            stream = streams[self.index]
            with suppress(av.FFmpegError, IndexError, StopIteration):
                offset = int(seconds / (stream.time_base or 1)) + (stream.start_time or 0)
                video.seek(offset, stream=stream)
                return self.picture(next(video.decode(stream)))
        return self.picture(next(self.sample(None))[1])


def tracks_of(path: str | Path) -> list[Track]:
    with _open(path) as (video, streams):
        # The file's own duration may be that of its sound.
        whole = (video.duration or 0) / av.time_base if len(video.streams) == 1 else 0
        return [
            Track(
                path,
                index,
                rate=float(stream.guessed_rate or stream.average_rate or 25),
                seconds=float((stream.duration or 0) * (stream.time_base or 0)) or whole,
                size=(stream.cctx.height, stream.cctx.width),
                pixel_aspect=float(stream.sample_aspect_ratio or 1),
            )
            for index, stream in enumerate(streams)
        ]


def write_video(path: Path, images: Iterable[np.ndarray], rate: float) -> None:
    """H.264 in MP4, which needs even sides."""
    remaining = iter(images)
    first = next(remaining)
    height, width = (side + side % 2 for side in first.shape[:2])
    with path.open("wb") as file, av.open(file, "w", format="mp4") as container:
        stream = container.add_stream("libx264", rate=Fraction(rate).limit_denominator(1001))
        stream.cctx.height, stream.cctx.width, stream.cctx.pix_fmt = height, width, "yuv420p"
        for image in chain([first], remaining):
            frame = av.VideoFrame.from_ndarray(resize_image(image, (height, width)), format="rgb24")
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
