import numpy as np
import pytest
from scipy.ndimage import distance_transform_edt
from skimage.data import stereo_motorcycle

from tdodif.data.camera import Camera
from tdodif.depth.stereo import borrow_planes, fill_holes, fit_plane, match, stereo_depth
from tdodif.errors import UserError

CAMERA = Camera(500, 500, 0, 0, baseline=0.2)


def test_planes_fill_every_hole_better_than_the_nearest_match():
    left, right, truth = stereo_motorcycle()
    matched, depth = match(left, right), stereo_depth(left, right, CAMERA)
    nearest = distance_transform_edt(np.isnan(matched), return_distances=False, return_indices=True)

    def wrong(disparity):
        return np.mean(abs(disparity - truth)[np.isfinite(truth)] > 2)

    assert depth.dtype == np.float32
    assert (depth > 0).all()
    assert wrong(100 / depth) < wrong(matched[*nearest]) < 0.1


@pytest.mark.parametrize(("shift", "metres"), [(0, np.inf), (8, 12.5)])
def test_a_shifted_texture_is_a_wall_up_to_the_left_border(shift, metres):
    texture = np.random.default_rng(0).integers(0, 256, (60, 200, 3), np.uint8)
    depth = stereo_depth(texture[:, :150], texture[:, shift : 150 + shift], CAMERA)
    assert np.isclose(depth, metres, rtol=0.05).mean() > 0.97


def test_views_of_different_sizes_are_refused():
    with pytest.raises(UserError, match="differ"):
        match(np.zeros((20, 30, 3), np.uint8), np.zeros((20, 31, 3), np.uint8))


def test_a_plane_is_fitted_despite_outliers():
    rng = np.random.default_rng(0)
    points = np.column_stack([rng.integers(900, 930, (300, 2)), np.ones(300)])
    truth = points @ (0.01, -0.02, 30)
    values = truth + rng.normal(0, 0.01, 300) + 5 * (rng.random(300) < 0.35)
    np.testing.assert_allclose(points @ fit_plane(points, values, rng), truth, atol=0.01)


def test_borrowing_equals_taking_the_cheapest_pair_again_and_again():
    rng = np.random.default_rng(0)
    planes, looks = rng.random((30, 3)), rng.random((30, 5))
    planes[rng.random(30) < 0.7] = np.nan
    expected = planes.copy()
    while (lacking := np.isnan(expected[:, 0])).any():
        pairs = [(a, b) for a in np.flatnonzero(lacking) for b in np.flatnonzero(~lacking)]
        taker, lender = min(pairs, key=lambda pair: np.linalg.norm(looks[pair[0]] - looks[pair[1]]))
        expected[taker] = expected[lender]
    np.testing.assert_array_equal(borrow_planes(planes, looks), expected)


def test_a_hole_across_the_horizon_continues_the_road_and_the_sky():
    rows = np.indices((100, 140))[0]
    image = np.where(rows[..., None] < 43, (90, 150, 240), (60, 60, 60)).astype(np.uint8)
    truth = np.where(rows < 43, np.inf, 200 / (rows - 39.5)).astype(np.float32)
    depth = truth.copy()
    depth[20:80, 50:90] = np.nan
    assert np.isclose(fill_holes(depth, image), truth, rtol=1e-3)[20:80, 50:90].mean() > 0.98


def test_nothing_is_invented_without_known_pixels():
    depth = np.full((30, 40), np.nan, np.float32)
    assert np.isnan(fill_holes(depth, np.zeros((30, 40, 3), np.uint8))).all()
