"""Video files as sequences of upright frames at a steady rate."""

import math
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from fractions import Fraction
from itertools import chain
from pathlib import Path

import av
import numpy as np
from av.container import InputContainer
from av.video.stream import VideoStream

from tdodif.data.images import MAX_PIXELS, resize_image
from tdodif.errors import UserError

_CLOCK_ROUNDING = 2e-3  # seconds; Matroska stores times to the millisecond


@contextmanager
def _open(path: str | Path) -> Iterator[tuple[InputContainer, VideoStream]]:
    try:
        # As a file object, so that FFmpeg takes no part of the name for a protocol.
        with Path(path).open("rb") as file, av.open(file, "r") as container:
            stream = container.streams.video[0]
            if stream.width * stream.height > MAX_PIXELS:
                raise UserError(f"{path}: has over {MAX_PIXELS:,} pixels, the limit. Shrink it.")
            yield container, stream
    except (av.FFmpegError, OSError, IndexError, ValueError) as error:
        raise UserError(f"{path}: is no readable video ({error}). Replace or remove it.") from None


def frame_rate(path: str | Path) -> float:
    with _open(path) as (_, stream):
        return float(stream.average_rate or stream.guessed_rate or 25)


def sample_count(path: str | Path, rate: float) -> int:
    """How many frames `read_video` gives at `rate`, without decoding any."""
    rate = min(rate, frame_rate(path))
    with _open(path) as (container, stream):
        # A header's duration is optional and may be the sound track's, so read the last packets.
        container.seek(2**48, stream=stream)
        last = max(packet.pts for packet in container.demux(stream) if packet.pts is not None)
        seconds = float((last - (stream.start_time or 0)) * (stream.time_base or 0))
    return math.floor((seconds + _CLOCK_ROUNDING) * rate) + 1


def read_video(path: str | Path, rate: float | None = None) -> Iterator[np.ndarray]:
    """(H, W, 3) uint8 RGB: what is on screen `rate` times a second, or else every frame."""
    with _open(path) as (container, stream):
        frames: Iterator[av.VideoFrame] = container.decode(stream)
        if rate is not None:
            frames = _on_screen(frames, min(rate, frame_rate(path)), sample_count(path, rate))
        for frame in frames:
            upright = np.rot90(frame.to_ndarray(format="rgb24"), round(frame.rotation / 90))
            yield np.ascontiguousarray(upright)


def _on_screen(frames: Iterator[av.VideoFrame], rate: float, count: int) -> Iterator[av.VideoFrame]:
    shown, upcoming = next(frames, None), next(frames, None)
    if shown is None:
        raise ValueError("no frame decodes")
    start = shown.time
    for index in range(count):
        while upcoming is not None and upcoming.time - start <= index / rate + _CLOCK_ROUNDING:
            shown, upcoming = upcoming, next(frames, None)
        yield shown


def write_video(path: Path, images: Iterable[np.ndarray], rate: float) -> None:
    """H.264 in MP4, which needs even sides."""
    remaining = iter(images)
    first = next(remaining)
    height, width = (side + side % 2 for side in first.shape[:2])
    with path.open("wb") as file, av.open(file, "w", format="mp4") as container:
        stream = container.add_stream("libx264", rate=Fraction(rate).limit_denominator(1001))
        stream.height, stream.width, stream.pix_fmt = height, width, "yuv420p"
        for image in chain([first], remaining):
            frame = av.VideoFrame.from_ndarray(resize_image(image, (height, width)), format="rgb24")
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
