"""The image sizes that a network takes, and how any other size is brought to them."""

from collections.abc import Callable
from typing import Literal

import torch
from pydantic import BaseModel
from torch import Tensor
from torch.nn import functional as F

from tdodif.data.images import Size
from tdodif.models.windows import OVERLAP, Windows

Network = Callable[[Tensor], tuple[Tensor, Tensor]]  # images to logits and features

MIN_SIDE = 32  # below this, encoders run out of pixels to downsample
_MULTIPLES = 1, 2, 4, 8, 14, 16, 28, 32, 64, 128
_TRIED_SIDE = 128


class Sizes(BaseModel):
    multiple: int = 1  # of both sides
    only: Size | None = None
    # How a frame meets `only`: stretched to it, in overlapping windows at the frame's own scale,
    # or scaled to just cover it and split into as few windows as possible.
    fit: Literal["stretch", "windows", "split"] = "stretch"

    def usual(self, size: Size, long_side: int | None) -> tuple[float, float]:
        """The size at which a frame of `size` is worked on."""
        if self.only and self.fit == "stretch":
            return self.only
        if self.only and self.fit == "split" and not long_side:
            scale = max(self.only[0] / size[0], self.only[1] / size[1])
        else:
            scale = (long_side or max(size)) / max(size)
        return size[0] * scale, size[1] * scale

    def run(self, network: Network, images: Tensor) -> tuple[Tensor, Tensor]:
        """Images are resized and never padded, so that the results span them exactly."""
        height, width = images.shape[-2:]
        if not self.only:
            sides = (max(side, MIN_SIDE) / self.multiple for side in (height, width))
            return network(_resized(images, [max(1, round(s)) * self.multiple for s in sides]))
        if self.fit == "stretch":
            return network(_resized(images, list(self.only)))
        scale = max(1, self.only[0] / height, self.only[1] / width)
        images = _resized(images, [round(height * scale), round(width * scale)])
        windows = Windows(images.shape[-2:], self.only, OVERLAP if self.fit == "windows" else 0)
        logits, features = zip(*map(network, windows.cut(images)), strict=True)
        whole = [_resized(part, list(self.only)) for part in logits]
        if self.fit == "split":  # EoMT's rule, which averages scores and not their logarithms
            return windows.blend([part.exp() for part in whole]).log(), windows.blend(features)
        return windows.blend(whole), windows.blend(features)


def _resized(images: Tensor, size: list[int]) -> Tensor:
    same = list(images.shape[-2:]) == size
    return images if same else F.interpolate(images, size, mode="bilinear")


@torch.no_grad()
def find_sizes(network: Network, fallback: Sizes | None = None) -> Sizes:
    """The freest rule under which `network` runs. Raises what it raised, if there is none."""
    failures = []
    for sizes in [*(Sizes(multiple=m) for m in _MULTIPLES), *filter(None, [fallback])]:
        odd = -(-_TRIED_SIDE // sizes.multiple) | 1
        wider = odd + 2 * (odd // 4 + 1)  # by enough that a grid of patches is not square either
        shape = sizes.only or (odd * sizes.multiple, wider * sizes.multiple)
        try:
            network(torch.zeros(1, 3, *shape))
        except (AssertionError, IndexError, RuntimeError, ValueError) as error:
            failures.append(error)
        else:
            return sizes
    raise failures[-1]
