import numpy as np

from tdodif.data.images import read_image
from tdodif.training.restyle import relight, restyle
from tests.support import save, view


def test_a_clear_frame_takes_the_look_of_fog_and_keeps_its_own_content(tmp_path):
    clear, foggy = view(1, 0).image, view(2, 0, fog=0.08, size=(128, 192)).image
    rng = np.random.default_rng(0)
    styled = restyle(clear, foggy, rng)
    assert abs(clear.mean() - foggy.mean()) > 20 > 3 > abs(styled.mean() - foggy.mean())
    assert styled.std() < 0.7 * clear.std()
    edges = [np.diff(image.astype(float), axis=1).ravel() for image in (clear, styled)]
    assert np.corrcoef(*edges)[0, 1] > 0.8
    change = np.stack([restyle(clear, clear, rng) for _ in range(10)]).astype(int) - clear
    assert abs(change.mean()) < 1, "only grain and patches are left"
    jpeg = read_image(save(tmp_path / "a.jpg", clear, quality=70)).astype(int) - clear
    assert change.std() < jpeg.std(), "which on average do less than the strongest compression"


def test_relighting_alone_keeps_edges_and_leaves_a_frames_own_look_as_it_is():
    clear, foggy = view(1, 0).image, view(2, 0, fog=0.08, size=(128, 192)).image
    edges = [np.diff(x.astype(float), axis=1).ravel() for x in (clear, relight(clear, foggy, 0.05))]
    assert np.corrcoef(*edges)[0, 1] > 0.85
    assert np.abs(relight(clear, clear, 0.05) - clear).max() <= 1


def test_a_plain_sky_gains_a_cameras_grain_and_fogs_patches():
    sky, fog = (np.full((96, 128, 3), level, np.uint8) for level in (255, 180))
    styled = np.stack([restyle(sky, fog, np.random.default_rng(seed)) for seed in range(10)])
    assert abs(styled.mean() - 180) < 1
    patches = styled.reshape(10, 12, 8, 16, 8, 3).mean((2, 4))
    assert 1 < patches.std(axis=(1, 2)).mean() < styled.std(axis=(1, 2)).mean() < 5


def test_a_window_is_relit_as_that_part_of_the_whole_frame_is():
    clear, foggy = view(1, 0).image, view(2, 0, fog=0.08, size=(128, 192)).image
    window = slice(30, 71), slice(50, 128)
    whole = relight(clear, foggy, 0.05)
    np.testing.assert_allclose(relight(clear, foggy, 0.05, window), whole[window], atol=0.5)
