"""Running a segmenter over a stream of frames."""

import logging
import math
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby, islice

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from tdodif.data.images import Size, resize_image
from tdodif.data.maps import Logits
from tdodif.errors import UserError, is_out_of_memory
from tdodif.labels.prediction import likeliest_classes
from tdodif.models.device import BatchLimit, mixed_precision
from tdodif.models.segmenter import Segmenter
from tdodif.models.windows import Windows
from tdodif.parallel import Workers

TILE = 2048  # frames with more pixels than this squared are predicted in tiles of this side
BATCH_PIXELS = 2**21  # on a GPU: one frame of 1920x1080, for which SegFormer-B5 takes 4 GiB
MAX_BATCH = 16
_SMALLEST_TILE = 256  # that a lack of memory leads to
_STRIDE = 4  # of the logits that tiles are blended into

_log = logging.getLogger(__name__)

_Frame = tuple[Tensor, Size]  # (h, w, 3) pixels at the working resolution, and the frame's own size


def predict(model: Segmenter, image: np.ndarray, tile: int = TILE) -> np.ndarray:
    """(H, W) uint8 class ids for an (H, W, 3) uint8 RGB image."""
    [logits] = predict_logits(model, [image], Workers(), tile)
    return likeliest_classes(*logits)


def predict_logits(
    model: Segmenter,
    images: Iterable[np.ndarray],
    workers: Workers,
    tile: int = TILE,
    zoom: float = 1,
) -> Iterator[Logits]:
    """Finite logits for each (H, W, 3) uint8 RGB image, lazily and in order."""
    passes = _Passes(model.eval(), tile)

    def prepare(image: np.ndarray) -> _Frame:
        size = image.shape[0], image.shape[1]
        return torch.tensor(resize_image(image, model.spec.working_size(size, zoom))), size

    def one_frame(frame: _Frame) -> Logits:
        return passes.checked(passes.run(frame[0][None])[0].cpu(), frame)

    if model.device.type == "cpu":
        # A frame per thread scales better than a batch, and rounds alike on any number of cores.
        return workers.map(lambda image: one_frame(prepare(image)), images)
    frames = workers.map(prepare, images)
    return _batched(passes, frames) if model.device.type == "cuda" else map(one_frame, frames)


class _Passes:
    """A model's passes over one stream, which outlast a lack of memory and an overflow."""

    def __init__(self, model: Segmenter, tile: int) -> None:
        self.model, self.tile = model, tile

    def run(self, pixels: Tensor, half: bool = True) -> Tensor:
        """Logits, on the model's device. A single frame that does not fit is tiled."""
        (count, height, width, _), device = pixels.shape, self.model.device
        while True:
            try:
                with (
                    mixed_precision(device) if half else torch.autocast(device.type, enabled=False)
                ):
                    return _forward(self.model, pixels.to(device, non_blocking=True), self.tile)
            except RuntimeError as error:
                pixels_at_once = min(height * width, self.tile**2)
                tile = math.isqrt(pixels_at_once // 2) // 32 * 32
                if count > 1 or tile < _SMALLEST_TILE or not is_out_of_memory(error):
                    raise
            self.tile = tile
            _log.warning(
                "The GPU ran out of memory at %dx%d, so such frames are predicted in tiles of %d "
                "pixels, which changes their masks a little.",
                *(width, height, tile),
            )

    def checked(self, logits: Tensor, frame: _Frame) -> Logits:
        """A frame's `logits` on the host, made again in float32 if 16 bits overflowed."""
        pixels, size = frame
        if not np.isfinite(values := logits.numpy()).all():
            values = self.run(pixels[None], half=False)[0].cpu().numpy()
            if not np.isfinite(values).all():
                raise UserError(
                    f"{self.model.spec.name} gives logits that are NaN or infinite, even in "
                    "float32. Check its weights, and its model.mean and model.std."
                )
        return Logits(values, size)


def _batched(passes: _Passes, frames: Iterable[_Frame]) -> Iterator[Logits]:
    """Keep the GPU one batch ahead of whoever takes the results."""

    def start(batch: Sequence[_Frame]) -> Sequence[Tensor]:
        pixels = torch.empty(len(batch), *batch[0][0].shape, dtype=torch.uint8, pin_memory=True)
        torch.stack([image for image, _ in batch], out=pixels)
        return passes.run(pixels).to("cpu", non_blocking=True).unbind()

    def finish(
        copied: torch.cuda.Event, logits: list[Tensor], batch: list[_Frame]
    ) -> Iterator[Logits]:
        copied.synchronize()
        yield from map(passes.checked, logits, batch, strict=True)

    previous: Iterable[Logits] = ()
    for (height, width, _), run in groupby(frames, lambda frame: frame[0].shape):
        limit = BatchLimit(min(MAX_BATCH, max(1, BATCH_PIXELS // (height * width))))
        while batch := list(islice(run, limit.count)):
            logits = limit.map(start, batch)
            copied = torch.cuda.current_stream(passes.model.device).record_event()
            yield from previous
            previous = finish(copied, logits, batch)
    yield from previous


@torch.no_grad()
def _forward(model: Segmenter, pixels: Tensor, tile: int) -> Tensor:
    images = pixels.permute(0, 3, 1, 2)
    whole = images.shape[2] * images.shape[3] <= tile**2
    return (model(images).logits if whole else _tiled(model, images, tile)).contiguous()


def _tiled(model: Segmenter, images: Tensor, tile: int) -> Tensor:
    grid = [-(-side // _STRIDE) for side in images.shape[2:]]
    images = F.interpolate(images.float(), [_STRIDE * cells for cells in grid], mode="bilinear")
    tiles = Windows(grid, [tile // _STRIDE] * 2)
    logits = (model(part).logits for part in tiles.cut(images, _STRIDE))
    return tiles.blend([F.interpolate(part, tiles.size, mode="bilinear") for part in logits])
