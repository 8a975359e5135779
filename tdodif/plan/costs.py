"""What the label stages need, which grows with the frames' size and the number of classes."""

from typing import NamedTuple

_PROGRAM = 800  # megabytes, with the histograms
_MAP_BYTES = 16  # for each pixel: classes, confidence, matches and each step's labels
_ROOMY = 150  # megabytes for a frame, up to which several threads are worth their memory


class Cost(NamedTuple):
    threads: int
    megabytes: int


def labelling_cost(pixels: int, classes: int) -> Cost:
    """Stored logits have at most a quarter of the frame's pixels, of four bytes for each class."""
    frame = pixels * (classes + _MAP_BYTES) / 1e6
    threads = 4 if frame < _ROOMY else 1
    held = 5 + 4 * (threads - 1)  # each of the four steps works a few frames ahead
    return Cost(threads, round(_PROGRAM + held * frame))
