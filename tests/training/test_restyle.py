import numpy as np

from tdodif.training.restyle import restyle
from tests.support import view


def test_a_clear_frame_takes_the_look_of_fog_and_keeps_its_own_content():
    clear, foggy = view(1, 0).image, view(2, 0, fog=0.08, size=(128, 192)).image
    styled = restyle(clear, foggy)
    assert abs(clear.mean() - foggy.mean()) > 20 > 3 > abs(styled.mean() - foggy.mean())
    assert styled.std() < 0.7 * clear.std()
    edges = [np.diff(image.astype(float), axis=1).ravel() for image in (clear, styled)]
    assert np.corrcoef(*edges)[0, 1] > 0.85
    assert np.abs(restyle(clear, clear).astype(int) - clear).max() <= 1
