import cv2
import numpy as np
import pytest

from tdodif.data.fixed_parts import find_fixed_parts
from tdodif.data.street import render

SIZE = (144, 256)
ROWS, COLUMNS = np.indices(SIZE)
BONNET = ROWS > 118 + 12 * (COLUMNS / 128 - 1) ** 2


@pytest.fixture(scope="module")
def drive():
    return np.array([render(1, 7 * index, SIZE, fog=0.03).image for index in range(20)])


def captioned(frames, row):
    frames = frames.copy()
    for index, frame in enumerate(frames):
        caption = f"2024/03/17 08:15:{index * 7 % 60:02} {index * 13 % 90 + 10} KM/H N52.20"
        cv2.putText(frame, caption, (4, row), cv2.FONT_HERSHEY_SIMPLEX, 0.35, (255, 255, 0))
    return frames


def test_a_bare_street_has_no_fixed_parts(drive):
    np.testing.assert_array_equal(find_fixed_parts(drive), np.zeros(SIZE, bool), strict=True)


@pytest.mark.parametrize("row", [14, 115, 138])
def test_a_caption_is_found_with_its_changing_digits_and_without_the_road_below(drive, row):
    frames = captioned(drive, row)
    mask = find_fixed_parts(frames)
    assert mask[(frames != drive).any(axis=(0, 3))].mean() > 0.95
    assert not mask[np.abs(ROWS - row + 4) > 10].any()


@pytest.mark.parametrize("shine", [0, 0.3])
def test_a_bonnet_is_found(drive, shine):
    frames = drive.copy()
    frames[:, BONNET] = (30, 30, 50) + shine * drive[:, ::-1][:, BONNET]
    mask = find_fixed_parts(frames)
    assert mask[BONNET].mean() > 0.98
    assert mask[~BONNET].mean() < 0.02


def test_the_road_behind_a_reflection_in_the_windscreen_is_kept(drive):
    frames = drive.copy()
    frames[:, BONNET] = 0.9 * frames[:, BONNET] + 25
    assert not find_fixed_parts(frames).any()


def test_black_bars_are_found_but_not_a_night_sky(drive):
    bars = (COLUMNS < 20) | (COLUMNS >= 236) | (ROWS < 12)
    mask = find_fixed_parts(drive * ~bars[..., None])
    assert mask[bars].all()
    assert mask[~bars].mean() < 0.01
    night = drive * np.clip((ROWS[..., None] - 20) / 60, 0, 1)
    assert not find_fixed_parts(night.astype(np.uint8)).any()


def test_steady_lane_markings_and_a_steady_horizon_are_kept(drive):
    frames = drive.copy()
    frames[:, :30], frames[:, 96:] = 210, 90
    for frame in frames:
        for column in (-150, 40, 216, 400):
            cv2.line(frame, (128, 96), (column, 144), (255, 255, 255), 2, cv2.LINE_AA)
    assert not find_fixed_parts(frames).any()
    assert find_fixed_parts(captioned(frames, 14))[8:14, 10:150].all(), "the views must suffice"


def test_the_scene_around_a_parked_car_is_kept_while_traffic_passes(drive):
    frames = drive[[0] * len(drive)]
    frames[:, 35:100, 40:200] = drive[:, 35:100, 40:200]
    assert not find_fixed_parts(captioned(frames, 138)).any()


@pytest.mark.parametrize("shown", [[0], range(7), [0] * 20, [0, 5, 10, 15] * 3])
def test_too_few_different_views_give_nothing(drive, shown):
    noise = np.random.default_rng(0).normal(0, 2, drive[shown].shape)
    frames = (drive[shown] + noise).clip(0, 255).astype(np.uint8)
    assert not find_fixed_parts(captioned(frames, 138)).any()


@pytest.mark.parametrize("size", [(1, 1), (8, 300), (90, 120)])
def test_black_frames_of_any_size_give_nothing(size):
    mask = find_fixed_parts(np.zeros((10, *size, 3), np.uint8))
    np.testing.assert_array_equal(mask, np.zeros(size, bool), strict=True)


@pytest.mark.parametrize("frames", ["real-fog/*.jpg", "camvid/fog/test/images/*/*.jpg"])
def test_real_fog_is_kept(reference_data, frames):
    paths = sorted((reference_data / "data").glob(frames))[::2]
    images = [cv2.imread(str(path), cv2.IMREAD_COLOR_RGB) for path in paths]
    small = [cv2.resize(image, (480, 270), interpolation=cv2.INTER_AREA) for image in images]
    assert not find_fixed_parts(small).any()
