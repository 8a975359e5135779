"""A test frame that the run would train on is refused, and an honest split is not."""

import shutil

import cv2
import pytest

from tdodif.config.base import merge
from tdodif.data.images import read_image
from tdodif.errors import UserError
from tdodif.jobs import FramesJob
from tests.support import pictures, run_here, save, write_tracks

SIZE = 240, 180


@pytest.fixture
def drive(reference_data, tmp_path, monkeypatch):
    """Twenty views in a video of four seconds."""
    monkeypatch.chdir(tmp_path)
    paths = sorted(reference_data.glob("data/camvid/fog/train/images/*/*.jpg"))[:20]
    images = [cv2.resize(read_image(path), SIZE, interpolation=cv2.INTER_AREA) for path in paths]
    return write_tracks(tmp_path / "fog/drive.mp4", [images], rate=5)


def check(folder, labelled, size=SIZE, **changes):
    for name in labelled:
        save(
            folder / f"labels/{name}.png",
            cv2.resize(pictures(folder / "fog/drive.mp4")[0], size)[..., 0] % 11,
        )
    settings = {
        "classes": "camvid",
        "model": {"checkpoint": "fog/drive.mp4"},
        "target": {"images": "fog"},
        "test": {"t": {"images": "held", "labels": "labels"}},
    }
    run_here(merge(settings, changes), FramesJob)


@pytest.fixture(autouse=True)
def any_weights(monkeypatch):
    monkeypatch.setattr("tdodif.stages.frames.weight_problems", lambda *_: [])


@pytest.mark.parametrize("rate", [1, 0.3])
def test_a_copy_of_the_video_at_any_rate(drive, tmp_path, rate):
    (tmp_path / "held").mkdir()
    shutil.copy(drive, tmp_path / "held/copy.mp4")
    names = [f"copy/{number:06d}" for number in range(4)]
    with pytest.raises(UserError, match=r"^test\.t: held/copy\.mp4 at 0:00 is also in target"):
        check(tmp_path, names, test={"t": {"frame_rate": rate}})


def test_a_smaller_re_encoded_part_of_the_video(drive, tmp_path):
    smaller = [cv2.resize(i, (120, 90), interpolation=cv2.INTER_AREA) for i in pictures(drive)]
    write_tracks(tmp_path / "held/part.mkv", [smaller[7:12]], rate=5)
    with pytest.raises(
        UserError, match=r"part\.mkv at 0:00 is also in target, as fog/drive\.mp4 at 0:01"
    ):
        check(tmp_path, ["part/000000"], (120, 90))


def test_a_still_from_between_the_sampled_frames_unless_that_stretch_is_skipped(drive, tmp_path):
    save(tmp_path / "held/shot.jpg", pictures(drive)[12], quality=70)
    with pytest.raises(UserError, match=r"shot\.jpg is also in target, as fog/drive\.mp4 at 0:02"):
        check(tmp_path, ["shot"])
    check(tmp_path, ["shot"], target={"choose": {"skip": "drive.mp4 2-3"}})
    assert (tmp_path / "frames.csv").exists()


@pytest.mark.parametrize("weather", ["fog", "dusk"])
def test_camvids_splits_are_honest(reference_data, tmp_path, monkeypatch, weather):
    monkeypatch.chdir(tmp_path)
    settings = {
        "data_root": str(reference_data / "data/camvid"),
        "classes": "camvid",
        "source": {"images": "day/images/0016E5", "labels": "day/labels/0016E5"},
        "target": {"images": f"{weather}/train/images"},
        "test": {
            "own": {"images": f"{weather}/test/images", "labels": f"{weather}/test/labels"},
            "clear": {"images": "day/images/0006R0", "labels": "day/labels/0006R0"},
        },
    }
    listed = run_here(settings, FramesJob).runs[0].data.listings["target"]
    assert len(listed.frames) > 0.9 * len(listed.uses), "and neither is taken for clear weather"
