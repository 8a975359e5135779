"""An ONNX file, which labels frames but cannot train. It always runs on the CPU."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import torch
from torch import Tensor
from torch.nn import functional as F

from tdodif.config.model import Model
from tdodif.errors import UserError, first_line
from tdodif.models.families.adapter import Adapter
from tdodif.models.sizes import Sizes
from tdodif.models.spec import Spec

_TYPES = {"tensor(float)": np.float32, "tensor(float16)": np.float16, "tensor(uint8)": np.uint8}
_CLASSES_KEY = "classes"
_SURE = 10.0  # the logit of a class that a graph gives only as an id


def open_session(graph: bytes | Path, threads: int = 1) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = threads, 4
    return onnxruntime.InferenceSession(graph, options, providers=["CPUExecutionProvider"])


def note_classes(graph: onnx.ModelProto, classes: Sequence[str]) -> None:
    onnx.helper.set_model_props(graph, {_CLASSES_KEY: json.dumps(classes)})


def exported_classes(graph: onnx.ModelProto) -> list[str] | None:
    """None unless `tdodif export` wrote the graph."""
    notes = {note.key: note.value for note in graph.metadata_props}
    return json.loads(notes[_CLASSES_KEY]) if _CLASSES_KEY in notes else None


class OnnxGraph(Adapter):
    def __init__(self, graph: bytes, spec: Spec) -> None:
        super().__init__()
        self.graph, self.output_count = graph, spec.output_count
        self.session = open_session(graph)
        self.input, *others = self.session.get_inputs()
        shape = self.input.shape
        if others or len(shape) != 4 or self.input.type not in _TYPES:
            raise ValueError("it must have one input, a batch of float or uint8 images")
        self.channels_last = shape[3] == 3 and shape[1] != 3

    @classmethod
    def create(cls, settings: Model, spec: Spec) -> Adapter:
        try:
            graph = onnx.load(settings.name)
            network, theirs = cls(graph.SerializeToString(), spec), exported_classes(graph)
        except Exception as error:  # onnx and its runtime share no base class
            raise UserError(
                f"model.name: {settings.name} does not load as an ONNX segmenter of under 2 GB "
                f"({first_line(error)})."
            ) from None
        spec.name = Path(settings.name).name
        if theirs and not spec.mapping and tuple(theirs) != spec.classes:
            raise UserError(
                f"classes: {spec.name} predicts {theirs}. List those, or set model.mapping."
            )
        if theirs or "uint8" in network.input.type:  # it takes plain pixels
            spec.mean, spec.std = (0, 0, 0), (1 / 255, 1 / 255, 1 / 255)
        sides = network.input.shape[1:3] if network.channels_last else network.input.shape[2:]
        fixed = all(isinstance(side, int) for side in sides)
        network.find_sizes(spec, Sizes(only=tuple(sides)) if fixed else None)
        return network

    @classmethod
    def rebuild(cls, spec: Spec, weights: Mapping[str, Tensor], origin: Path, code: str) -> Adapter:
        return cls(weights["graph"].numpy().tobytes(), spec)

    def weights(self) -> dict[str, Tensor]:
        return {"graph": torch.frombuffer(bytearray(self.graph), dtype=torch.uint8)}

    def own_weights(self) -> dict[str, Tensor]:
        raise UserError("--out: a model that came as ONNX has no state dict. Name an .onnx file.")

    def load(self, weights: Mapping[str, Tensor], origin: Path) -> Adapter:
        raise UserError("model.checkpoint: an ONNX file holds its own weights. Remove the setting.")

    def forward(self, images: Tensor) -> tuple[Tensor, Tensor]:
        logits = torch.cat([self._logits(image[None]) for image in images.cpu()]).to(images.device)
        return logits, logits

    def _logits(self, image: Tensor) -> Tensor:
        pixels = (image.permute(0, 2, 3, 1) if self.channels_last else image).numpy()
        kind = _TYPES[self.input.type]
        pixels = np.ascontiguousarray(pixels.round() if kind is np.uint8 else pixels, kind)
        try:
            result = self.session.run(None, {self.input.name: pixels})[0]
        except Exception as error:
            raise RuntimeError(first_line(error)) from None
        if result.dtype.kind in "iu":
            ids = torch.tensor(result.astype(np.int64)).squeeze()[None]
            return _SURE * F.one_hot(ids, self.output_count).permute(0, 3, 1, 2).float()
        logits = torch.tensor(result).float()
        if logits.shape[1] != self.output_count == logits.shape[3]:
            logits = logits.permute(0, 3, 1, 2)
        has_softmax = logits.min() >= 0 and (logits.sum(1) - 1).abs().max() < 0.01
        return (logits + 1e-8).log() if has_softmax else logits
