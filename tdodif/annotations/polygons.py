"""Turning a label map into polygons that are few and simple enough to edit by hand."""

from collections.abc import Iterator

import cv2
import numpy as np

from tdodif.data.classes import IGNORE

# Both are shares of the image, since that is what a person sees on the screen.
_SPECK_AREA = 5e-5  # 100 pixels of full HD
_TOLERANCE = 1e-3  # of the geometric mean of the sides: 1.4 pixels of full HD
_SMALLEST_AREA = 6  # pixels
_SMALLEST_TOLERANCE = 0.9  # pixels: less would keep every step of a slanted edge


def trace(ids: np.ndarray) -> Iterator[tuple[int, np.ndarray]]:
    """Class ids with their (N, 2) corners, from the bottom up.

    Polygons have no holes, so whatever lies in a hole comes later, even if it is IGNORE.
    """
    ids = _without_specks(ids)
    tolerance = max(_SMALLEST_TOLERANCE, _TOLERANCE * ids.size**0.5)
    reach = np.ones((2 * int(tolerance) + 3,) * 2, np.uint8)
    outlines = [
        (class_id, outline)
        for class_id in np.unique(ids).tolist()
        for outline in _outer_outlines(ids == class_id)
    ]
    outlines.sort(key=lambda pair: -cv2.contourArea(pair[1]))
    waiting = ids != IGNORE
    covered = np.zeros(ids.shape, bool)
    for class_id, outline in outlines:
        inside = np.zeros(ids.shape, np.uint8)
        cv2.drawContours(inside, [outline], 0, 1, cv2.FILLED)
        region = inside.view(bool)
        if class_id == IGNORE:
            if covered[region].mean() < 0.5:
                continue
        else:
            waiting &= ~(region & (ids == class_id))
            # Reaching beneath later neighbours leaves no gap where two edges simplify differently.
            region |= cv2.dilate(inside, reach).view(bool) & waiting
            covered |= region
            outline = max(_outer_outlines(region), key=cv2.contourArea)
        corners = cv2.approxPolyDP(outline, tolerance, closed=True)
        if len(corners) < 3:  # a thin pole has no width to lose, and Labelme needs three corners
            corners = outline if len(outline) > 2 else outline[[0, -1, 0]]
        yield class_id, corners[:, 0]


def _outer_outlines(mask: np.ndarray) -> list[np.ndarray]:
    outlines, family = cv2.findContours(
        mask.view(np.uint8), cv2.RETR_CCOMP, cv2.CHAIN_APPROX_SIMPLE
    )
    return [outline for outline, links in zip(outlines, family[0], strict=True) if links[3] < 0]


def _without_specks(ids: np.ndarray) -> np.ndarray:
    """The pixels of tiny regions take the class of the nearest larger one."""
    from scipy.ndimage import distance_transform_edt

    smallest = max(_SMALLEST_AREA, _SPECK_AREA * ids.size)
    specks = np.zeros(ids.shape, bool)
    for class_id in np.unique(ids):
        mask = ids == class_id
        _, parts, statistics, _ = cv2.connectedComponentsWithStats(mask.view(np.uint8))
        specks |= mask & (statistics[:, cv2.CC_STAT_AREA] < smallest)[parts]
    if specks.all():
        return np.full_like(ids, IGNORE)
    return ids[tuple(distance_transform_edt(specks, return_distances=False, return_indices=True))]
