"""Label Studio's brush masks: the run lengths of RGBA bytes, packed bit by bit.

The header gives the number of values, the bits per value, and four widths that a length may have.
A run says whether one value repeats, then which width its length has, the length, and the values.
"""

import io
from collections.abc import Sequence

import numpy as np

from tdodif.data.images import Size

_CHANNELS = 4
_LENGTH_BITS = (3, 4, 8, 16)
_LONGEST_RUN = 2 ** _LENGTH_BITS[-1]


def encode(mask: np.ndarray) -> list[int]:
    pixels = mask.ravel()
    fields = [f"{pixels.size * _CHANNELS:032b}", f"{8 - 1:05b}"]
    fields += [f"{bits - 1:04b}" for bits in _LENGTH_BITS]
    starts = np.flatnonzero(np.r_[True, pixels[1:] != pixels[:-1]])
    lengths = np.diff(starts, append=pixels.size) * _CHANNELS
    for painted, length in zip(pixels[starts].tolist(), lengths.tolist(), strict=True):
        for left in range(length, 0, -_LONGEST_RUN):
            stored = min(left, _LONGEST_RUN) - 1
            width = next(i for i, bits in enumerate(_LENGTH_BITS) if stored < 2**bits)
            fields.append(f"1{width:02b}{stored:0{_LENGTH_BITS[width]}b}{255 * painted:08b}")
    return np.packbits(np.frombuffer("".join(fields).encode(), np.uint8) == ord("1")).tolist()


def decode(packed: Sequence[int], size: Size) -> np.ndarray:
    stream = io.BytesIO((np.unpackbits(np.array(packed, np.uint8)) + ord("0")).tobytes())

    def take(bits: int) -> int:
        if len(digits := stream.read(bits)) < bits:
            raise ValueError("a brush mask is cut short")
        return int(digits, 2)

    total = take(32)
    if total != size[0] * size[1] * _CHANNELS:
        raise ValueError("a brush mask has another size than the image")
    value_bits = take(5) + 1
    length_bits = [take(4) + 1 for _ in range(4)]
    values = bytearray()
    while len(values) < total:
        repeats = take(1)
        length = take(length_bits[take(2)]) + 1
        if repeats:
            values += bytes([take(value_bits)]) * length
        else:
            values.extend(take(value_bits) for _ in range(length))
    alpha = np.frombuffer(values, np.uint8, total)[_CHANNELS - 1 :: _CHANNELS].reshape(size)
    return alpha > alpha.max() // 2  # strokes have soft edges, and not every writer uses 255
