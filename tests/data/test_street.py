import cv2
import numpy as np
import pytest

from tdodif.data.street import CLASSES, render, street_camera, true_flow
from tdodif.data.street.drive import EYE_HEIGHT, FOG_LIGHT
from tdodif.data.street.patterns import stripes
from tdodif.data.street.rays import cast
from tdodif.data.street.scene import Solids

SIZE = (96, 144)


def warp(array, vectors, interpolation=cv2.INTER_LINEAR):
    rows, columns = np.indices(vectors.shape[:2], np.float32)
    return cv2.remap(array, columns + vectors[..., 0], rows + vectors[..., 1], interpolation)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("size", [(1, 1), (3, 50), (51, 7), SIZE])
@pytest.mark.parametrize("index", [-40, 0, 10**9])
def test_any_size_and_index_render(size, index):
    image, labels, depth = render(0, index, size)
    assert (image.shape, labels.shape, depth.shape) == ((*size, 3), size, size)
    assert (image.dtype, labels.dtype, depth.dtype) == (np.uint8, np.uint8, np.float32)
    assert np.array_equal(np.isinf(depth), labels == CLASSES.index("sky"))
    assert depth.min() > 0


def test_a_frame_depends_on_its_seed_and_nothing_else():
    first, other, again = (render(seed, 7, SIZE) for seed in (0, 1, 0))
    assert all(np.array_equal(a, b) for a, b in zip(first, again, strict=True))
    assert (first.labels != other.labels).mean() > 0.1


@pytest.mark.parametrize("seed", [0, 1])
def test_every_class_is_common_enough_to_learn(seed):
    labels = np.ravel([render(seed, index, (32, 48)).labels for index in range(0, 200, 10)])
    assert (np.bincount(labels, minlength=len(CLASSES)) > 0.01 * labels.size).all()


def test_the_road_is_a_plane_below_the_camera():
    view, camera = render(0, 3, SIZE), street_camera(SIZE)
    rows, columns = np.nonzero(view.labels == CLASSES.index("road"))
    heights = view.depth[rows, columns] * (rows - camera.cy) / camera.fy
    np.testing.assert_allclose(heights, EYE_HEIGHT, atol=0.025)


@pytest.mark.parametrize("roundness", [(0, 0, 0), (1, 1, 1), (1, 0, 1), (0.7, 0.6, 0.9)])
def test_casting_agrees_with_marching_along_each_ray(roundness):
    centre, half, size = np.array([1.1, -1.2, 5]), np.array([0.8, 0.6, 1.5]), (24, 32)
    columns = (np.float32(field)[:, None] for field in (centre, half, roundness, (0, 0, 0)))
    camera = street_camera(size)
    hits = cast(Solids(np.ones(1), *columns), camera, size, np.diag([1, -1, 1]))

    y, x = np.indices(size)
    rays = np.dstack([(x - camera.cx) / camera.fx, (camera.cy - y) / camera.fy, np.ones(size)])
    steps = np.arange(3, 7, 0.005)
    unit = (rays[:, :, None] * steps[:, None] - centre) / half
    inside = (abs(unit).max(-1) <= 1) & (np.linalg.norm(unit * roundness, axis=-1) <= 1)
    assert inside.any(-1).sum() > 30
    marched = np.where(inside.any(-1), steps[inside.argmax(-1)], np.inf)
    np.testing.assert_allclose(hits.depth, marched, atol=0.006)


def test_stripes_equal_the_average_of_many_samples():
    position, blur = np.random.default_rng(0).uniform((-9, 0.01), (9, 5), (50, 2)).T
    samples = position + blur * np.linspace(-0.5, 0.5, 5000)[:, None]
    expected = (abs(samples - 2 * np.rint(samples / 2)) < 0.3).mean(0)
    np.testing.assert_allclose(stripes(position, blur, 2, 0.6), expected, atol=2e-3)


@pytest.mark.parametrize("index", [5, 31, 10**9])
def test_true_flow_carries_colours_and_labels_to_the_next_frame(index):
    here, there = render(2, index, SIZE), render(2, index + 1, SIZE)
    vectors, visible = true_flow(2, index, SIZE)
    assert vectors.dtype == np.float32
    assert 0.6 < visible.mean() < 0.95

    def error(vectors):
        return abs(warp(np.float32(there.image), vectors) - here.image)[visible].mean()

    assert error(vectors) < 0.25 * error(0 * vectors)
    assert all(error(vectors) < error(vectors * factor) for factor in (0.95, 1.05))
    carried = warp(there.labels, vectors, cv2.INTER_NEAREST)
    assert (carried == here.labels)[visible].mean() > 0.995


def test_texture_is_rich_enough_for_optical_flow():
    here, there = (cv2.cvtColor(render(1, i, SIZE).image, cv2.COLOR_RGB2GRAY) for i in (8, 9))
    estimate = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_MEDIUM).calc(here, there, None)
    vectors, visible = true_flow(1, 8, SIZE)
    assert np.median(np.linalg.norm(estimate - vectors, axis=-1)[visible]) < 0.5


def test_fog_follows_the_scattering_law_and_leaves_the_truth_alone():
    clear, foggy = render(0, 9, SIZE), render(0, 9, SIZE, fog=0.04)
    kept = np.exp(-0.04 * street_camera(SIZE).distance(clear.depth))[..., None]
    expected = kept * clear.image + (1 - kept) * 255 * FOG_LIGHT
    assert np.quantile(abs(foggy.image - expected), 0.8) < 1  # the rest lies on outlines
    assert np.array_equal(clear.labels, foggy.labels)
    assert np.array_equal(clear.depth, foggy.depth)
