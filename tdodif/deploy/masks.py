"""Writing a model's predictions in the form that was asked for."""

from collections import deque
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

import cv2
import numpy as np

from tdodif.data.classes import CITYSCAPES
from tdodif.data.images import write_image
from tdodif.data.label_files import overlay, to_label_ids
from tdodif.data.maps import Logits
from tdodif.data.video import write_video
from tdodif.deploy.footage import Clip, Stills, Video
from tdodif.deploy.in_between import Predictor, by_key_frames, key_stride
from tdodif.deploy.ledger import Ledger
from tdodif.errors import UserError
from tdodif.labels.prediction import likeliest_classes
from tdodif.models.inference import predict_logits
from tdodif.models.segmenter import Segmenter
from tdodif.parallel import Workers, progress


def write_predictions(
    model: Segmenter,
    clips: Sequence[Clip],
    out: Path,
    form: str,
    workers: Workers,
    tile: int,
    every_frame: bool,
) -> None:
    if form in ("cityscapes", "acdc") and model.spec.classes != CITYSCAPES.names:
        raise UserError(
            f"--form {form} needs a model of the 19 Cityscapes classes. Use --form ids."
        )
    folder, ledger = out / "labelTrainIds" if form == "acdc" else out, Ledger(out)
    if form == "video":
        ledger.refuse_others(out / f"{clip.name}.mp4" for clip in clips)
    else:
        stills = (name for clip in clips if isinstance(clip, Stills) for name in clip.files)
        videos = (folder / clip.name for clip in clips if isinstance(clip, Video))
        earlier = [p for video in videos for p in video.glob("[0-9]" * 6 + "*.png")]
        ledger.refuse_others([*(folder / f"{name}.png" for name in stills), *earlier])
        ledger.remove_own(earlier)  # at another rate, they would pass for further frames

    def render(item: tuple[tuple[str, np.ndarray], Logits]) -> np.ndarray:
        (name, image), logits = item
        picture = likeliest_classes(*logits)
        if form in ("overlay", "video"):
            picture = overlay(image, picture, model.spec.class_set)
        if form != "video":
            with ledger.writing(folder / f"{name}.png") as unfinished:
                if form == "overlay":
                    write_image(unfinished, picture)
                else:  # OpenCV packs flat areas in a third of Pillow's time, and smaller
                    ids = to_label_ids(picture) if form == "cityscapes" else picture
                    unfinished.write_bytes(cv2.imencode(".png", ids)[1].data)
        return picture

    for clip in clips:
        predict: Predictor = partial(predict_logits, model, tile=tile)
        stride = key_stride(clip.rate) if isinstance(clip, Video) and not every_frame else 1
        # Frames are matched on the processor, which would hold a GPU up.
        if stride > 1 and model.device.type == "cpu":
            predict = partial(by_key_frames, predict, stride)
        rendered = workers.map(render, _with_logits(predict, clip, workers))
        pictures = progress(rendered, clip.length, clip.name)
        if form == "video":
            with ledger.writing(out / f"{clip.name}.mp4") as unfinished:
                write_video(unfinished, pictures, clip.rate)
        else:
            for _ in pictures:
                pass


def _with_logits(
    predict: Predictor, clip: Clip, workers: Workers
) -> Iterator[tuple[tuple[str, np.ndarray], Logits]]:
    waiting: deque[tuple[str, np.ndarray]] = deque()  # itertools.tee would hold 57 frames

    def images() -> Iterator[np.ndarray]:
        for frame in clip.read(workers):
            waiting.append(frame)
            yield frame[1]

    for logits in predict(images(), workers):
        yield waiting.popleft(), logits
