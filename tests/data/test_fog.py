import json
import math

import numpy as np
import pytest

from tdodif.data.camera import Camera
from tdodif.data.fog import atmospheric_light, guided_filter, render_fog, transmittance
from tdodif.data.street import render, street_camera
from tdodif.errors import UserError


def window(y, x, radius):
    return np.s_[max(y - radius, 0) : y + radius + 1, max(x - radius, 0) : x + radius + 1]


def test_a_right_angled_view_is_twice_as_wide_as_its_focal_length():
    camera = Camera.from_field_of_view(90, (100, 200))
    assert (camera.fx, camera.fy, camera.cx, camera.cy) == pytest.approx((100, 100, 99.5, 49.5))


def test_distance_is_the_norm_of_the_point():
    distance = Camera(10, 20, 1, 2).distance(np.full((7, 5), 3, np.float32))
    assert distance.dtype == np.float32
    assert distance[6, 4] == pytest.approx(math.hypot(3 * 3 / 10, 3 * 4 / 20, 3))


def test_a_cityscapes_camera_file_is_read(tmp_path):
    path = tmp_path / "a_camera.json"
    intrinsic = {"fx": 2262.5, "fy": 2265.3, "u0": 1096.9, "v0": 513.1}
    path.write_text(json.dumps({"intrinsic": intrinsic, "extrinsic": {"baseline": 0.21, "x": 1}}))
    assert Camera.from_cityscapes(path) == Camera(2262.5, 2265.3, 1096.9, 513.1, 0.21)


@pytest.mark.parametrize("text", [None, "", "[]", '{"intrinsic": {"fx": 1}}'])
def test_a_bad_camera_file_is_named(tmp_path, text):
    path = tmp_path / "a_camera.json"
    if text is not None:
        path.write_text(text)
    with pytest.raises(UserError, match=path.name):
        Camera.from_cityscapes(path)


def test_five_percent_of_the_light_survives_the_visibility_distance():
    distance = np.array([0, 2.996 / 0.01, np.inf], np.float32)
    np.testing.assert_allclose(transmittance(distance, 0.01), [1, 0.05, 0], atol=1e-4)


def test_guided_filter_equals_a_ridge_regression_in_every_window():
    rng = np.random.default_rng(0)
    values, guide = rng.random((9, 11), np.float32), rng.random((9, 11, 3), np.float32)
    design = np.dstack([guide, np.ones_like(values)])
    fits = np.zeros((9, 11, 4))
    for y, x in np.ndindex(9, 11):
        a, b = design[window(y, x, 2)].reshape(-1, 4), values[window(y, x, 2)].ravel()
        fits[y, x] = np.linalg.solve(a.T @ a + len(a) * np.diag([1e-3] * 3 + [0]), a.T @ b)
    expected = [fits[window(y, x, 2)].mean((0, 1)) @ design[y, x] for y, x in np.ndindex(9, 11)]
    np.testing.assert_allclose(guided_filter(values, guide, 2).ravel(), expected, atol=1e-4)


def test_atmospheric_light_is_the_median_of_the_haziest_pixels():
    image = np.full((50, 80, 3), 0.2, np.float32)  # 4,000 pixels, so five candidates
    image[5, 5] = 1  # too small: a lamp
    image[30:40, 30:40] = 1, 1, 0  # too colourful
    image[10:13, 10:17] = 0.7
    image[11, 11:16, 0] = 0.95, 0.75, 0.9, 0.8, 0.85
    np.testing.assert_allclose(atmospheric_light(image, 1), (0.85, 0.7, 0.7))


def test_a_wall_is_fogged_by_the_scattering_law():
    image = np.full((40, 60, 3), (200, 100, 20), np.uint8)
    image[:10] = 240
    depth, camera = np.full((40, 60), 30, np.float32), Camera(1e4, 1e4, 30, 20)
    depth[20:30, 20:30] = np.nan
    kept = math.exp(-0.02 * 30)
    expected = kept * image + (1 - kept) * 240
    np.testing.assert_allclose(render_fog(image, depth, camera, 0.02), expected, atol=0.51)


def test_the_sky_vanishes_in_fog_but_not_without_it():
    view, camera = render(0, 0, (64, 96)), street_camera((64, 96))
    assert np.array_equal(render_fog(view.image, view.depth, camera, 0), view.image)
    sky = render_fog(view.image, view.depth, camera, 0.02)[np.isinf(view.depth)]
    assert np.median(abs(sky - np.median(sky, 0))) <= 1


def test_fog_needs_some_known_depth():
    with pytest.raises(UserError, match="no known pixel"):
        render_fog(np.zeros((4, 4, 3), np.uint8), np.full((4, 4), np.nan), Camera(4, 4, 2, 2), 0.1)
