"""Which frames of a card's footage a run keeps."""

from collections import Counter

import cv2
import numpy as np
import pytest

from tdodif.config.base import merge
from tdodif.data.images import read_image
from tdodif.data.manifest import Part
from tdodif.errors import UserError
from tdodif.jobs import ExportLabelsJob, FlowJob, FramesJob, RenderJob, ReportJob
from tdodif.plan import Plan
from tdodif.plan.summary import choices
from tdodif.records import Record
from tests.support import TINY, pngs, rows, run_here, save, view, write_tracks


@pytest.fixture
def settings(finished, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return {
        "classes": finished[1]["classes"],
        "model": {"name": TINY, "checkpoint": str(finished[0] / "round0/model.safetensors")},
        "target": {"images": "card"},
        "teacher": None,
        "augment": {"crop": [64, 64]},
        "train": {"steps": 2},
    }


@pytest.fixture(scope="module")
def camvid(reference_data):
    def read(pattern):
        paths = sorted(reference_data.glob(f"data/camvid/{pattern}/*.jpg"))[:24]
        return [cv2.resize(read_image(p), (240, 180), interpolation=cv2.INTER_AREA) for p in paths]

    return read("day/images/0006R0"), read("fog/train/images/*")


@pytest.fixture
def card(camvid, tmp_path):
    """A clear drive that starts in the dark, a foggy one with a stop, and a file that is cut."""
    day, fog = camvid
    write_tracks(tmp_path / "card/a.mp4", [[0 * day[0]] * 2 + day], rate=1)
    write_tracks(tmp_path / "card/b.mp4", [fog[:10] + [fog[10]] * 6 + fog[11:]], rate=1)
    (tmp_path / "card/c.mp4").write_bytes((tmp_path / "card/b.mp4").read_bytes()[:9000])


def kept(settings, role="target"):
    return [frame.name for frame in Plan(settings).runs[0].data.frames(Part(role))]


def names(video, numbers):
    return [f"{video}/{number:06d}" for number in numbers]


def test_one_folder_gives_the_fog_and_the_clear_footage(settings, card, tmp_path):
    plan = run_here(settings | {"pseudo_labels": {"diffusion": []}}, ReportJob, n=0)
    assert next(choices(plan)).endswith("55 frames: 24 kept as clear, 24 kept, 5 repeat, 2 blank.")
    listed = rows(tmp_path / "frames.csv")
    by_role = {
        role: [r["name"] for r in listed if r["role"] == role] for role in ("source", "target")
    }
    assert by_role["source"] == names("a", range(2, 26))
    assert by_role["target"] == names("b", [*range(11), *range(16, 29)])
    uses = Counter(row["use"] for row in rows(tmp_path / "catalogue/timeline.csv"))
    assert uses == {"kept": 24, "kept as clear": 24, "blank": 2, "repeat": 5}
    [warning] = Record.beside("frames.csv").warnings
    assert "c.mp4: is no readable video" in warning
    stored = {str(path.relative_to(tmp_path)) for path in tmp_path.glob("rendered/**/*.jpg")}
    assert stored == {row["image"] for row in listed if row["role"] == "target"}
    assert 'id="timeline-target"' in (tmp_path / "round0/report.html").read_text()


def test_the_user_overrules_by_time_and_the_paper_keeps_all(settings, card):
    choose = {"skip": ["b.mp4 0:00-0:04", "b/000028"], "use": "a 20-", "clear": ["b.mp4 8-9"]}
    ruled = merge(settings, {"target": {"choose": choose}})
    assert kept(ruled) == names("a", range(20, 26)) + names("b", [5, 6, 7, 10, *range(16, 28)])
    assert kept(ruled, "source") == names("a", range(2, 20)) + names("b", [8, 9])
    for change in ({"recipe": "paper"}, {"target": {"choose": None}}):
        assert kept(merge(settings, change)) == names("a", range(26)) + names("b", range(29))
    with pytest.raises(UserError, match=r"target\.choose\.skip: `d\.mp4` covers no frame"):
        Plan(merge(settings, {"target": {"choose": {"skip": "d.mp4"}}}))


def test_a_dry_run_decodes_nothing_and_a_later_plan_looks_no_more(settings, card, tmp_path):
    assert Plan(settings, cores=0).surveys.unseen == 3
    assert not (tmp_path / "catalogue").exists()
    first, later = Plan(settings), Plan(settings, cores=0)
    assert not later.surveys.unseen
    assert first.job(FramesJob, {}).identity == later.job(FramesJob, {}).identity


def stills(folder, clips, length):
    for clip in clips:
        for index in range(length):
            (folder / str(clip)).mkdir(parents=True, exist_ok=True)
            (folder / f"{clip}/{index}.png").write_text(f"{clip} {index}")


def test_a_budget_is_spread_in_bursts_and_outlasts_a_further_clip(settings, tmp_path):
    stills(tmp_path / "card", range(40), 60)
    settings = merge(settings, {"recipe": "paper", "target": {"choose": {"budget": 560}}})
    frames = Plan(settings).runs[0].data.frames(Part("target"))
    assert 0.8 * 560 < len(frames) <= 560
    assert set(Counter(frame.sequence for frame in frames).values()) <= {12, 15}
    assert sum(bool(frame.near) for frame in frames) == len(frames) * 2 // 3
    stills(tmp_path / "card", [40], 60)
    assert [name for name in kept(settings) if name[:3] != "40/"] == [f.name for f in frames]


def test_short_clips_share_jobs_and_a_further_one_leaves_their_stores(settings, tmp_path):
    def add(*clips):
        for clip in clips:
            write_tracks(
                tmp_path / f"card/{clip}.mp4", [[view(clip, i).image for i in range(3)]], 1
            )

    settings = merge(settings, {"recipe": "paper", "compute": {"shard_size": 9}})
    add(1, 2, 4, 5)
    plan = run_here(settings, ExportLabelsJob, n=1)
    before = pngs(tmp_path / "round1/labels")
    assert (len(before), len(list(tmp_path.glob("flow/*.h5")))) == (12, 2)
    apart = merge(settings, {"compute": {"shard_size": 2}})
    assert Plan(apart).is_done(Plan(apart).job(ExportLabelsJob, {"n": 1}))
    add(3)
    plan = Plan(settings)
    waiting = [j for j in plan.job(ExportLabelsJob, {"n": 1}).with_earlier() if not plan.is_done(j)]
    counts = Counter(job.rule() for job in waiting)
    assert [counts[rule] for rule in ("render", "flow", "superpixels", "predict")] == [1] * 4
    [flow] = (job for job in waiting if isinstance(job, FlowJob))
    assert {f.sequence for f in plan.runs[0].data.frames(flow.target.part)} == {"3.mp4"}
    assert sum(len(j.origin.clips) for j in waiting if isinstance(j, RenderJob)) == 1


def test_a_caption_gets_no_label_and_bonnet_rows_must_fit(settings, camvid, tmp_path):
    for index, image in enumerate(camvid[1]):
        image = cv2.resize(image, (480, 360))
        text = f"2027-01-02 08:00:{index:02d} 47 km/h"
        cv2.putText(image, text, (20, 345), cv2.FONT_HERSHEY_SIMPLEX, 0.6, (255, 255, 255), 2)
        save(tmp_path / f"card/{index}.png", image)
    settings |= {
        "pseudo_labels": {"diffusion": [], "portion": 1},
        "model": {**settings["model"], "long_side": 128},
    }
    run_here(settings, ExportLabelsJob, n=1)
    unlabelled = np.stack(list(pngs(tmp_path / "round1/labels").values())) == 255
    assert unlabelled[:, 333:345, 22:280].mean() > 0.9
    assert unlabelled[:, :310].mean() < 0.01
    with pytest.raises(
        UserError, match=r"target: bonnet_rows \[900, 1080\] reach outside.* 360 rows"
    ):
        run_here(merge(settings, {"target": {"bonnet_rows": [900, 1080]}}), FramesJob)
