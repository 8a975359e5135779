from itertools import combinations

import numpy as np
import pytest

from tdodif.footage.spacing import in_the_gaps


def test_even_spacing_and_then_the_middles():
    assert in_the_gaps(100, [], 5) == [10, 30, 50, 70, 90]
    assert in_the_gaps(100, [10, 30, 50, 70, 90], 4) == [20, 40, 60, 80]
    assert in_the_gaps(3, [1], 10) == [0, 2]


@pytest.mark.parametrize("seed", range(30))
def test_places_keep_their_distance_and_use_all_the_room(seed):
    rng = np.random.default_rng(seed)
    length, count, clearance = map(int, rng.integers(1, [40, 15, 4]))
    taken = set(rng.integers(length, size=rng.integers(6)).tolist())
    places = in_the_gaps(length, taken, count, clearance)
    assert all(0 <= place < length for place in places)
    assert all(abs(a - b) >= clearance for a, b in combinations(places, 2))
    assert all(abs(a - b) >= clearance for a in places for b in taken)
    assert len(places) == min(count, length - len(taken)) or clearance > 1
