"""Stand in for a person who labels the proposed frames: `python -m benchmarks.answers DATA_ROOT`.

It copies CamVid's true labels of just those frames to `data/answers`, for examples/results.yaml.
"""

import shutil
import sys
from pathlib import Path

from tdodif.footage.spacing import in_the_gaps

FRAMES = 10


def answer(root: Path) -> None:
    for target in ("fog", "dusk"):
        masks = sorted(root.glob(f"data/camvid/{target}/train/labels/*/*.png"))
        folder = root / f"data/answers/{target}-{FRAMES}"
        folder.mkdir(parents=True, exist_ok=True)
        for index in in_the_gaps(len(masks), (), FRAMES):
            shutil.copyfile(masks[index], folder / masks[index].name)


if __name__ == "__main__":
    answer(Path(sys.argv[1]))
