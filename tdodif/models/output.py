"""What a segmenter returns."""

from typing import NamedTuple

from torch import Tensor


class Output(NamedTuple):
    """Maps of any resolution that span the whole image, as `align_corners=False` has it."""

    logits: Tensor  # (B, classes, h, w) float32
    features: Tensor  # (B, channels, h, w)
    # With CorDA's module only:
    initial_logits: Tensor | None = None
    inverse_depths: Tensor | None = None  # (B, initial and final, source and target head, h, w)
