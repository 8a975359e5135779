"""An ONNX graph in float16 or int8."""

import logging
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import onnx
from onnxruntime import quantization
from onnxruntime.transformers.float16 import convert_float_to_float16


def candidates(
    graph: Path, precision: str, images: Sequence[np.ndarray]
) -> Iterator[onnx.ModelProto]:
    """Versions of the float32 `graph`, from the most compact to the most faithful."""
    if precision == "float32":
        yield onnx.load(graph)
    elif precision == "float16":
        yield convert_float_to_float16(onnx.load(graph), keep_io_types=True)
    else:
        yield from _quantised(graph, images)


def _quantised(graph: Path, images: Sequence[np.ndarray]) -> Iterator[onnx.ModelProto]:
    nodes = onnx.load(graph, load_external_data=False).graph.node
    products = [node for node in nodes if node.op_type in ("Conv", "MatMul", "Gemm")]
    # Channels that are filtered apart have ranges too unlike to share a scale.
    dense = [n for n in products if not any(a.name == "group" and a.i > 1 for a in n.attribute)]
    out = graph.with_name("quantised.onnx")
    logging.disable(logging.WARNING)  # its advice is for those who call it
    try:
        # The first and last layers, which see pixels and make logits, suffer most.
        for chosen in (products, dense[1:-1], dense[len(dense) // 4 : -len(dense) // 4]):
            if not chosen:
                continue
            quantization.quantize_static(
                graph,
                out,
                _Frames(images),
                per_channel=True,
                reduce_range=True,  # x86 without VNNI adds pairs of products in 16 bits
                activation_type=quantization.QuantType.QUInt8,
                op_types_to_quantize=["Conv", "MatMul", "Gemm"],
                nodes_to_quantize=[node.name for node in chosen],
                use_external_data_format=True,
            )
            yield onnx.load(out)
    finally:
        logging.disable(logging.NOTSET)


class _Frames(quantization.CalibrationDataReader):
    def __init__(self, images: Sequence[np.ndarray]) -> None:
        self._inputs = ({"image": image} for image in images)

    def get_next(self) -> dict[str, np.ndarray] | None:
        return next(self._inputs, None)
