import hashlib
from datetime import datetime, timedelta
from itertools import pairwise
from statistics import median

import numpy as np
import pytest

from tdodif.config.datasets import Dataset
from tdodif.data.classes import CITYSCAPES
from tdodif.data.label_files import read_labels
from tdodif.data.manifest import Frame, Part, arrange, read_manifest, write_manifest
from tdodif.footage.shards import assign_shards
from tdodif.layouts import list_frames
from tests import look_alikes
from tests.support import view


def frames_of(key="target", **settings):
    given = {name: str(v) if hasattr(v, "exists") else v for name, v in settings.items()}
    listing = list_frames(Dataset(**given), key, lambda *_: [])
    assert not listing.problems
    return listing.frames


def touch(folder, *names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).touch()


@pytest.fixture
def lists(reference_data):
    return reference_data / "data/lists"


@pytest.mark.parametrize("seed", range(10))
def test_manifests_pair_by_the_gap_rule_whatever_the_order_and_shard_size(seed, tmp_path):
    rng = np.random.default_rng(seed)
    numbers = {
        s: np.cumsum(rng.choice([3, 3, 3, 6, 7, 40], rng.integers(1, 30))) for s in ("a", "=b")
    }
    expected = {}
    for sequence, run in numbers.items():
        names = [f"{sequence}/f{number}_cam2" for number in run]
        limit = 2 * median(np.diff(run)) if len(run) > 1 else 0
        expected |= dict.fromkeys(names, "")
        expected |= {
            f: n
            for (f, n), step in zip(pairwise(names), np.diff(run), strict=True)
            if step <= limit
        }
    size = int(rng.integers(1, 9))
    shuffled = [
        Frame(name, f"{name}.png", name.split("/")[0])
        for name in map(str, rng.permutation(list(expected)))
    ]
    frames = arrange(shuffled, True)
    assign_shards(frames, size, {})
    assert {frame.name: frame.near for frame in frames} == expected
    for shard in {frame.shard for frame in frames}:
        own = [index for index, frame in enumerate(frames) if frame.shard == shard]
        assert own[-1] - own[0] == len(own) - 1 < size
    write_manifest(tmp_path / "frames.csv", frames)
    assert read_manifest(tmp_path / "frames.csv") == frames
    half = Part("", fraction=0.5, waiting=("a",)).choose(frames)
    assert len(half) == (len(numbers["=b"]) + 1) // 2
    assert {frame.near for frame in half} <= {frame.name for frame in half} | {""}


def stamps(form):
    """Two runs of five frames a second, across a minute and an hour, with 40 s between them."""
    start = datetime(2024, 1, 5, 8, 59, 58, 13378)
    times = [start + timedelta(seconds=0.2007 * i + 40 * (i >= 20)) for i in range(30)]
    return list(map(form, times))


def hashes(form):
    numbers = [*range(20), *range(60, 70)]
    return [form(n, hashlib.md5(bytes(n)).hexdigest()) for n in numbers]


@pytest.mark.parametrize(
    "names",
    [
        stamps(lambda time: f"{time.timestamp():.6f}"),
        stamps(lambda time: f"{round(time.timestamp(), 2)}"),
        stamps(lambda time: f"{time.timestamp():.9f}".replace(".", "_")),
        stamps(lambda time: f"{time:%Y%m%d_%H%M%S_%f}"[:-3]),
        stamps(lambda time: f"{time:%Y%m%d%H%M%S%f}"[:-3]),
        stamps(lambda time: f"cam1 {time:%Y-%m-%dT%H-%M-%S.%f}Z"),
        hashes(lambda number, token: f"frame_{number}_jpg.rf.{token}"),
        hashes(lambda number, token: f"{number:04d}-{token[:8]}"),
        hashes(lambda number, token: f"{token[:8]}-frame{number}"),
    ],
    ids=lambda names: names[0],
)
def test_names_pair_by_their_time_whatever_else_they_hold(tmp_path, names):
    touch(tmp_path, *(f"{name}.jpg" for name in names))
    nears = [*names[1:20], "", *names[21:], ""]
    assert [(f.name, f.near) for f in frames_of(images=tmp_path)] == [
        *zip(names, nears, strict=True)
    ]


@pytest.mark.parametrize("form", ["{n:03d}_{c}", "20240105_08000{n}{c}", "{n}_cam{i}"])
def test_cameras_that_take_turns_pair_with_themselves(tmp_path, form):
    runs = [[form.format(n=n, c=c, i=i) for n in range(4)] for i, c in enumerate("FR")]
    touch(tmp_path, *(f"{name}.png" for run in runs for name in run))
    pairs = {(f.name, f.near) for f in frames_of(images=tmp_path) if f.near}
    assert pairs == {pair for run in runs for pair in pairwise(run)}


