"""Find what stays in place in one camera's frames: bonnet, captions, logos and black bars.

Fog and tarmac hardly change either, so steady colour proves nothing. The evidence is an edge that
keeps its place and direction while the view changes, in a shape that no lane marking has.
"""

from collections.abc import Sequence

import cv2
import numpy as np
from scipy import ndimage

SIDE = 480  # the longer side of the frames, which the sizes in pixels below assume
FRAMES = 48

MIN_VIEWS = 8
SAME_VIEW = 0.4  # the correlation of two frames' edges above which the second adds nothing
NOISE = 2.0  # grey levels a pixel; fainter slopes count less than a full edge
OUTLINE = 0.25  # how much more often than the rows around it an outline has a level edge
CALMER = 0.75  # the most that a bonnet changes, relative to the road just above it
STEADY = 0.6  # the length of the mean edge, which is 1 if all views agree
BURNT_IN = 0.85  # the same for lettering; distant clouds stay below it
LETTERING = 0.3  # how densely its edges run in differing directions; a line reaches 0.25
PARKED = 0.15  # the share of the scene's edges that are steady when only the traffic moves
TOP, BOTTOM = 0.22, 0.68  # between these heights a skyline can be as steady as a caption
BLACK = 20  # grey levels


def find_fixed_parts(images: Sequence[np.ndarray]) -> np.ndarray:
    """The (h, w) bool mask of what never moves in (h, w, 3) uint8 RGB frames of one camera.

    It is empty unless the frames show `MIN_VIEWS` clearly different views from a moving camera.
    """
    greys = [cv2.cvtColor(image, cv2.COLOR_RGB2GRAY) for image in images]
    views = _different_views(greys) if min(greys[0].shape) >= 32 else []
    if len(views) < MIN_VIEWS:
        return np.zeros(greys[0].shape, bool)
    edges = np.array([_edges(view) for view in views])
    steady = edges.mean(axis=0)
    scene = np.s_[..., int(TOP * len(steady)) : int(BOTTOM * len(steady)), :]
    if np.mean(np.abs(steady[scene]) > STEADY) > PARKED * np.mean(np.abs(edges[scene]) > STEADY):
        return np.zeros(steady.shape, bool)
    black = np.max(greys, axis=0) < BLACK
    bars = _bars(black, steady.imag)[:, None] | _bars(black.T, steady.real.T)
    captions = _captions(steady)
    return bars | captions | _bonnet(np.array(views), edges, captions)


def _edges(grey: np.ndarray) -> np.ndarray:
    """The gradient as x + iy, with a length near 1 at any clear edge, whatever its contrast."""
    slope = (cv2.Sobel(grey, cv2.CV_32F, 1, 0) + 1j * cv2.Sobel(grey, cv2.CV_32F, 0, 1)) / 8
    return slope / np.hypot(np.abs(slope), NOISE)


def _different_views(greys: list[np.ndarray]) -> list[np.ndarray]:
    """One frame for each view, so that a burst or a wait at the lights counts once."""
    height, width = greys[0].shape
    middle = np.s_[int(TOP * height) : int(BOTTOM * height), width // 8 : -width // 8]
    views: list[np.ndarray] = []
    seen: list[np.ndarray] = []
    for grey in greys:
        # Halved, so that neither noise nor a shaking camera passes for a new view.
        edges = _edges(cv2.pyrDown(grey[middle]))
        length = np.linalg.norm(edges)
        if length and all(np.vdot(edges, other).real < SAME_VIEW * length for other in seen):
            views.append(grey)
            seen.append(edges / length)
    return views


def _bars(black: np.ndarray, steady: np.ndarray) -> np.ndarray:
    """Which rows are black bars. Unlike a night sky, these end in a straight, steady edge."""
    bars = np.zeros(len(black), bool)
    dark, sharp = black.mean(axis=1) > 0.6, np.median(np.abs(steady), axis=1) > STEADY
    for inwards in (np.s_[:], np.s_[::-1]):
        depth = dark[inwards].argmin()
        bars[inwards][:depth] = sharp[inwards][depth]
    return bars


def _bonnet(views: np.ndarray, edges: np.ndarray, captions: np.ndarray) -> np.ndarray:
    """Everything below a thin, steady outline that crosses the lower part of (n, h, w) views."""
    _, height, width = views.shape
    rows = np.arange(height)[:, None]
    # Squaring drops an edge's sign: the road is now brighter than the bonnet, now darker.
    level = np.mean(edges.imag**2 - edges.real**2, axis=0)
    thin = ndimage.white_tophat(ndimage.uniform_filter(level.clip(min=0), (1, 5)), (7, 1))
    outlines = ndimage.maximum_filter((thin > OUTLINE) & (rows > BOTTOM * height), (1, 9))
    pieces, _ = ndimage.label(outlines, np.ones((3, 3)))
    mask = np.zeros((height, width), bool)
    for label, (down, across) in enumerate(ndimage.find_objects(pieces), 1):
        # Lane markings run towards the horizon, so they meet in the middle only up there.
        crosses = across.start < 0.35 * width and across.stop > 0.65 * width
        if crosses and down.start > BOTTOM * height + 1:
            outline = (pieces[:, across] == label).argmax(axis=0)
            # What rises above the outline's middle is a kerb or a marking that touches it.
            outline = outline.clip(min=outline[width // 2 - across.start] - height // 40)
            is_caption = captions[outline, np.arange(width)[across]].mean() > 0.6
            if not is_caption and _hides_the_road(views[:, :, across], outline):
                mask[:, across] |= rows >= outline
    return mask


def _hides_the_road(views: np.ndarray, outline: np.ndarray) -> bool:
    """Whether it is calmer below the outline, unlike at a horizon or a windscreen reflection."""
    rows = np.clip([outline - 3, outline + 5], 0, views.shape[1] - 1)
    sides = views[:, rows, np.arange(len(outline))].astype(np.float32)
    sides -= sides.mean(axis=0)
    sides -= ndimage.uniform_filter1d(sides, 61)  # changes of light reach both sides
    above, below = sides.std(axis=(0, 2))
    return bool(below < CALMER * above)


def _captions(steady: np.ndarray) -> np.ndarray:
    """Lettering and logos: steady edges that, unlike a line's, run in several directions."""

    def variety(steadiness: float) -> np.ndarray:
        squares = np.where(np.abs(steady) > steadiness, steady**2, 0)
        squares[int(TOP * len(steady)) : int(BOTTOM * len(steady))] = 0
        total, aligned = (ndimage.uniform_filter(part, 9) for part in (np.abs(squares), squares))
        return total - np.abs(aligned)

    # Digits that change lie between, or just beside, those that do not.
    likely = ndimage.maximum_filter(variety(STEADY) > LETTERING / 2, (5, 41))
    patches, _ = ndimage.label(ndimage.minimum_filter(likely, (3, 21)))
    # Much of a caption is beyond doubt, but only a speck of a distant skyline.
    certain = np.bincount(patches.ravel(), (variety(BURNT_IN) > LETTERING).ravel())
    return (certain > 0.1 * np.bincount(patches.ravel()))[patches] & (patches > 0)
