import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise, product

import cv2
import numpy as np
import pytest
from skimage import data

from benchmarks import flow_quality
from tdodif.data.street import render, true_flow
from tdodif.flow.dis import dis_flow
from tdodif.flow.dis.sweep import JUMP_PENALTY, STEP_PENALTY, _aggregate, sweep_flow

SIZE = (144, 256)


def foggy(seed, index):
    return render(seed, index, SIZE, fog=0.06).image


def error(vectors, truth):
    return np.linalg.norm(vectors - truth, axis=2)


@pytest.mark.parametrize(("dx", "dy"), [(0, 0), (1, 0), (3, -2), (-45, 20)])
def test_a_shift_is_found_and_what_leaves_the_image_is_not_trusted(dx, dy):
    picture = np.dstack([data.gravel()] * 3)  # plain areas would find a look-alike inside
    far, near = picture[60:220, 100:300], picture[60 - dy : 220 - dy, 100 - dx : 300 - dx]
    rows, columns = np.indices((160, 200))
    stays = (columns + dx >= 0) & (columns + dx < 200) & (rows + dy >= 0) & (rows + dy < 160)

    vectors, confidence = dis_flow(far, near)

    assert vectors.dtype == confidence.dtype == np.float32
    assert 0 <= confidence.min() <= confidence.max() <= 1
    assert np.median(error(vectors, (dx, dy))[stays]) < 0.25
    assert np.mean(confidence[stays] > 0.5) > 0.8
    assert np.sum(confidence[~stays] > 0.5) <= 0.1 * np.sum(~stays)


def test_a_drive_through_fog_follows_the_true_flow():
    truth, visible = true_flow(1, 3, SIZE)
    vectors, confidence = dis_flow(foggy(1, 3), foggy(1, 4))
    assert error(vectors, truth)[visible].mean() < 1
    assert np.mean(confidence[visible] > 0.5) > 0.9


def test_a_bonnet_stays_in_place_while_the_street_moves():
    far, near = foggy(1, 3), foggy(1, 4)
    far[-30:] = near[-30:] = data.gravel()[:30, : SIZE[1], None]
    truth, visible = true_flow(1, 3, SIZE)
    vectors = dis_flow(far, near).vectors
    assert np.median(error(vectors, 0)[-20:]) < 0.25
    assert error(vectors, truth)[:-45][visible[:-45]].mean() < 1


def test_sideways_motion_follows_a_real_stereo_pairs_disparity():
    left, right, disparity = data.stereo_motorcycle()
    vectors, confidence = dis_flow(left, right)
    checked = np.isfinite(disparity) & (confidence > 0.5)
    assert checked.mean() > 0.6
    assert np.mean(np.abs(vectors[..., 0] + disparity)[checked] < 3) > 0.85


def test_something_that_appears_is_not_trusted():
    far, near = foggy(1, 3), foggy(1, 3)
    near[60:100, 100:150] = data.astronaut()[100:140, 200:250]
    trusted = dis_flow(far, near).confidence > 0.5
    assert trusted[65:95, 105:145].mean() < 0.2
    assert trusted[:, :80].mean() > 0.99


def test_a_cut_to_a_similar_street_is_not_trusted():
    # At equal indices, all streets have the very same road surface.
    flows = [dis_flow(foggy(1, index), foggy(2, index + 13)) for index in (0, 30, 70)]
    assert np.mean([flow.confidence > 0.5 for flow in flows]) < 0.01


def with_overlay(frame, second, parts):
    frame = frame.copy()
    caption = f"2024/03/17 08:15:{second:02} {second + 31} KM/H N52.2053"
    if "bonnet" in parts:
        frame[-40:] = data.gravel()[:40, : SIZE[1], None]
    if "logo" in parts:
        frame[2:30, -40:] = data.astronaut()[100:128, 200:240]
    if "box" in parts:
        frame[:28] = frame[-28:] = 0
    for name, row in {"top": 11, "second": 24, "bottom": SIZE[0] - 5}.items():
        if name in parts:
            cv2.putText(frame, caption, (4, row), cv2.FONT_HERSHEY_SIMPLEX, 0.35, (255,) * 3)
    return frame


@pytest.mark.parametrize("parts", ["bottom", "top second bottom box", "top logo bonnet"])
def test_an_overlay_hides_no_cut_and_costs_a_drive_no_trust(parts):
    far = with_overlay(foggy(1, 3), 3, parts)
    cut, drive = (with_overlay(frame, 4, parts) for frame in (foggy(2, 43), foggy(1, 4)))
    assert dis_flow(far, cut).confidence.max() == 0
    visible = true_flow(1, 3, SIZE)[1][35:95]
    assert np.mean(dis_flow(far, drive).confidence[35:95][visible] > 0.5) > 0.8


def test_a_standing_camera_with_a_caption_is_trusted_while_a_bus_crosses():
    far, near = (with_overlay(foggy(1, 3), second, "top bottom") for second in (3, 4))
    far[45:100, 60:150] = near[45:100, 90:180] = data.astronaut()[100:155, 170:260]
    vectors, confidence = dis_flow(far, near)
    assert np.median(error(vectors, 0)[105:]) < 0.25
    assert np.mean(confidence > 0.5) > 0.75


