"""Videos give what a player shows, however the camera wrote them."""

from fractions import Fraction

import av
import numpy as np
import pytest

from tdodif.data.video import tracks_of
from tdodif.errors import UserError
from tests.support import pictures, view, write_clip, write_tracks


def numbered(count, first=0):
    return [np.full((32, 48, 3), 2 * (first + index), np.uint8) for index in range(count)]


def shown(path, rate):
    """Which of the `numbered` frames each sample is, by its number."""
    [track] = tracks_of(path)
    return {n: round(track.picture(frame).mean() / 2) for n, frame in track.sample(rate)}


@pytest.mark.parametrize("name", ["a.mp4", "a b:c.mkv"])
def test_video_is_sampled_by_time(tmp_path, name):
    path = write_clip(tmp_path / name, numbered(25), np.arange(25) / 10)
    for rate, frames in ((1, [0, 10, 20]), (2, [0, 5, 10, 15, 20]), (99, range(25))):
        assert shown(path, rate) == dict(enumerate(frames))
        assert tracks_of(path)[0].expected(rate) == len(frames)
    assert len(shown(path, None)) == 25
    write_clip(path, numbered(9), [0, 0.1, 0.2, 0.9, 1.6, 1.7, 1.8, 3.0, 3.1])
    assert shown(path, 1) == {0: 0, 1: 3, 2: 6, 3: 7}


def test_a_pause_repeats_no_frame_and_keeps_the_players_clock(tmp_path):
    times = [*np.arange(20) / 10, *300 + np.arange(20) / 10]
    path = write_clip(tmp_path / "a.mp4", numbered(40), times)
    assert shown(path, 1) == {0: 0, 1: 10, 300: 20, 301: 30}


@pytest.mark.parametrize("second_start", [0, 2, 5000])
def test_joined_clips_give_all_their_seconds(tmp_path, second_start):
    first = write_clip(tmp_path / "a.ts", numbered(60), np.arange(60) / 10)
    second = write_clip(tmp_path / "b.ts", numbered(30, 60), second_start + np.arange(30) / 10)
    first.write_bytes(first.read_bytes() + second.read_bytes())
    assert list(shown(first, 1).values()) == list(range(0, 90, 10))


@pytest.mark.parametrize("name", ["a.mkv", "a.ts", "a.avi"])
def test_a_cut_off_video_gives_the_frames_before_the_cut(tmp_path, name):
    images = [view(1, index % 12).image for index in range(60)]
    path = write_tracks(tmp_path / name, [images])
    whole, [track] = pictures(path), tracks_of(path)
    assert len(list(track.sample(None))) == 60
    assert not track.damaged
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 2 // 3])
    [track] = tracks_of(path)
    assert 15 < len(list(track.sample(None))) < 55
    assert track.damaged
    np.testing.assert_array_equal(pictures(path)[:15], whole[:15])


def test_damage_in_the_middle_loses_only_what_it_hits(tmp_path):
    path = write_tracks(tmp_path / "a.mp4", [[view(1, index % 12).image for index in range(60)]])
    data = bytearray(path.read_bytes())
    data[len(data) // 3 : len(data) // 2] = bytes(len(data) // 2 - len(data) // 3)
    path.write_bytes(data)
    [track] = tracks_of(path)
    assert [number for number, _ in track.sample(1)][-1] == 5
    assert track.damaged


def test_a_file_that_is_no_video_is_named(tmp_path):
    path = write_clip(tmp_path / "cut.mp4", numbered(5), range(5))
    path.write_bytes(path.read_bytes()[:200])
    with pytest.raises(UserError, match=r"cut\.mp4"):
        tracks_of(path)


@pytest.mark.parametrize(
    ("file", "counts"),
    [
        ("ts_unlisted_gps_stream/fog/drive.ts", [6]),
        ("video_non_utf8_tag/fog/drive.mov", [3]),
        ("two_video_tracks/fog/drive.mp4", [3, 3]),
        ("raw_hevc_skipped/fog/b.hevc", [6]),
    ],
)
def test_files_with_quirks(reference_data, file, counts):
    tracks = tracks_of(reference_data / "cases" / file)
    assert [len(list(track.sample(1))) for track in tracks] == counts
    assert not any(track.damaged for track in tracks)
    assert tracks[-1].glimpse(2).ndim == 3


def test_rotated_video_comes_out_upright(tmp_path):
    upright = view(1, 0).image
    path = write_clip(tmp_path / "a.mp4", [np.rot90(upright, -1)] * 2, [0, 0.1], rotation=90)
    np.testing.assert_array_equal(pictures(path)[0], upright)


def test_pixels_come_out_square(tmp_path):
    path = write_tracks(tmp_path / "a.mp4", [numbered(2)], sample_aspect_ratio=Fraction(4, 3))
    assert pictures(path)[0].shape == (32, 64, 3)


def test_interlaced_video_has_no_combs(tmp_path):
    combed = np.full((64, 64, 3), 50, np.uint8)
    combed[1::2] = 200
    options = {"crf": "5", "x264-params": "interlaced=1"}
    [image, _] = pictures(write_tracks(tmp_path / "a.mp4", [[combed] * 2], options=options))
    np.testing.assert_allclose(image, np.full_like(combed, 50), atol=5)


def test_hd_video_has_its_colours_as_bt_709_defines_them(tmp_path):
    red, green, blue = 200, 40, 60
    luma = 0.2126 * red + 0.7152 * green + 0.0722 * blue
    planes = (
        16 + luma * 219 / 255,
        *(128 + d * 224 / 255 for d in ((blue - luma) / 1.8556, (red - luma) / 1.5748)),
    )
    pixels = np.rint(planes).astype(np.uint8)[:, None, None] * np.ones((3, 64, 64), np.uint8)
    with av.open(str(tmp_path / "clip.mp4"), "w") as container:
        options = {"crf": "0", "x264-params": "colormatrix=bt709"}
        stream = container.add_stream("libx264", rate=1, options=options)
        stream.cctx.height, stream.cctx.width, stream.cctx.pix_fmt = 64, 64, "yuv444p"
        container.mux(stream.encode(av.VideoFrame.from_ndarray(pixels, format="yuv444p")))
        container.mux(stream.encode())
    [image] = pictures(tmp_path / "clip.mp4")
    np.testing.assert_allclose(image[0, 0], (red, green, blue), atol=2)
