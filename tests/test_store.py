import sys

import h5py
import hdf5plugin
import numpy as np
import pytest

from tdodif import store
from tdodif.data.manifest import Frame
from tdodif.data.maps import Flow
from tdodif.errors import UserError
from tdodif.files import read_table, write_table
from tdodif.parallel import Workers
from tests.support import run

FRAME = Frame("Zürich/a {b} 'c'/.", "", shard="s")


def round_trip(folder, kind, record):
    kind.write(folder / "s.h5", [FRAME], [record], Workers())
    return kind.read(folder, FRAME)


def test_records_come_back_within_their_step(tmp_path):
    rng = np.random.default_rng(0)
    values = rng.normal(0, 4, (19, 9, 11)).astype(np.float32)
    relative = values - values.max(0)
    logits = round_trip(tmp_path, store.PREDICTIONS, store.Logits(values, (36, 44)))
    np.testing.assert_allclose(logits.values, relative, atol=-relative.min() / 790)
    assert logits.size == (36, 44)

    flow = Flow(rng.uniform(-1900, 1900, (9, 11, 2)).astype("f4"), rng.random((9, 11), "f4"))
    stored = round_trip(tmp_path, store.FLOW, flow)
    np.testing.assert_allclose(stored.vectors, flow.vectors, atol=1 / 32)
    np.testing.assert_allclose(stored.confidence, flow.confidence, atol=1 / 500)

    metres = np.float32([[0.5, 123.4], [np.inf, np.nan]])
    np.testing.assert_allclose(round_trip(tmp_path, store.DEPTH, metres), metres, rtol=1e-3)


def test_version_1_predictions_as_documented(tmp_path):
    with h5py.File(tmp_path / "s.h5", "w") as file:
        file.attrs.update(format="predictions", version=1)
        file["a%2Fb/logits"] = np.uint16([[[0, 7], [3, 8]]])
        file["a%2Fb/step"], file["a%2Fb/size"] = 0.5, [8, 8]
    logits = store.PREDICTIONS.read(tmp_path, Frame("a/b", "", shard="s"))
    np.testing.assert_array_equal(logits.values, [[[0, -2], [-1, 0]]])


def test_predictions_open_with_plain_zstandard_too(tmp_path):
    packed = np.zeros((2, 40, 60), np.uint16)
    packed[1, 0] = 7
    with h5py.File(tmp_path / "s.h5", "w") as file:
        file.attrs.update(format="predictions", version=1)
        file.create_dataset("a/logits", data=packed, shuffle=True, **hdf5plugin.Zstd(1))
        file["a/step"], file["a/size"] = 0.5, [160, 240]
    logits = store.PREDICTIONS.read(tmp_path, Frame("a", "", shard="s"))
    np.testing.assert_array_equal(logits.values, [np.zeros((40, 60)), np.full((40, 60), -2)])


def test_a_label_map_with_two_names_is_stored_once(tmp_path):
    first, last = np.random.default_rng(0).integers(256, size=(2, 200, 500), dtype=np.uint8)
    steps = {"confident": first, "spatial": last, "final": last}
    np.testing.assert_equal(round_trip(tmp_path, store.LABELS, steps), steps)
    assert (tmp_path / "s.h5").stat().st_size < 2.5 * last.nbytes


def test_a_newer_or_damaged_store_is_refused_by_name(tmp_path):
    round_trip(tmp_path, store.SUPERPIXELS, np.zeros((4, 4), np.uint16))
    with h5py.File(tmp_path / "s.h5", "r+") as file:
        file.attrs["version"] = store.FORMAT_VERSION + 1
    with pytest.raises(UserError, match=r"s\.h5.*version 2.*Upgrade"):
        store.SUPERPIXELS.read(tmp_path, FRAME)
    (tmp_path / "s.h5").write_bytes(b"\x89HDF")
    with pytest.raises(UserError, match=r"s\.h5.*Delete it"):
        store.SUPERPIXELS.read(tmp_path, FRAME)


def test_a_failed_write_leaves_no_file(tmp_path):
    def records():
        yield np.zeros((4, 4), np.uint16)
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        store.SUPERPIXELS.write(tmp_path / "s.h5", [FRAME, Frame("b", "")], records(), Workers())
    assert not list(tmp_path.iterdir())


def test_names_stay_text_in_tables(tmp_path):
    names = ["=1+1", "@SUM(A1)", "-x", "'quoted", 'a,"b"\nc', "霧"]
    write_table(tmp_path / "t.csv", ["name", "value"], [(name, -1.5) for name in names])
    assert (tmp_path / "t.csv").read_text().splitlines()[1:3] == ["'=1+1,-1.5", "'@SUM(A1),-1.5"]
    assert [row["name"] for row in read_table(tmp_path / "t.csv")] == names


FILLING_DISK = """
import resource, sys, numpy as np
from pathlib import Path
from tdodif import store
from tdodif.data.manifest import Frame
from tdodif.parallel import Workers
frames = [Frame(str(index), "", shard="s") for index in range(12)]
ids = np.random.default_rng(0).integers(500, size=(12, 40, 60), dtype=np.uint16)
for room in range(100, 160_000, 977):
    resource.setrlimit(resource.RLIMIT_FSIZE, (room, resource.RLIM_INFINITY))
    try:
        store.SUPERPIXELS.write(Path("s.h5"), frames, ids, Workers())
    except OSError:
        assert not list(Path().iterdir())
        print("refused")
    else:
        assert np.array_equal([store.SUPERPIXELS.read(Path(), frame) for frame in frames], ids)
        Path("s.h5").unlink()
        print("whole")
"""


def test_wherever_the_disk_fills_a_store_is_whole_or_absent(tmp_path):
    output = run(sys.executable, "-c", FILLING_DISK, cwd=tmp_path, TQDM_DISABLE="1")
    assert set(output.split()) == {"refused", "whole"}
