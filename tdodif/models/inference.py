"""Running a segmenter over a stream of frames."""

from collections.abc import Iterable, Iterator
from itertools import groupby, islice

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from tdodif.data.images import Size, resize_image
from tdodif.data.maps import Logits
from tdodif.labels.prediction import decode
from tdodif.models.device import mixed_precision
from tdodif.models.segmenter import Segmenter
from tdodif.models.windows import Windows
from tdodif.parallel import Workers

TILE = 2048  # frames with more pixels than this squared are predicted in tiles of this side
BATCH_PIXELS = 2**23  # on a GPU: four frames of 1920x1080
MAX_BATCH = 16
_STRIDE = 4  # of the logits that tiles are blended into


def predict(model: Segmenter, image: np.ndarray, tile: int = TILE) -> np.ndarray:
    """(H, W) uint8 class ids for an (H, W, 3) uint8 RGB image."""
    [logits] = predict_logits(model, [image], Workers(), tile)
    return decode(*logits).classes


def predict_logits(
    model: Segmenter,
    images: Iterable[np.ndarray],
    workers: Workers,
    tile: int = TILE,
    zoom: float = 1,
) -> Iterator[Logits]:
    """Logits for each (H, W, 3) uint8 RGB image, lazily and in order."""

    def prepare(image: np.ndarray) -> tuple[Tensor, Size]:
        size = image.shape[0], image.shape[1]
        return torch.tensor(resize_image(image, model.spec.working_size(size, zoom))), size

    def one_frame(image: np.ndarray) -> Logits:
        pixels, size = prepare(image)
        return Logits(_forward(model, pixels[None], tile)[0].numpy(), size)

    model.eval()
    if model.device.type == "cpu":
        # A frame per thread scales better than a batch, and rounds alike on any number of cores.
        return workers.map(one_frame, images)
    return _batched(model, workers.map(prepare, images), tile)


def _batched(
    model: Segmenter, frames: Iterable[tuple[Tensor, Size]], tile: int
) -> Iterator[Logits]:
    """Keep the GPU one batch ahead of whoever takes the results."""
    previous: Iterable[Logits] = ()
    for (height, width, _), run in groupby(frames, lambda frame: frame[0].shape):
        count = min(MAX_BATCH, max(1, BATCH_PIXELS // (height * width)))
        while batch := list(islice(run, count)):
            # Always a full batch: its size picks the kernels, and so the rounding.
            pixels = torch.zeros(count, height, width, 3, dtype=torch.uint8, pin_memory=True)
            torch.stack([image for image, _ in batch], out=pixels[: len(batch)])
            logits = _forward(model, pixels.to(model.device, non_blocking=True), tile)
            on_host = logits[: len(batch)].to("cpu", non_blocking=True)
            copied = torch.cuda.current_stream().record_event()
            yield from previous
            previous = _when_done(copied, on_host, [size for _, size in batch])
    yield from previous


def _when_done(copied: torch.cuda.Event, logits: Tensor, sizes: list[Size]) -> Iterator[Logits]:
    copied.synchronize()
    yield from map(Logits, logits.numpy(), sizes)


@torch.no_grad()
def _forward(model: Segmenter, pixels: Tensor, tile: int) -> Tensor:
    images = pixels.permute(0, 3, 1, 2)
    with mixed_precision(model.device):
        whole = images.shape[2] * images.shape[3] <= tile**2
        return (model(images).logits if whole else _tiled(model, images, tile)).contiguous()


def _tiled(model: Segmenter, images: Tensor, tile: int) -> Tensor:
    grid = [-(-side // _STRIDE) for side in images.shape[2:]]
    images = F.interpolate(images.float(), [_STRIDE * cells for cells in grid], mode="bilinear")
    tiles = Windows(grid, [tile // _STRIDE] * 2)
    logits = (model(part).logits for part in tiles.cut(images, _STRIDE))
    return tiles.blend([F.interpolate(part, tiles.size, mode="bilinear") for part in logits])
