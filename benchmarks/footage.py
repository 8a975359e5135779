"""What it costs to take in footage: thousands of clips, and an hour straight off a card."""

import os
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

import av
import cv2
import numpy as np
import yaml

from benchmarks.harness import Row, real_fog, scratch, snakemake, trained_settings
from tdodif.data.images import read_image, write_image
from tdodif.files import read_table

CLIPS, CLIP_LENGTH = 5000, 6
RATE, SIZE = 30, (1920, 1080)
# A minute of each: CamVid's frames, one for each second. The last has a stop of 20 seconds.
MINUTES = {
    "clear": ("day/images/0016E5", list(range(60))),
    "fog": ("fog/train/images/Seq05VD", list(range(60))),
    "stop": ("day/images/0006R0", [*range(20), *[20] * 20, *range(21, 41)]),
}
HOUR = ["clear", "stop", "clear"] * 9 + ["fog"] * 6 + ["clear", "stop", "clear"] * 9


def measure(data: Path) -> Iterator[Row]:
    settings = trained_settings(data)
    with scratch():
        yield from many_clips(data, settings)
    with scratch():
        yield from an_hour(data, settings)


def many_clips(data: Path, settings: dict) -> Iterator[Row]:
    image = cv2.resize(read_image(real_fog(data)[0]), (480, 270))
    write_image(Path("one.jpg"), image)
    picture = Path("one.jpg").read_bytes()
    for clip in range(CLIPS):
        Path(f"clips/{clip}").mkdir(parents=True)
        for index in range(CLIP_LENGTH):  # bytes after a JPEG's end make each file its own
            Path(f"clips/{clip}/{index}.jpg").write_bytes(picture + b"%d %d" % (clip, index))
    test = {"images": f"{data}/camvid/fog/test/images", "labels": f"{data}/camvid/fog/test/labels"}
    changes = {"source": None, "target": {"images": "clips"}, "test": {"fog": test}}
    Path("config.yaml").write_text(yaml.safe_dump(settings | changes))
    time.sleep(2)  # newer files' hashes are not remembered
    for turn in ("first", "second"):
        seconds, output = snakemake("round4/eval.csv", "--dry-run")
        jobs = output.rpartition("\ntotal")[2].split()[0]
        yield f"{turn} dry run, {CLIPS:,} clips of 6 frames", "", f"{seconds:.0f} s, {jobs} jobs"
    yield "checking those 30,000 files", "", f"{snakemake('frames.csv')[0]:.0f} s"


def an_hour(data: Path, settings: dict) -> Iterator[Row]:
    for kind, (folder, indices) in MINUTES.items():
        paths = sorted((data / "camvid" / folder).iterdir())
        _film(f"{kind}.mp4", [paths[index] for index in indices])
    Path("card").mkdir()
    for minute, kind in enumerate(HOUR):
        spare = minute + 8  # an empty MP4 box, so that no two files are the same
        box = spare.to_bytes(4) + b"free" + bytes(spare - 8)
        Path(f"card/{minute:02d}.mp4").write_bytes(Path(f"{kind}.mp4").read_bytes() + box)
    config = {key: settings[key] for key in ("classes", "model")}
    config["model"] = {**config["model"], "long_side": 672}
    config |= {"target": {"images": "card"}, "teacher": None}
    Path("config.yaml").write_text(yaml.safe_dump(config))
    yield "an hour: looking and choosing", "", f"{snakemake('frames.csv')[0]:.0f} s"
    yield "an hour: from there to `round1/labels`", "", f"{snakemake('round1/labels')[0]:.0f} s"

    timeline = read_table(Path("catalogue/timeline.csv"))
    yield (
        "frames by use",
        f"{len(timeline)} all kept",
        str(dict(Counter(r["use"] for r in timeline))),
    )
    right = np.mean([_is_right(row) for row in timeline])
    yield "sorted rightly", "", f"{right:.1%}"
    images = sorted(Path("rendered").rglob("*.jpg"))
    as_png = []
    for image in images[::40]:
        write_image(Path("one.png"), read_image(image))
        as_png.append(Path("one.png").stat().st_size)
    kept = np.mean([image.stat().st_size for image in images])
    yield "a kept frame", f"{np.mean(as_png) / 1e6:.2f} MB as PNG", f"{kept / 1e6:.2f} MB"
    for folder in ("card", "catalogue", "rendered", "flow", "superpixels", "round1"):
        yield f"disk: {folder}", "", f"{_megabytes(folder):.0f} MB"


def _is_right(row: dict[str, str]) -> bool:
    kind, second = HOUR[int(Path(row["file"]).stem)], int(row["second"])
    if kind == "stop" and 20 < second < 40:
        return row["use"] == "repeat"
    return row["use"] in (("kept",) if kind == "fog" else ("kept as clear", "clear, not needed"))


def _megabytes(folder: str) -> float:
    files = (Path(parent, name) for parent, _, names in os.walk(folder) for name in names)
    return sum(file.stat().st_size for file in files) / 1e6


def _film(name: str, paths: Sequence[Path]) -> None:
    """Each picture is shown for a second, shaking a little, under a ticking caption."""
    rng = np.random.default_rng(0)
    with av.open(name, "w") as container:
        options = {"preset": "superfast", "crf": "23", "g": str(RATE), "bf": "0"}
        stream = container.add_stream("libx264", rate=RATE, options=options)
        stream.cctx.width, stream.cctx.height = SIZE
        for second, path in enumerate(paths):
            large = cv2.resize(read_image(path), np.add(SIZE, 4), interpolation=cv2.INTER_CUBIC)
            large = cv2.add(large, rng.integers(0, 4, large.shape, np.uint8))
            for top, left in rng.integers(0, 4, (RATE, 2)):
                image = large[top : top + SIZE[1], left : left + SIZE[0]].copy()
                caption = f"2024-01-05 08:00:{second:02d}  47 km/h"
                cv2.putText(
                    image, caption, (60, 1040), cv2.FONT_HERSHEY_SIMPLEX, 1.5, (255,) * 3, 4
                )
                container.mux(stream.encode(av.VideoFrame.from_ndarray(image, format="rgb24")))
        container.mux(stream.encode())
