"""The default job from footage to round 4, beside an earlier checkout's, in wall time.

    python -m benchmarks.whole_job DATA EARLIER_CHECKOUT [--share 0.25]

It is examples/camvid-fog-recommended.yaml, with a `share` of its frames and of its steps.
"""

import argparse
import subprocess
import sys
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import pandas as pd
import yaml

from benchmarks.harness import Row, scratch, snakemake
from tdodif import ASSETS
from tdodif.files import read_table

GROUPS = {
    "training": ("pretrain", "rehearse", "train"),
    "prediction": ("predict",),
    "scores": ("evaluate", "probe"),
    "flow": ("flow",),
}


def _write_config(data: Path, share: float) -> None:
    config = yaml.safe_load((ASSETS / "examples/camvid-fog-recommended.yaml").read_text())
    for index, dataset in enumerate([config["source"], config["target"], *config["test"].values()]):
        for kind in ("images", "labels"):
            whole, dataset[kind] = data / dataset[kind], f"data/{index}/{kind}"
            for drive in whole.iterdir():
                files = sorted(drive.iterdir())
                Path(dataset[kind], drive.name).mkdir(parents=True)
                for file in files[: round(share * len(files))]:
                    Path(dataset[kind], drive.name, file.name).symlink_to(file)
    for stage in ("pretrain", "train"):
        config[stage]["steps"] = round(share * config[stage]["steps"])
    Path("config.yaml").write_text(yaml.safe_dump(config))


def run(data: Path, share: float, checkout: Path, cores: int) -> Counter[str]:
    """Seconds in all and by stage, and the score. Stages overlap, so they add up to more."""
    with scratch():
        _write_config(data, share)
        figures = Counter(whole=snakemake("round4/eval.csv", cores=cores, checkout=checkout)[0])
        for log in Path("logs").rglob("*.tsv"):
            parts = {*log.with_suffix("").parts}
            group = next((name for name, rules in GROUPS.items() if parts & {*rules}), "the rest")
            figures[group] += pd.read_csv(log, sep="\t")["s"].sum()
        figures["mean IoU"] = _score()
    return figures


def _score() -> float:
    return float(read_table(Path("round4/eval.csv"))[-1]["iou"])


def measure(data: Path, earlier: Path, share: float) -> Iterator[Row]:
    before, now = (run(data, share, checkout, cores=2) for checkout in (earlier, ASSETS))
    for what in ("whole", *GROUPS, "the rest"):
        yield what, f"{before[what]:.0f} s", f"{now[what]:.0f} s ({before[what] / now[what]:.1f}x)"
    yield "mean IoU", f"{before['mean IoU']:.1f}", f"{now['mean IoU']:.1f}"
    alone = run(data, share, ASSETS, cores=1)
    one, two = (each["training"] + each["prediction"] for each in (alone, now))
    same = "the same score" if alone["mean IoU"] == now["mean IoU"] else "ANOTHER SCORE"
    yield "training and prediction", f"{one:.0f} s on 1 core", f"{one / two:.2f}x on 2, {same}"

    command = sys.executable, Path(__file__).with_name("loading.py"), data
    with scratch():
        slow, fast = (
            float(subprocess.check_output(command, env=_one_thread(checkout)))
            for checkout in (earlier, ASSETS)
        )
    yield "loading a step at 1920x1080", f"{slow:.3f} s", f"{fast:.3f} s ({slow / fast:.1f}x)"


def demo(earlier: Path) -> Iterator[Row]:
    seconds, scores = [], []
    for checkout in (earlier, ASSETS):
        with scratch():
            Path("config.yaml").write_text((checkout / "config.yaml").read_text())
            seconds.append(snakemake("round4/eval.csv", checkout=checkout)[0])
            scores.append(f"{_score():.1f}")
    yield "its mean IoU", scores[0], scores[1]
    yield "the demo", f"{seconds[0]:.0f} s", f"{seconds[1]:.0f} s ({seconds[0] / seconds[1]:.1f}x)"


def _one_thread(checkout: Path) -> dict[str, str]:
    limits = dict.fromkeys(("OMP_NUM_THREADS", "OPENCV_FOR_THREADS_NUM", "TQDM_DISABLE"), "1")
    return {**limits, "PYTHONPATH": str(checkout)}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="holds camvid and real-fog")
    parser.add_argument("earlier", type=Path, help="a checkout to compare with")
    parser.add_argument("--share", type=float, default=1)
    parser.add_argument("--demo", action="store_true", help="time the demo instead")
    given = parser.parse_args()
    data, earlier = given.data.resolve(), given.earlier.resolve()
    for row in demo(earlier) if given.demo else measure(data, earlier, given.share):
        print(f"| {' | '.join(row)} |", flush=True)