@pytest.mark.parametrize("size", [(1, 1), (8, 8), (8, 300), (300, 8), (32, 32), (90, 120)])
def test_black_frames_of_any_size_give_no_matches(size):
    black = np.zeros((*size, 3), np.uint8)
    vectors, confidence = dis_flow(black, black)
    np.testing.assert_array_equal(vectors, np.zeros((*size, 2), np.float32), strict=True)
    np.testing.assert_array_equal(confidence, np.zeros(size, np.float32), strict=True)


@pytest.mark.parametrize("size", [(32, 500), (500, 32)])
def test_the_narrowest_frames_are_matched(size):
    frame = np.dstack([data.gravel()[: size[0], : size[1]]] * 3)
    assert np.mean(dis_flow(frame, frame).confidence > 0.5) > 0.99


def test_a_long_narrow_frame_is_matched():
    strip = np.dstack([np.hstack(np.split(data.gravel(), 16))] * 3)
    vectors, confidence = dis_flow(strip[:, 4:], strip[:, :-4])
    assert np.median(error(vectors, (4, 0))) < 0.25
    assert np.mean(confidence > 0.5) > 0.9


def test_a_large_frames_shift_is_trusted_though_the_way_back_is_coarse():
    picture = np.dstack([cv2.resize(data.gravel(), (1024, 1024))] * 3)
    vectors, confidence = dis_flow(picture[:540, 60:1020], picture[:540, :960])
    assert np.median(error(vectors, (60, 0))) < 0.25
    assert np.median(confidence) > 0.95


def test_threads_change_nothing():
    frames = [render(1, index, (270, 480), fog=0.06).image for index in range(3)]
    before = cv2.getNumThreads()
    try:
        cv2.setNumThreads(1)
        alone = [dis_flow(*pair) for pair in pairwise(frames)]
        cv2.setNumThreads(4)
        with ThreadPoolExecutor(2) as pool:
            together = list(pool.map(dis_flow, frames, frames[1:]))
        together.append(dis_flow(*frames[:2]))
    finally:
        cv2.setNumThreads(before)
    np.testing.assert_equal(together, [*alone, alone[0]])


def cheapest_paths(costs):
    """For each plane, the cheapest of all paths through (steps, planes) costs that end on it."""
    steps, planes = costs.shape
    cheapest = np.full(planes, np.inf)
    for path in product(range(planes), repeat=steps):
        penalties = [(0, STEP_PENALTY, JUMP_PENALTY)[min(abs(a - b), 2)] for a, b in pairwise(path)]
        total = int(costs[range(steps), path].sum()) + sum(penalties)
        cheapest[path[-1]] = min(cheapest[path[-1]], total)
    return cheapest


def test_the_scans_rank_planes_as_a_search_of_all_paths_does():
    costs = np.random.default_rng(0).integers(256, size=(3, 4, 5), dtype=np.uint8)
    found = _aggregate(costs)
    for y, x in np.ndindex(3, 4):
        lines = costs[y, : x + 1], costs[y, x:][::-1], costs[: y + 1, x], costs[y:, x][::-1]
        cheapest = sum(cheapest_paths(line) for line in lines)
        np.testing.assert_array_equal(found[y, x] - found[y, x].min(), cheapest - cheapest.min())


def test_the_sweep_of_a_shrunk_frame_finds_a_zoom_in_the_full_frames_pixels():
    def zoom(factor):
        return np.array(
            [[factor, 0, 150 * (1 - factor)], [0, factor, 90 * (1 - factor)], [0, 0, 1]]
        )

    far = cv2.GaussianBlur(data.gravel()[:200, :320].astype(np.float32), (0, 0), 1)
    near = cv2.warpPerspective(far, zoom(1.2), (320, 200))
    warps = np.array([zoom(factor) for factor in np.linspace(1, 1.4, 41)])
    rows, columns = np.indices(far.shape)
    truth = 0.2 * np.dstack([columns - 150, rows - 90])
    assert error(sweep_flow(far, near, warps, 16_000), truth)[30:-30, 40:-40].mean() < 0.1


def test_torch_is_not_imported():
    code = "import sys, tdodif.flow.dis; sys.exit('torch' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)


def test_large_real_motion_is_followed(reference_data):
    assert flow_quality.end_point_error(dis_flow, reference_data / "data/kitti-flow") < 15


def test_unrelated_real_frames_are_not_trusted(reference_data):
    pairs = flow_quality.unrelated_pairs(reference_data / "data")[::3]
    assert flow_quality.trusted_share(dis_flow, pairs) < 1


def test_far_more_labels_are_carried_through_fog_than_by_plain_dis(reference_data):
    pairs = flow_quality.consecutive_pairs(reference_data / "data/camvid/fog/train")[::8]
    kept, iou, _ = flow_quality.carry_labels(dis_flow, pairs)
    plain_kept, plain_iou, _ = flow_quality.carry_labels(flow_quality.plain_dis, pairs)
    assert kept > 1.7 * plain_kept
    assert iou > plain_iou - 2
