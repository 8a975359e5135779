import numpy as np
import pytest

from tdodif.flow.consistency import round_trip_confidence


def uniform(dx, dy):
    return np.tile(np.float32([dx, dy]), (30, 40, 1))


def test_an_exact_round_trip_is_certain_unless_it_leaves_the_image():
    expected = np.zeros((30, 40), np.float32)
    expected[2:, :37] = 1
    confidence = round_trip_confidence(uniform(3, -2), uniform(-3, 2))
    np.testing.assert_allclose(confidence, expected, atol=1e-6, strict=True)


@pytest.mark.parametrize(("motion", "tolerated"), [(0, 1.5), (20, 3.5)])
def test_the_tolerated_miss_grows_with_the_motion(motion, tolerated):
    confidence = round_trip_confidence(uniform(motion, 0), uniform(-motion, tolerated))
    assert confidence[5, 5] == pytest.approx(0.5)


def test_the_way_back_is_read_at_the_destination():
    backward = uniform(-10, 0)
    backward[:, 15] = 9
    trusted = round_trip_confidence(uniform(10, 0), backward) > 0.5
    assert np.flatnonzero(~trusted[0, :30]).tolist() == [5]
