"""The default job from footage to round 4, beside an earlier checkout's, in wall time.

    python -m benchmarks.whole_job DATA EARLIER_CHECKOUT [PART] [--share 0.25]

It is examples/camvid-fog-recommended.yaml, with a `share` of its frames and of its steps.
The other parts are that job on two cores against one, the demo, and loading and flow in CPU time.
"""

import argparse
import os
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
_FLOW = """
import sys
from benchmarks.flow_quality import Path, carry_labels, consecutive_pairs, dis_flow
pairs = consecutive_pairs(Path(sys.argv[1]))
carry_labels(dis_flow, pairs[-1:])  # loads the compiled code
print(*carry_labels(dis_flow, pairs))
"""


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


def job(data: Path, earlier: Path, share: float) -> Iterator[Row]:
    before, now = (run(data, share, checkout, cores=2) for checkout in (earlier, ASSETS))
    for what in ("whole", *GROUPS, "the rest"):
        yield what, f"{before[what]:.0f} s", f"{now[what]:.0f} s ({before[what] / now[what]:.1f}x)"
    yield "mean IoU", f"{before['mean IoU']:.1f}", f"{now['mean IoU']:.1f}"


def two_cores(data: Path, share: float) -> Iterator[Row]:
    alone, now = (run(data, share, ASSETS, cores) for cores in (1, 2))
    one, two = (each["training"] + each["prediction"] for each in (alone, now))
    same = "the same score" if alone["mean IoU"] == now["mean IoU"] else "ANOTHER SCORE"
    yield "training and prediction", f"{one:.0f} s on 1 core", f"{one / two:.2f}x on 2, {same}"


def demo(earlier: Path) -> Iterator[Row]:
    seconds, scores = [], []
    for checkout in (earlier, ASSETS):
        with scratch():
            Path("config.yaml").write_text((checkout / "config.yaml").read_text())
            seconds.append(snakemake("round4/eval.csv", checkout=checkout)[0])
            scores.append(f"{_score():.1f}")
    yield "the demo", f"{seconds[0]:.0f} s", f"{seconds[1]:.0f} s ({seconds[0] / seconds[1]:.1f}x)"
    yield "its mean IoU", scores[0], scores[1]


def loading(data: Path, earlier: Path) -> Iterator[Row]:
    [slow], [fast] = _in_both(earlier, Path(__file__).with_name("loading.py"), data)
    yield "loading a step at 1920x1080", f"{slow:.3f} s", f"{fast:.3f} s ({slow / fast:.1f}x)"


def flow(data: Path, earlier: Path) -> Iterator[Row]:
    for split in ("fog/test", "dusk/test"):
        (*before, slow), (*now, fast) = _in_both(earlier, "-c", _FLOW, data / "camvid" / split)
        yield f"`dis` on a pair, {split}", f"{slow:.2f} s", f"{fast:.2f} s ({slow / fast:.1f}x)"
        kept = (f"{share:.1f}% kept at {iou:.1f} mean IoU" for share, iou in (before, now))
        yield "true labels carried", next(kept), next(kept)


def _in_both(earlier: Path, *arguments: str | Path) -> Iterator[list[float]]:
    """The numbers that a script prints, on one thread, with the earlier code and with today's."""
    limits = dict.fromkeys(("OMP_NUM_THREADS", "OPENCV_FOR_THREADS_NUM", "TQDM_DISABLE"), "1")
    for checkout in (earlier, ASSETS):
        environment = os.environ | limits | {"PYTHONPATH": str(checkout)}
        with scratch():
            printed = subprocess.check_output([sys.executable, *arguments], env=environment)
        yield list(map(float, printed.split()))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="holds camvid and real-fog")
    parser.add_argument("earlier", type=Path, help="a checkout to compare with")
    parser.add_argument(
        "part", nargs="?", default="job", choices=["job", "cores", "demo", "loading", "flow"]
    )
    parser.add_argument("--share", type=float, default=1)
    given = parser.parse_args()
    data, earlier = given.data.resolve(), given.earlier.resolve()
    parts = {
        "job": job(data, earlier, given.share),
        "cores": two_cores(data, given.share),
        "demo": demo(earlier),
        "loading": loading(data, earlier),
        "flow": flow(data, earlier),
    }
    for row in parts[given.part]:
        print(f"| {' | '.join(row)} |", flush=True)


if __name__ == "__main__":
    main()
