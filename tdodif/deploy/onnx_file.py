"""A model as an ONNX file that has been seen to compute the same."""

import statistics
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import onnx
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from tdodif.data import street
from tdodif.data.images import Size, resize_image
from tdodif.data.manifest import spread
from tdodif.deploy.precision import candidates
from tdodif.errors import UserError, first_line
from tdodif.evaluation.metrics import common_iou, confusion_matrix
from tdodif.files import atomic
from tdodif.models.families.onnx_graph import (
    OnnxGraph,
    exported_classes,
    note_classes,
    open_session,
)
from tdodif.models.segmenter import Segmenter
from tdodif.parallel import progress

# The least mean IoU between the file's masks and PyTorch's. docs/using-a-model.md says why.
LEAST_AGREEMENT = {"float32": 99.0, "float16": 90.0, "int8": 90.0}
LARGEST_SINGLE_FILE = 1_500_000_000  # bytes of weights; protobuf stops at 2 GB
_NOTICEABLE = 1e-3  # of all pixels
_CHECKED_IN_FLOAT32 = 4  # frames


class Check(NamedTuple):
    frames: int
    seconds: float  # for each, on the CPU
    equal: float  # the share of pixels with PyTorch's class
    mean_iou: float

    def __str__(self) -> str:
        return (
            f"On {self.frames} frames, {self.equal:.2%} of its pixels have PyTorch's class (mean "
            f"IoU {self.mean_iou:.1f}), and each takes {1000 * self.seconds:.0f} ms on this CPU."
        )


class _Graph(nn.Module):
    def __init__(self, model: Segmenter, size: Size, ids: bool) -> None:
        super().__init__()
        self.model, self.size, self.ids = model, size, ids

    def forward(self, image: Tensor) -> Tensor:
        logits = F.interpolate(self.model(image).logits, self.size, mode="bilinear")
        return logits.argmax(1).to(torch.uint8) if self.ids else logits


def export_onnx(
    model: Segmenter,
    path: Path,
    size: Size,
    frames: Sequence[np.ndarray],
    ids: bool,
    precision: str,
) -> str:
    """Export for frames of `size`, and describe the file."""
    if path.exists() and not _is_ours(path):
        raise UserError(f"--out: {path} exists, and tdodif did not write it. Choose another name.")
    if isinstance(model.network, OnnxGraph):
        return _as_it_came(model.network, path, unchanged=not ids and precision == "float32")
    if precision == "int8" and len(frames) < 2:
        raise UserError("--precision int8 is calibrated on your footage. Give some with --frames.")
    shape = model.spec.working_size(size)
    scenes = frames or [street.render(seed=0, index=0, size=(192, 320), fog=0.01).image]
    images = [
        resize_image(s, shape).transpose(2, 0, 1)[None].astype(np.float32, "C") for s in scenes
    ]
    calibrating, checking = (images[::2], images[1::2]) if precision == "int8" else ([], images)
    if precision == "float32":
        checking = list(spread(images, _CHECKED_IN_FLOAT32))
    with torch.no_grad():
        masks = (_Graph(model, size, ids=True)(torch.tensor(i))[0].numpy() for i in checking)
        expected = list(progress(masks, len(checking), "PyTorch"))

    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".partial.", dir=path.parent) as scratch:
        traced, draft = Path(scratch, "traced.onnx"), Path(scratch, "draft", path.name)
        _trace(_Graph(model, size, ids).eval(), shape, traced)
        for graph in candidates(traced, precision, calibrating):
            note_classes(graph, model.spec.classes)
            files = _save(graph, draft)
            check = _check(draft, checking, expected, len(model.spec.classes))
            if check.mean_iou >= LEAST_AGREEMENT[precision]:
                break
        else:
            raise UserError(
                f"{path} was not written, because {precision} changes its masks too much. {check} "
                f"The least is {LEAST_AGREEMENT[precision]:.0f}."
                + " Try --precision float16."
                * (precision == "int8")
            )
        for file in files:
            file.replace(path.with_name(file.name))
    result = f"classes (1, {size[0]}, {size[1]}) uint8"
    if not ids:
        result = f"logits (1, {len(model.spec.classes)}, {size[0]}, {size[1]})"
    lines = [
        f"It maps image (1, 3, {shape[0]}, {shape[1]}) float32 RGB in 0..255 to {result}.",
        str(check),
    ]
    lines += [f"Its weights are in {file.name}, which must stay beside it." for file in files[:-1]]
    lines += ["That frame was a rendered street. Give real ones with --frames."] * (not frames)
    return "\n".join(lines)


def _is_ours(path: Path) -> bool:
    try:
        return bool(exported_classes(onnx.load(path, load_external_data=False)))
    except Exception:  # protobuf's own errors, among others
        return False


def _as_it_came(network: OnnxGraph, path: Path, unchanged: bool) -> str:
    if not unchanged:
        raise UserError("This model came as ONNX, and can only be written as it came.")
    with atomic(path) as partial:
        partial.write_bytes(network.graph)
    return "It is the graph that was given, unchanged."


def _trace(graph: _Graph, shape: Size, path: Path) -> None:
    try:
        program = torch.onnx.export(
            graph,
            (torch.zeros(1, 3, *shape),),
            input_names=["image"],
            output_names=["classes" if graph.ids else "logits"],
            dynamo=True,
            verbose=False,
        )
    except torch.onnx.OnnxExporterError as error:
        cause = first_line(error.__cause__ or error)
        raise UserError(
            f"torch cannot write this network as ONNX ({cause}). Name a .pth file."
        ) from None
    assert program
    for node in program.model.graph:
        node.metadata_props.clear()  # stack traces: megabytes, with this machine's paths
    program.save(path, external_data=True)


def _save(graph: onnx.ModelProto, path: Path) -> list[Path]:
    """The files that it takes, with the graph's own last."""
    weights = path.with_name(f"{path.name}.data")
    path.parent.mkdir(exist_ok=True)
    weights.unlink(missing_ok=True)
    large = sum(len(tensor.raw_data) for tensor in graph.graph.initializer) > LARGEST_SINGLE_FILE
    if large:
        onnx.external_data_helper.convert_model_to_external_data(graph, location=weights.name)
    onnx.save(graph, path)
    return [weights, path] if weights.exists() else [path]


def _check(
    path: Path, images: Sequence[np.ndarray], expected: Sequence[np.ndarray], class_count: int
) -> Check:
    session, seconds = open_session(path, threads=torch.get_num_threads()), []
    confusion = np.zeros((class_count, class_count), int)
    for image, mask in zip(progress(images, len(images), "ONNX"), expected, strict=True):
        began = time.perf_counter()
        [[result]] = session.run(None, {"image": image})
        seconds.append(time.perf_counter() - began)
        classes = result.argmax(0).astype(np.uint8) if result.ndim == 3 else result
        confusion += confusion_matrix(mask, classes, class_count)
    equal, agreement = confusion.trace() / confusion.sum(), common_iou(confusion, _NOTICEABLE)
    return Check(len(images), statistics.median(seconds), equal, agreement)
