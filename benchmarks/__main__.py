"""Print the tables of docs/performance.md: `python -m benchmarks DATA [PART...]`."""

import argparse
import importlib
import os
from pathlib import Path

from tdodif.startup import keep_freed_memory

PARTS = ("labels", "memory", "networks", "workflow", "footage", "flow_quality", "depth_quality")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="holds camvid, kitti-flow and real-fog")
    parser.add_argument("parts", nargs="*", help=f"some of {', '.join(PARTS)}; all by default")
    given = parser.parse_args()
    if missing := [
        n for n in ("camvid", "kitti-flow", "real-fog") if not (given.data / n).is_dir()
    ]:
        parser.error(f"{given.data} lacks {', '.join(missing)}")
    os.environ.update(OMP_NUM_THREADS="1", OPENCV_FOR_THREADS_NUM="1", TQDM_DISABLE="1")
    keep_freed_memory()  # as the stages do
    for part in given.parts or PARTS:
        print(f"\n| {part} | baseline | measured |\n|---|---|---|")
        for row in importlib.import_module(f"benchmarks.{part}").measure(given.data.resolve()):
            print(f"| {' | '.join(row)} |", flush=True)


main()