def test_masks_and_files_of_no_known_type_are_named_and_left_out(tmp_path):
    photos = "a.jpg", "b.avif", "c.jfif", "d_leftImg8bit.png", "e_L.png", "images/f.jpg"
    masks = "a_mask.png", "b_L.png", "d_gtFine_labelIds.png", "masks/f.png"
    touch(tmp_path, *photos, *masks, "g.heic", "a.gpx", "a.THM")
    listing = list_frames(Dataset(images=str(tmp_path)), "target", lambda *_: [])
    assert [frame.image for frame in listing.frames] == [f"{tmp_path}/{name}" for name in photos]
    assert listing.warnings == [
        "target: left out g.heic, of no known image or video type.",
        f"target: left out {', '.join(masks)}, as masks of other images.",
    ]


def test_a_messy_folder(tmp_path):
    touch(
        tmp_path / "in",
        "b/10.JPG",
        "b/9.png",
        "b/._9.png",
        "b/.DS_Store",
        "b/Thumbs.db",
        ".hidden/1.png",
        "a.b.webp",
    )
    touch(tmp_path / "elsewhere", "1.bmp")
    (tmp_path / "in/linked").symlink_to(tmp_path / "elsewhere")
    (tmp_path / "in/b/loop").symlink_to(tmp_path / "in")
    frames = frames_of(images=tmp_path / "in")
    assert [(f.name, f.near) for f in frames] == [
        ("a.b", ""),
        ("b/9", "b/10"),
        ("b/10", ""),
        ("linked/1", ""),
    ]
    assert not any(f.near for f in frames_of(images=tmp_path / "in", sequential=False))


@pytest.mark.parametrize(
    "text",
    [
        "image,label,height\nx/1.png,y/1.png,9\nx/2.png,y/2.png,9\n",
        '\ufeff"Image";"Label";\r\n"x\\2.png";"y\\2.png";\r\n;;\r\nx\\1.png ; y\\1.png;',
        "My drive\n\nlabel\timage\ny/1.png\t./x/1.png\ny/2.png\tx/2.png\n\n",
    ],
)
def test_csv_manifests_as_spreadsheets_save_them(tmp_path, text):
    touch(tmp_path, "x/1.png", "x/2.png", "y/1.png", "y/2.png")
    (tmp_path / "m.csv").write_bytes(text.encode())
    frames = frames_of("source", layout="csv", manifest=tmp_path / "m.csv")
    assert [(f.name, f.near, f.label) for f in frames] == [
        ("x/1", "x/2", f"{tmp_path}/y/1.png"),
        ("x/2", "", f"{tmp_path}/y/2.png"),
    ]


def test_foggy_zurich_pairs_stay_in_their_clip_and_off_the_test_frames(tmp_path, lists):
    look_alikes.foggy_zurich(tmp_path, lists)
    target = frames_of(layout="foggy_zurich", root=tmp_path)
    test = {frame.name for frame in frames_of("test.z", layout="foggy_zurich", root=tmp_path)}
    assert (len(target), len(test), len({frame.sequence for frame in target})) == (3054, 40, 8)
    pairs = [(frame.name, frame.near) for frame in target if frame.near]
    assert len(pairs) > 2500
    for far, near in pairs:
        assert far[:-6] == near[:-6]
        assert int(near[-6:]) - int(far[-6:]) in (1, 2)
        assert not {far, near} & test


def test_the_other_public_layouts_give_their_labels_as_train_ids(tmp_path, lists):
    look_alikes.cityscapes(tmp_path)
    look_alikes.foggy_driving(tmp_path / "driving", lists, 101)
    look_alikes.acdc(tmp_path, lists, 6)
    look_alikes.gta5(tmp_path)
    look_alikes.synthia(tmp_path)
    scenes = [look_alikes.TRAIN_IDS[view(0, index).labels] for index in range(12)]
    counts = {
        "cityscapes": 2,
        "foggy_cityscapes": 6,
        "foggy_driving": 101,
        "acdc": 6,
        "gta5": 2,
        "synthia": 1,
    }
    for layout, count in counts.items():
        root = tmp_path / "driving" if layout == "foggy_driving" else tmp_path
        for key in ("source", "test.x"):
            frames = frames_of(key, layout=layout, root=root)
            assert len(frames) == count
            assert any(frame.near for frame in frames) == (layout == "acdc")
            for frame in frames:
                labels = read_labels(frame.label, CITYSCAPES, frame.encoding)
                assert any(np.array_equal(labels, scene) for scene in scenes)
    assert len(frames_of(layout="acdc", root=tmp_path, split=["train", "test"])) == 12


def test_a_mistyped_csv_column_is_not_ignored(tmp_path):
    (tmp_path / "m.csv").write_text("image,labels\n1.png,2.png\n")
    [problem] = list_frames(
        Dataset(layout="csv", manifest=str(tmp_path / "m.csv")), "target", None
    ).problems
    assert "`labels` should be `label`" in problem
