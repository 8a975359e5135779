"""The HDF5 stores: one file per shard, one group per frame. docs/outputs.md gives the formats."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Generic, NamedTuple, TypeVar
from urllib.parse import quote

import h5py
import hdf5plugin
import numpy as np

from tdodif.data.manifest import Frame
from tdodif.errors import UserError
from tdodif.files import atomic
from tdodif.flow import Flow

Record = TypeVar("Record")
Arrays = Mapping[str, np.ndarray]

FORMAT_VERSION = 1
_LOGIT_LEVELS = 1024  # between a frame's likeliest and least likely class
_FLOW_STEP = 1 / 16  # pixels


@dataclass(frozen=True)
class Store(Generic[Record]):
    """One kind of store, and how its records become arrays and back."""

    kind: str
    encode: Callable[[Record], Arrays]
    decode: Callable[[Arrays], Record]

    def write(self, path: Path, records: Iterable[tuple[Frame, Record]]) -> None:
        with atomic(path) as partial, h5py.File(partial, "w", locking=False) as file:
            file.attrs.update(format=self.kind, version=FORMAT_VERSION)
            for frame, record in records:
                group = file.create_group(_key(frame))
                for name, array in self.encode(record).items():
                    packing = {"chunks": array.shape, "shuffle": True, **hdf5plugin.Zstd(1)}
                    group.create_dataset(name, data=array, **(packing if array.ndim > 1 else {}))

    def find(self, folder: Path, frame: Frame) -> Record | None:
        """The frame's record, if its shard has one."""
        path = folder / f"{frame.shard}.h5"
        try:
            with h5py.File(path, "r", locking=False) as file:
                if file.attrs.get("format") != self.kind:
                    raise OSError(f"it holds no {self.kind}")
                check_version(path, file.attrs["version"])
                group = file.get(_key(frame))
                if group is None:
                    return None
                arrays = {name: dataset[()] for name, dataset in group.items()}
        except OSError as error:
            raise UserError(f"{path}: cannot be read ({error}). Delete it and rerun.") from None
        return self.decode(arrays)

    def read(self, folder: Path, frame: Frame) -> Record:
        record = self.find(folder, frame)
        if record is None:
            raise UserError(f"{folder / frame.shard}.h5: lacks {frame.name}. Delete it and rerun.")
        return record


def check_version(path: Path, version: int) -> None:
    if version > FORMAT_VERSION:
        raise UserError(
            f"{path}: has format version {version}, and this tdodif reads up to {FORMAT_VERSION}. "
            "Upgrade tdodif."
        )


def _key(frame: Frame) -> str:
    return quote(frame.name, safe="", errors="surrogateescape")


def _pack(values: np.ndarray, step: float) -> np.ndarray:
    """(C, h, w) floats as whole steps, less the row above: small numbers that compress well."""
    steps = np.rint(np.clip(values / np.float32(step), -32767, 32767)).astype(np.int16)
    rise = np.diff(steps, axis=1, prepend=np.int16(0))
    return ((rise << 1) ^ (rise >> 15)).view(np.uint16)  # zigzag: 0, -1, 1, -2 become 0, 1, 2, 3


def _unpack(packed: np.ndarray, step: float) -> np.ndarray:
    steps = ((packed >> 1) ^ -(packed & 1)).view(np.int16)
    for row in range(1, steps.shape[1]):  # far faster than cumsum along this axis
        steps[:, row] += steps[:, row - 1]
    return steps * np.float32(step)


class Logits(NamedTuple):
    values: np.ndarray  # (C, h, w) float32, at the network's own resolution
    size: tuple[int, int]  # of the frame


def _encode_logits(logits: Logits) -> Arrays:
    relative = logits.values - logits.values.max(axis=0)  # softmax cannot tell the difference
    step = np.float32(max(-relative.min(), 1e-6) / _LOGIT_LEVELS)
    return {"logits": _pack(relative, step), "step": np.array(step), "size": np.array(logits.size)}


def _decode_logits(arrays: Arrays) -> Logits:
    height, width = arrays["size"].tolist()
    return Logits(_unpack(arrays["logits"], float(arrays["step"])), (height, width))


def _encode_flow(flow: Flow) -> Arrays:
    return {
        "vectors": _pack(flow.vectors.transpose(2, 0, 1), _FLOW_STEP),
        "confidence": np.rint(255 * flow.confidence).astype(np.uint8),
    }


def _decode_flow(arrays: Arrays) -> Flow:
    vectors = np.dstack(tuple(_unpack(arrays["vectors"], _FLOW_STEP)))
    return Flow(vectors, arrays["confidence"] / np.float32(255))


PREDICTIONS = Store("predictions", _encode_logits, _decode_logits)
FLOW = Store("flow", _encode_flow, _decode_flow)
SUPERPIXELS = Store[np.ndarray]("superpixels", lambda ids: {"ids": ids}, lambda a: a["ids"])
# One (H, W) uint8 map per step that ran, and "final".
LABELS = Store[Arrays]("labels", dict, dict)
DEPTH = Store[np.ndarray](
    "depth",
    lambda metres: {"metres": np.where(metres > 6e4, np.inf, metres).astype(np.float16)},
    lambda arrays: arrays["metres"].astype(np.float32),
)
