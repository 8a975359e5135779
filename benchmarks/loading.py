"""The CPU time to load one default training step of 1920x1080 frames. Runs under either version."""

import time
from contextlib import suppress
from pathlib import Path

import cv2

from tdodif.config import resolve
from tdodif.data.images import read_image, write_image
from tdodif.data.manifest import Frame
from tdodif.models.segmenter import Spec
from tdodif.parallel import Workers
from tdodif.store import LABELS
from tdodif.training.samples import Batches, SourceCrops, TargetCrops

STEPS = 20


def seconds_per_step(data: Path) -> float:
    config = resolve({"classes": "camvid", "target": {"images": "."}})
    masks = sorted(data.glob("camvid/day/labels/0006R0/*.png"))
    frames, maps = [], []
    for index, image in enumerate(sorted(data.glob("real-fog/*.jpg"))[:8]):
        mask = read_image(masks[index])[..., 0]
        maps.append(cv2.resize(mask, (1920, 1080), interpolation=cv2.INTER_NEAREST))
        write_image(label := Path(f"{index}.png"), maps[-1])
        frames.append(
            Frame(str(index), str(image), label=str(label), encoding="train_ids", shard="s")
        )
    steps = "prediction", "confident", "temporal", "spatial", "final"
    LABELS.write(Path("labels/s.h5"), frames, (dict.fromkeys(steps, m) for m in maps), Workers())

    spec = Spec(name="", classes=(), colours=())
    source = SourceCrops(frames, spec, config.augment, classes=config.class_set)
    source.looks, source.restyled = frames, config.train.restyle
    target = TargetCrops(frames, spec, config.augment, labels=Path("labels"))
    batches = Batches({"target": target, "source": source}, config.train.batch_size, [0])
    batches(STEPS)
    start = time.process_time()
    for index in range(STEPS):
        batches(index)
    return (time.process_time() - start) / STEPS


if __name__ == "__main__":
    import sys

    with suppress(ImportError):  # as each version's jobs run: those of 0.2.0 had no such step
        from tdodif.startup import keep_freed_memory

        keep_freed_memory()
    print(seconds_per_step(Path(sys.argv[1])))
