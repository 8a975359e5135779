import functools

import cv2
import numpy as np
import pytest

from tdodif.data import street
from tdodif.footage import copies
from tdodif.footage.copies import find_copies
from tdodif.footage.looks import LOOK, SIZE, is_blank, is_repeat, look_of
from tdodif.footage.weather import clear_stretches

FOLDERS = {
    "day": "camvid/day/images/0006R0",
    "other day": "camvid/day/images/0016E5",
    "dusk": "camvid/dusk/train/images/0001TP",
    "dusk test": "camvid/dusk/test/images/0001TP",
    "fog": "camvid/fog/train/images/Seq05VD",
    "fog test": "camvid/fog/test/images/Seq05VD",
    "real fog": "real-fog",
}


def looks_of(images):
    small = (cv2.resize(image, SIZE[::-1], interpolation=cv2.INTER_AREA) for image in images)
    return np.array([look_of(image) for image in small], LOOK)


@functools.cache
def read_drive(folder):
    paths = sorted(folder.iterdir(), key=lambda path: (len(path.name), path.name))[:101]
    mode = cv2.IMREAD_REDUCED_COLOR_4 if folder.name == "real-fog" else cv2.IMREAD_COLOR
    images = [cv2.imread(str(path), mode)[..., ::-1].copy() for path in paths]
    return images[:12], looks_of(images)


@pytest.fixture
def images(reference_data):
    return lambda name: read_drive(reference_data / "data" / FOLDERS[name])[0]


@pytest.fixture
def drive(reference_data):
    return lambda name: read_drive(reference_data / "data" / FOLDERS[name])[1]


def jpeg(image, quality):
    return cv2.imdecode(cv2.imencode(".jpg", image, [cv2.IMWRITE_JPEG_QUALITY, quality])[1], 1)


def filmed(scene, second):
    """With a dash cam's noise, clock and compression."""
    noise = np.random.default_rng(second).normal(0, 4, (*scene.shape[:2], 1))
    image = (scene + noise).clip(0, 255).astype(np.uint8)
    cv2.putText(image, f"08:15:{7 * second:02}", (10, len(image) - 12), 0, 0.8, (255,) * 3, 2)
    return jpeg(image, 70)


def foggy_street(seed, frames=4):
    return [street.render(seed, index, SIZE, 0.04).image for index in range(frames)]


def clear_counts(*sequences):
    return [int(clear.sum()) for clear in clear_stretches(sequences)]


def test_a_covered_lens_is_blank_despite_its_clock():
    rows, columns = np.indices((360, 480, 3))[:2]
    glow = 10 + 120 * np.exp(-((rows - 150) ** 2 + (columns - 300) ** 2) / 70**2 / 2)
    scenes = [np.full(glow.shape, level) for level in (0, 30, 255)] + [glow]
    looks = looks_of(filmed(scene, 1) for scene in scenes)
    assert is_blank(looks).all()
    assert list(find_copies(looks, looks)) == []


@pytest.mark.parametrize(("name", "gain", "lift"), [("real fog", 0.4, 120), ("dusk", 0.25, 0)])
def test_driving_in_very_dense_fog_or_darkness_is_kept(images, name, gain, lift):
    looks = looks_of((gain * image + lift).astype(np.uint8) for image in images(name)[::3])
    assert not is_blank(looks).any()
    assert not is_repeat(looks).any()


@pytest.mark.parametrize("name", ["day", "dusk", "fog"])
def test_a_stop_repeats_its_first_frame(images, name):
    before, stop, after = images(name)[::4]
    scenes = [before, stop, 1.03 * stop, 1.06 * stop, 0.95 * stop, after]
    looks = looks_of(filmed(scene, second) for second, scene in enumerate(scenes))
    assert is_repeat(looks).tolist() == [False, False, True, True, True, False]


