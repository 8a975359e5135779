"""What `tdodif predict` gains and loses by key frames, on a video whose frames all have labels.

    python -m benchmarks.key_frames MODEL IMAGES LABELS RATE [PREDICT'S OPTIONS]

The images, in the order of their names, become a video of RATE frames a second. The labels are
PNGs of the model's class ids, and any higher id is ignored.
"""

import sys
from pathlib import Path

import numpy as np
from natsort import natsorted
from PIL import Image

from benchmarks.harness import scratch
from benchmarks.workflow import BIN, wall_seconds
from tdodif.data.images import read_image
from tdodif.data.video import write_video
from tdodif.evaluation.metrics import confusion_matrix, mean_iou
from tdodif.models.model_file import read_spec


def _files(folder: Path) -> list[Path]:
    return natsorted(folder.iterdir())


def main(model: Path, images: Path, labels: Path, rate: float, options: list[str]) -> None:
    spec = read_spec(model)
    assert spec, f"{model} was not written by tdodif"
    with scratch():
        write_video(Path("clip.mp4"), map(read_image, _files(images)), rate)
        for name, more in (("every frame", ["--every-frame"]), ("key frames", [])):
            command = "predict", model, "clip.mp4", "--out", name, "--threads", 1, *options, *more
            seconds = wall_seconds(BIN / "tdodif", *command)
            confusions = [
                confusion_matrix(
                    np.array(Image.open(a)), np.array(Image.open(b)), len(spec.classes)
                )
                for a, b in zip(_files(labels), _files(Path(name, "clip")), strict=True)
            ]
            print(f"| {name} | {seconds:.0f} s | {mean_iou(np.sum(confusions, 0)):.1f} |")


if __name__ == "__main__":
    model_file, image_folder, label_folder = (Path(given).resolve() for given in sys.argv[1:4])
    main(model_file, image_folder, label_folder, float(sys.argv[4]), sys.argv[5:])
