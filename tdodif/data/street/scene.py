"""What stands in the street. Lengths are in metres: x to the right, y up, z along the road.

The street is endless. It is built in blocks, each a function of the seed and its own number.
"""

from collections.abc import Iterator, Sequence
from enum import IntEnum
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

CLASSES = ("sky", "building", "pole", "road", "pavement", "tree", "sign", "car")

BLOCK = 32.0
SIGHT = 256.0
KERB = 5.0  # from the centre line
SMALLEST_ANGLE = 0.02  # radians; the many solids that look smaller are not worth drawing

Material = IntEnum("Material", "FACADE STEEL ASPHALT SLABS BARK LEAVES SIGN BODY CABIN TYRE")
CLASS_OF = {
    Material.FACADE: "building",
    Material.STEEL: "pole",
    Material.ASPHALT: "road",
    Material.SLABS: "pavement",
    Material.BARK: "tree",
    Material.LEAVES: "tree",
    Material.SIGN: "sign",
    Material.BODY: "car",
    Material.CABIN: "car",
    Material.TYRE: "car",
}

WALLS = [(0.70, 0.40, 0.31), (0.88, 0.78, 0.60), (0.66, 0.68, 0.72), (0.84, 0.62, 0.42)]
WALLS += [(0.90, 0.87, 0.80), (0.56, 0.42, 0.36)]
PAINTS = [(0.72, 0.12, 0.12), (0.13, 0.28, 0.62), (0.88, 0.88, 0.90), (0.16, 0.42, 0.44)]
PAINTS += [(0.20, 0.21, 0.25), (0.86, 0.55, 0.12)]
SIGNALS = [(0.92, 0.12, 0.12), (0.08, 0.32, 0.90), (0.98, 0.80, 0.08)]

BOX, BALL, COLUMN, WHEEL, DISC = (0, 0, 0), (1, 1, 1), (1, 0, 1), (0, 1, 1), (1, 1, 0)

Triple = Sequence[float] | np.ndarray
Solid = tuple[Material, Triple, Triple, Triple, Triple]  # centre, size, roundness, colour


class Solids(NamedTuple):
    """N solids, each a box cut by an ellipsoid. All but `material` (N,) are float32 (3, N).

    With q = (point - centre) / half, a solid is where max |q| <= 1 and |roundness * q| <= 1.
    That one shape covers boxes, balls, cylinders and everything in between.
    """

    material: np.ndarray
    centre: np.ndarray
    half: np.ndarray
    roundness: np.ndarray
    colour: np.ndarray