def test_creeping_adds_up_to_a_new_frame(images):
    scene = images("day")[0]
    shifts = (np.float32([[1, 0, step / 4], [0, 1, 0]]) for step in range(12))
    repeat = is_repeat(looks_of(cv2.warpAffine(scene, shift, (480, 360)) for shift in shifts))
    assert repeat[1]
    assert 2 <= np.count_nonzero(~repeat) <= 6


def test_a_red_car_as_bright_as_the_road_is_seen_to_move():
    frames = np.full((3, *SIZE, 3), 134, np.uint8)
    frames[:, :30] = (170, 190, 225)
    for index, frame in enumerate(frames):
        frame[42:66, 10 + 4 * index : 38 + 4 * index] = (204, 104, 104)
    assert not is_repeat(looks_of(frames)).any()


@pytest.mark.parametrize("name", ["day", "dusk", "fog", "real fog"])
def test_a_drive_is_kept_whole(drive, name):
    assert not (is_blank(drive(name)) | is_repeat(drive(name))).any()


def test_no_frames_give_no_verdicts():
    none, some = looks_of([]), looks_of(foggy_street(1, frames=1))
    assert is_blank(none).shape == is_repeat(none).shape == (0,)
    assert clear_stretches([]) == []
    assert clear_counts(none, some) == [0, 0]
    assert list(find_copies(none, some)) == list(find_copies(some, none)) == []


def test_mixed_footage_is_sorted_clip_by_clip(drive):
    day = drive("day")
    others = [drive("fog"), drive("real fog"), drive("dusk"), day[:0], drive("fog")[:1]]
    assert clear_counts(day, day[:1], day[:3], *others) == [101, 1, 3, 0, 0, 0, 0, 0]


@pytest.mark.parametrize(("clear", "foggy"), [(30, 30), (18_000, 600)])
def test_fog_is_found_within_a_sequence(drive, clear, foggy):
    day, fog = np.resize(drive("day"), clear), np.resize(drive("fog"), foggy)
    (found,) = clear_stretches([np.concatenate([day[:15], fog, day[15:]])])
    assert np.flatnonzero(~found).tolist() == list(range(15, 15 + foggy))


@pytest.mark.parametrize(
    "names", [("day", "other day"), ("fog", "real fog"), ("dusk", "dusk test"), ("fog", "dusk")]
)
def test_footage_of_one_kind_is_not_split(drive, names):
    assert clear_counts(*map(drive, names)) == [0, 0]


def test_tunnels_and_glare_make_no_split(drive):
    day, tunnel, glare = drive("day"), drive("dusk")[:40], drive("fog")[:15]
    assert clear_counts(np.concatenate([day, tunnel, day, glare, day, glare] * 5)) == [0]


@pytest.mark.parametrize(
    "alter",
    [
        lambda image: jpeg(image, 40),
        lambda image: (image * (219 / 255) + 16).astype(np.uint8),
        lambda image: cv2.resize(image, None, fx=1 / 3, fy=1 / 3, interpolation=cv2.INTER_AREA),
        lambda image: cv2.resize(image, (640, 272)),
    ],
    ids=["quality", "range", "size", "aspect"],
)
def test_altered_copies_are_found(images, alter, monkeypatch):
    monkeypatch.setattr(copies, "BLOCK", 7)
    frames = [*images("day"), *images("dusk"), *images("fog"), *foggy_street(1)]
    found = find_copies(looks_of(map(alter, frames[::3])), looks_of(frames))
    assert list(found) == list(enumerate(range(0, len(frames), 3)))


def test_honest_splits_hold_no_copies(drive):
    fog, real, frames = drive("fog"), drive("real fog"), looks_of(foggy_street(1))
    splits = [
        (drive("fog test"), fog),
        (drive("dusk test"), drive("dusk")),
        (drive("other day"), drive("day")),
        (fog[::2], fog[1::2]),
        (real[::2], real[1::2]),
        (frames[::2], frames[1::2]),
        (frames, looks_of(foggy_street(2))),
    ]
    assert [list(find_copies(*split)) for split in splits] == [[]] * len(splits)
