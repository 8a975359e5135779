"""The colour of what the rays hit. It depends on the point alone, not on where it is seen from."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from tdodif.data.street.patterns import below, noise, stripes
from tdodif.data.street.rays import Hits, Rays
from tdodif.data.street.scene import Material, Solids

SUN = (0.45, 0.70, -0.55)
ZENITH, HORIZON, CLOUD = (0.33, 0.55, 0.88), (0.76, 0.85, 0.94), (0.97, 0.97, 0.98)
WHITE, GLASS, RED = (0.93, 0.93, 0.90), (0.15, 0.22, 0.30), (0.95, 0.15, 0.10)

Colour = np.ndarray | tuple[float, float, float]


class Patch(NamedTuple):
    """N points on solids of one material. Each field is float32 (3, N)."""

    colour: np.ndarray
    point: np.ndarray  # from the solid's centre, in metres
    half: np.ndarray  # of the solid's size
    blur: np.ndarray  # a ray's footprint along each axis, in metres


def shade(solids: Solids, rays: Rays, hits: Hits, spread: float) -> np.ndarray:
    """The clear-weather radiance, float32 RGB (3, H, W), of rays `spread` radians apart."""
    ray = np.stack(np.broadcast_arrays(*rays))
    missed = hits.solid < 0
    depth = np.where(missed, 1, hits.depth)
    centre, half, roundness, colour = (field.take(hits.solid, 1) for field in solids[1:])
    point = ray * depth - centre
    normal = _normal(point, half, roundness)
    # The footprint stretches along a surface that is seen at a grazing angle.
    blur = depth * spread * (1 + abs(ray) / abs((ray * normal).sum(0)).clip(min=1e-3))
    grain = _grain(point, normal, blur)

    material = np.where(missed, 0, solids.material[hits.solid])
    fields = [field.reshape(3, -1) for field in (colour, point, half, blur)]
    for kind, (roughness, paint) in FINISHES.items():
        where = np.flatnonzero(material == kind.value)
        patch = Patch(*(field.take(where, 1) for field in fields))
        fields[0][:, where] = paint(patch) * (1 + roughness * grain.take(where))

    sunlit = sum(part * sun for part, sun in zip(normal, SUN, strict=True))
    return np.where(missed, _sky(rays), colour * (0.8 + 0.3 * sunlit)).clip(0, 1)


def _normal(point: np.ndarray, half: np.ndarray, roundness: np.ndarray) -> np.ndarray:
    unit = point / half
    rounded, face = unit * roundness, abs(unit).max(0)
    curved = (rounded**2).sum(0) > face**2
    normal = np.where(curved, rounded * roundness / half, unit * (abs(unit) == face))
    return normal / np.sqrt((normal**2).sum(0))


def _grain(point: np.ndarray, normal: np.ndarray, blur: np.ndarray) -> np.ndarray:
    """Noise, projected along the axis that each surface faces most."""
    x, y, z = abs(normal)
    sideways, level = x > np.maximum(y, z), y > np.maximum(x, z)
    u, v = np.where(sideways, point[2], point[0]), np.where(level, point[2], point[1])
    du, dv = np.where(sideways, blur[2], blur[0]), np.where(level, blur[2], blur[1])
    return noise(u, v, 1.5 * np.maximum(du, dv))


def _sky(rays: Rays) -> np.ndarray:
    x, y, z = rays
    elevation = abs(y / z)
    clouds = noise(x / z / (elevation + 0.15), 1 / (elevation + 0.15), np.full_like(elevation, 0.2))
    blue = _mix(HORIZON, ZENITH, (2.2 * elevation).clip(0, 1).ravel())
    cover = (0.5 * clouds).clip(0, 1) * (6 * elevation).clip(0, 1)
    return _mix(blue, CLOUD, cover.ravel()).reshape(3, *elevation.shape)


def _mix(under: Colour, over: Colour, share: np.ndarray) -> np.ndarray:
    under, over = (np.asarray(colour, np.float32).reshape(3, -1) for colour in (under, over))
    return under + (over - under) * share


def _facade(patch: Patch) -> np.ndarray:
    front = abs(patch.point[0]) > patch.half[0] - 0.01
    along, half, blur = (np.where(front, field[2], field[0]) for field in patch[1:])
    y, dy = patch.point[1], patch.blur[1]
    storey = y + patch.half[1] - 1.9
    fits = abs(np.rint(along / 2.4) * 2.4) < half - 0.9  # no window wraps around a corner

    def windows(width: float, height: float) -> np.ndarray:
        return stripes(along, blur, 2.4, width) * stripes(storey, dy, 3, height) * fits

    ledges = 0.25 * stripes(storey + 1.3, dy, 3, 0.2)
    cornice = 0.35 * below(patch.half[1] - y, dy, 0.4)
    wall = patch.colour * (1 - ledges - cornice)
    glass = _mix(GLASS, WHITE, 0.6 * stripes(along, blur, 2.4, 0.08))
    return _mix(_mix(wall, WHITE, windows(1.4, 1.8)), glass, windows(1.15, 1.55))


def _asphalt(patch: Patch) -> np.ndarray:
    (x, _, z), (dx, _, dz) = patch.point, patch.blur
    dashes = stripes(x, dx, 100, 0.16) * stripes(z, dz, 8, 3.5)
    edges = stripes(x - 2.5, dx, 5, 0.12)
    is_road = patch.half[0] > 2  # the small patches of asphalt are the cars' shadows
    return _mix(patch.colour, WHITE, (dashes + edges) * is_road)


def _slabs(patch: Patch) -> np.ndarray:
    (x, _, z), (dx, _, dz) = patch.point, patch.blur
    joints = np.maximum(stripes(x, dx, 1, 0.06), stripes(z, dz, 1, 0.06))
    kerb = 1 - below(abs(x) - patch.half[0], dx, -0.25)
    return _mix(patch.colour, (0.78, 0.78, 0.77), kerb) * (1 - 0.35 * joints)


def _sign(patch: Patch) -> np.ndarray:
    (x, y, _), (blur, _, _) = patch.point / patch.half, patch.blur / patch.half
    bar = below(abs(x), blur, 0.42) * below(abs(y), blur, 0.13)
    return _mix(patch.colour, WHITE, below(np.hypot(x, y), blur, 0.6) - bar)


def _body(patch: Patch) -> np.ndarray:
    (x, y, z), (dx, dy, _) = patch.point / patch.half, patch.blur / patch.half
    rear = z < -0.85
    lamps = rear * below(abs(abs(x) - 0.66), dx, 0.2) * below(abs(y - 0.35), dy, 0.2)
    plate = rear * below(abs(x), dx, 0.26) * below(abs(y + 0.1), dy, 0.15)
    paint = patch.colour * (1 - 0.6 * below(y, dy, -0.55))
    return _mix(_mix(paint, RED, lamps), WHITE, plate)


def _cabin(patch: Patch) -> np.ndarray:
    (x, y, z), (dx, dy, dz) = patch.point / patch.half, patch.blur / patch.half
    pillars = np.maximum(below(abs(abs(x) - 0.8), dx, 0.06), below(abs(z), dz, 0.04))
    return _mix(patch.colour, GLASS, below(abs(y - 0.48), dy, 0.32) * (1 - pillars))


def _tyre(patch: Patch) -> np.ndarray:
    hub = below(np.hypot(*patch.point[1:]), patch.blur[1], 0.19)
    return _mix(patch.colour, (0.7, 0.7, 0.72), hub)


def _plain(patch: Patch) -> np.ndarray:
    return patch.colour


# How strongly noise shows on each material, and what is painted on it.
FINISHES: dict[Material, tuple[float, Callable[[Patch], np.ndarray]]] = {
    Material.FACADE: (0.045, _facade),
    Material.STEEL: (0.07, _plain),
    Material.ASPHALT: (0.07, _asphalt),
    Material.SLABS: (0.05, _slabs),
    Material.BARK: (0.18, _plain),
    Material.LEAVES: (0.24, _plain),
    Material.SIGN: (0.02, _sign),
    Material.BODY: (0.03, _body),
    Material.CABIN: (0.03, _cabin),
    Material.TYRE: (0.03, _tyre),
}