def solids_ahead(seed: int, eye: np.ndarray) -> Solids:
    """The solids in sight of `eye` (3,), placed relative to it so that float32 stays precise."""
    numbers = range(int(eye[2] // BLOCK) - 1, int((eye[2] + SIGHT) // BLOCK) + 1)
    blocks = [_block(seed, number) for number in numbers]
    material, centre, half, roundness, colour = (np.hstack(f) for f in zip(*blocks, strict=True))
    centre = centre - eye[:, None]
    drawn = 2 * half.max(0) > SMALLEST_ANGLE * centre[2]
    fields = (field[:, drawn].astype(np.float32) for field in (centre, half, roundness, colour))
    return Solids(material[drawn], *fields)


@lru_cache(maxsize=64)
def _block(seed: int, number: int) -> tuple[np.ndarray, ...]:
    rng = np.random.default_rng([seed, number % 2**64])
    road = (Material.ASPHALT, (0, -0.5, BLOCK / 2), (2 * KERB, 1, BLOCK), BOX, (0.37, 0.37, 0.39))
    solids = [road, *_roadside(rng, -1), *_roadside(rng, 1)]
    material, centre, size, roundness, colour = (np.array(f).T for f in zip(*solids, strict=True))
    centre[2] += number * BLOCK
    return material, centre, size / 2, roundness, colour


def _roadside(rng: Generator, side: int) -> Iterator[Solid]:
    """Everything on the left (side -1) or the right (side 1) of one block."""
    middle = (side * (KERB + 20), 0, BLOCK / 2)
    yield Material.SLABS, middle, (40, 0.3, BLOCK), BOX, (0.68, 0.64, 0.59)

    ends = np.array([0, rng.uniform(8, 13), rng.uniform(19, 24), BLOCK])
    for start, length in zip(ends, np.diff(ends), strict=False):
        height, front = 3 * rng.integers(2, 5) + 0.8, KERB + rng.uniform(3.5, 6)
        centre = (side * (front + 9), height / 2, start + length / 2)
        yield Material.FACADE, centre, (18, height, length), BOX, _tint(rng, WALLS)

    furniture = [_tree, _lamp, _sign, (_tree, _sign, _sign)[rng.integers(3)]]
    for slot, choice in enumerate(rng.permutation(4)):
        yield from furniture[choice](rng, side, BLOCK * (slot + rng.uniform(0.25, 0.75)) / 4)

    for slot in np.flatnonzero(rng.random(4) < 0.35).tolist():
        x = side * (KERB - rng.uniform(1.1, 1.4))
        yield from _car(rng, x, BLOCK * (slot + rng.uniform(0.35, 0.65)) / 4)


def _tree(rng: Generator, side: int, z: float) -> Iterator[Solid]:
    x, height = side * (KERB + rng.uniform(1.8, 2.6)), rng.uniform(4.2, 5.4)
    green = _tint(rng, [(0.27, 0.50, 0.18), (0.38, 0.54, 0.17)])
    yield Material.BARK, (x, height / 2, z), (0.5, height, 0.5), COLUMN, (0.38, 0.28, 0.19)
    yield Material.LEAVES, (x, height + 0.4, z), rng.uniform(2.8, 3.6, 3), BALL, green
    for angle in rng.uniform(0, 2 * np.pi) + np.arange(4) * np.pi / 2:
        centre = (x + 1.1 * np.cos(angle), height + rng.uniform(-1, 0.5), z + 1.1 * np.sin(angle))
        yield Material.LEAVES, centre, rng.uniform(1.7, 2.5, 3), BALL, green


def _lamp(rng: Generator, side: int, z: float) -> Iterator[Solid]:
    x, height = side * (KERB + 0.5), rng.uniform(6, 7)
    yield _pole(x, z, height, 0.46)
    yield Material.STEEL, (x - side * 0.8, height, z), (2.1, 0.3, 0.46), WHEEL, (0.30, 0.35, 0.40)


def _sign(rng: Generator, side: int, z: float) -> Iterator[Solid]:
    x, height, width = side * (KERB + 0.6), rng.uniform(3, 3.6), rng.uniform(1.4, 1.8)
    outline = DISC if rng.random() < 0.6 else (0.76, 0.76, 0)
    yield _pole(x, z, height, 0.36)
    yield Material.SIGN, (x, height, z - 0.24), (width, width, 0.1), outline, _tint(rng, SIGNALS)


def _pole(x: float, z: float, height: float, width: float) -> Solid:
    return Material.STEEL, (x, height / 2, z), (width, height, width), COLUMN, (0.30, 0.35, 0.40)


def _car(rng: Generator, x: float, z: float) -> Iterator[Solid]:
    paint, length, roof = _tint(rng, PAINTS), rng.uniform(3.9, 4.6), rng.uniform(1.3, 1.7)
    shadow = (0.19, 0.19, 0.21)
    yield Material.ASPHALT, (x, 0, z), (2.05, 0.004, length + 0.3), (0.7, 0, 0.8), shadow
    yield Material.BODY, (x, 0.64, z), (1.85, 0.76, length), (0.66, 0.5, 0.76), paint
    yield Material.CABIN, (x, 0.95, z), (1.7, roof, 0.78 * length), (0.72, 0.7, 0.9), paint
    for axle in (z - 0.3 * length, z + 0.3 * length):
        for wheel in (x - 0.82, x + 0.82):
            yield Material.TYRE, (wheel, 0.35, axle), (0.26, 0.7, 0.7), WHEEL, (0.09, 0.09, 0.10)


def _tint(rng: Generator, palette: Sequence[Triple]) -> np.ndarray:
    return (rng.choice(np.array(palette)) + rng.uniform(-0.03, 0.03, 3)).clip(0, 1)
