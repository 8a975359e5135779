"""A model as an ONNX file that has been seen to compute the same."""

import json
from pathlib import Path

import numpy as np
import onnxruntime
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from tdodif.data import street
from tdodif.data.images import Size
from tdodif.errors import UserError
from tdodif.files import atomic
from tdodif.models.build import rebuild
from tdodif.models.segmenter import Segmenter

TOLERANCE = 1e-3  # relative to the largest logit


class _FullSizeLogits(nn.Module):
    def __init__(self, model: Segmenter, size: Size) -> None:
        super().__init__()
        self.model, self.size = model, size

    def forward(self, image: Tensor) -> Tensor:
        return F.interpolate(self.model(image).logits, self.size, mode="bilinear")


def export_onnx(model: Segmenter, path: Path, size: Size) -> float:
    """Export for frames of `size`, and return the largest difference from PyTorch's logits."""
    if path.suffix != ".onnx":
        raise UserError(f"--out: {path} does not end in .onnx. Name the file to write.")
    plain = rebuild(model.spec)  # without the feature cache, which cannot be traced
    plain.load_state_dict(model.state_dict())
    graph = _FullSizeLogits(plain, size).eval()
    shape = model.spec.working_size(size)
    program = torch.onnx.export(
        graph,
        (torch.zeros(1, 3, *shape),),
        input_names=["image"],
        output_names=["logits"],
        dynamo=True,
        verbose=False,
    )
    assert program
    program.model.metadata_props["classes"] = json.dumps(model.spec.classes)

    scene = street.render(seed=0, index=0, size=(192, 320), fog=0.01).image
    image = F.interpolate(torch.tensor(scene).permute(2, 0, 1)[None].float(), shape)
    with torch.no_grad():
        expected = _FullSizeLogits(model, size)(image).numpy()
    with atomic(path) as partial:
        program.save(partial, external_data=False)
        session = onnxruntime.InferenceSession(partial, providers=["CPUExecutionProvider"])
        difference = float(np.abs(session.run(None, {"image": image.numpy()})[0] - expected).max())
        if not difference <= TOLERANCE * np.abs(expected).max():
            raise UserError(f"{path} was not written: its logits are off by {difference:.2g}.")
    return difference
