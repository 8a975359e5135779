import subprocess
import sys

import cv2
import numpy as np
import pytest
from PIL import Image
from scipy.io import savemat

from tdodif.data.camera import Camera
from tdodif.data.street import render
from tdodif.depth.files import read_depth
from tdodif.depth.scale import to_metres
from tdodif.errors import UserError

INF, NAN = np.inf, np.nan
CAMERA = Camera(2000, 2000, 0, 0, baseline=0.2)
WRITERS = {
    "d.npy": np.save,
    "d.mat": lambda path, depth: savemat(path, {"depth_map": depth}, do_compression=True),
    "d.tiff": lambda path, depth: Image.fromarray(np.float32(depth)).save(path),
}


@pytest.mark.parametrize("name", WRITERS)
def test_metres(tmp_path, name):
    WRITERS[name](tmp_path / name, np.array([[1.5, INF, NAN], [0, -1, 300]]))
    depth = read_depth(tmp_path / name, "metres")
    expected = np.float32([[1.5, INF, NAN], [NAN, NAN, 300]])
    np.testing.assert_array_equal(depth, expected, strict=True)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("channels", [1, 3])
@pytest.mark.parametrize(
    ("encoding", "expected"),
    [
        ("centimetres", [NAN, 0.01, 25.61, INF]),
        ("millimetres", [NAN, 0.001, 2.561, INF]),
        ("cityscapes_disparity", [NAN, INF, 40, 400 * 256 / 65534]),
    ],
)
def test_sixteen_bit_encodings(tmp_path, channels, encoding, expected):
    cv2.imwrite(tmp_path / "d.png", np.dstack([np.uint16([[0, 1, 2561, 65535]])] * channels))
    depth = read_depth(tmp_path / "d.png", encoding, CAMERA)
    np.testing.assert_allclose(depth, np.float32([expected]), rtol=1e-6, strict=True)


def test_normalised_disparity_gives_cordas_own_labels(tmp_path):
    stored = np.uint16([[0, 1, 2560, 65535]])
    cv2.imwrite(tmp_path / "d.png", stored)
    depth = read_depth(tmp_path / "d.png", "normalised_disparity")
    assert depth[0, 0] == INF
    np.testing.assert_allclose(655.36 / (depth.clip(max=655.35) + 0.01), stored / 256 + 1, 1e-6)


@pytest.mark.parametrize("name", WRITERS)
@pytest.mark.parametrize("kept", [None, 0, 0.01, 0.5])
def test_a_missing_or_truncated_file_is_named(tmp_path, name, kept):
    path = tmp_path / name
    if kept is not None:
        WRITERS[name](path, np.random.default_rng(0).random((30, 30)))
        path.write_bytes(path.read_bytes()[: int(kept * path.stat().st_size)])
    with pytest.raises(UserError, match=name):
        read_depth(path, "metres")


@pytest.mark.parametrize(
    ("stored", "encoding", "complaint"),
    [
        (np.ones((2, 2), np.uint8), "centimetres", "uint8"),
        (np.ones((2, 2), np.uint16), "metres", "floats"),
        (np.arange(12, dtype=np.uint16).reshape(2, 2, 3), "millimetres", "shape"),
        (np.ones((2, 2), np.uint16), "cityscapes_disparity", "camera"),
    ],
)
def test_a_file_of_the_wrong_kind_is_explained(tmp_path, stored, encoding, complaint):
    cv2.imwrite(tmp_path / "d.png", stored)
    with pytest.raises(UserError, match=rf"d\.png.*{complaint}"):
        read_depth(tmp_path / "d.png", encoding)


def test_a_matlab_file_needs_the_right_variable(tmp_path):
    savemat(tmp_path / "d.mat", {"other": np.ones((2, 2))})
    with pytest.raises(UserError, match="depth_map"):
        read_depth(tmp_path / "d.mat", "metres")


@pytest.mark.parametrize("scale", [1e-3, 70])
def test_scale_free_depth_of_a_street_comes_back_near_its_true_size(scale):
    truth = render(0, 0, (64, 96)).depth
    depth = to_metres(scale / truth)
    assert np.median(depth[32:]) == pytest.approx(8, rel=1e-3)
    np.testing.assert_allclose(depth, truth, rtol=0.15, strict=True)


def test_without_anything_near_there_is_no_scale():
    assert np.isnan(to_metres(np.zeros((4, 4), np.float32))).all()


def test_depth_without_a_network_does_not_import_torch():
    modules = "tdodif.depth.files, tdodif.depth.stereo, tdodif.data.street"
    code = f"import sys, {modules}; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
