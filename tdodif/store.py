"""The HDF5 stores: one file per shard, one group per frame. docs/outputs.md gives the formats."""

import json
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from urllib.parse import quote, unquote

import h5py
import hdf5plugin
import numpy as np
import safetensors

from tdodif.data.manifest import Frame
from tdodif.data.maps import Flow, Logits
from tdodif.errors import UserError
from tdodif.files import atomic
from tdodif.parallel import Workers, progress

Arrays = Mapping[str, np.ndarray]

FORMAT_VERSION = 1
_LOGIT_LEVELS = 400  # between a frame's likeliest and least likely class
_FLOW_STEP = 1 / 16  # pixels

_FOR_MAPS = {**hdf5plugin.Zstd(1)}
# Measured values are noisy only in their low bytes. Blosc sorts those apart faster than HDF5 does.
_FOR_VALUES = hdf5plugin.Blosc("zstd", 1, hdf5plugin.Blosc.SHUFFLE)


@dataclass(frozen=True)
class Store[Record]:
    """One kind of store, and how its records become arrays and back."""

    kind: str
    encode: Callable[[Record], Arrays]
    decode: Callable[[Arrays], Record]
    packing: Mapping[str, Any] = field(default_factory=_FOR_MAPS.copy)

    def write(
        self, path: Path, frames: Sequence[Frame], records: Iterable[Record], workers: Workers
    ) -> None:
        """Store one record for each frame, taking them as they come."""
        encoded = progress(workers.map(self.encode, records), len(frames), self.kind)
        with _create(path, self.kind) as file:
            for frame, arrays in zip(frames, encoded, strict=True):
                _put(file.create_group(_key(frame.name)), arrays, self.packing)

    def find(self, folder: Path, frame: Frame, *only: str) -> Record | None:
        """The frame's record, if its shard has one. With `only`, just those of its arrays."""
        with _open(folder / f"{frame.shard}.h5", self.kind) as file:
            group = file.get(_key(frame.name))
            arrays = None if group is None else _get(group, *only)
        return None if arrays is None else self.decode(arrays)

    def read(self, folder: Path, frame: Frame, *only: str) -> Record:
        record = self.find(folder, frame, *only)
        if record is None:
            raise UserError(f"{folder / frame.shard}.h5: lacks {frame.name}. Delete it and rerun.")
        return record


def check_version(path: Path, version: int, newest: int = FORMAT_VERSION) -> None:
    if version > newest:
        raise UserError(
            f"{path}: has format version {version}, and this tdodif reads up to {newest}. "
            "Upgrade tdodif."
        )


def model_header(path: Path) -> dict[str, Any] | None:
    """What a model file says of itself. None if it is someone else's checkpoint."""
    if path.suffix != ".safetensors" or not path.is_file():
        return None
    try:
        with safetensors.safe_open(path, "np") as file:
            return json.loads((file.metadata() or {}).get("tdodif", "null"))
    except (safetensors.SafetensorError, ValueError) as error:
        raise UserError(f"{path}: is damaged ({error}). Copy or make it again.") from None


def write_counts(path: Path, kind: str, arrays: Arrays) -> None:
    """A store of named arrays that belong to no single frame."""
    with _create(path, kind) as file:
        _put(file, arrays)


def read_counts(path: Path, kind: str) -> Arrays:
    with _open(path, kind) as file:
        return _get(file)


@contextmanager
def _create(path: Path, kind: str) -> Iterator[h5py.File]:
    # Through a Python file and with no chunk cache, so that a full disk is an ordinary OSError.
    # A cached chunk is written when its dataset is freed, where h5py ignores errors.
    with (
        atomic(path) as partial,
        partial.open("w+b") as raw,
        h5py.File(raw, "w", rdcc_nbytes=0) as file,
    ):
        file.attrs.update(format=kind, version=FORMAT_VERSION)
        yield file


@contextmanager
def _open(path: Path, kind: str) -> Iterator[h5py.File]:
    try:
        # Stores never change once they have their name, and network file systems may lack locks.
        with h5py.File(path, "r", locking=False) as file:
            if file.attrs.get("format") != kind:
                raise OSError(f"it holds no {kind}")
            check_version(path, file.attrs["version"])
            yield file
    except OSError as error:
        raise UserError(f"{path}: cannot be read ({error}). Delete it and rerun.") from None


def _put(group: h5py.Group, arrays: Arrays, packing: Mapping[str, Any] = _FOR_MAPS) -> None:
    written: dict[int, h5py.Dataset] = {}
    for name, array in arrays.items():
        if id(array) in written:  # the final labels are the last step's: a second name is enough
            group[_key(name)] = written[id(array)]
        else:
            options = {"chunks": array.shape, **packing} if array.ndim > 1 else {}
            written[id(array)] = group.create_dataset(_key(name), data=array, **options)


def _get(group: h5py.Group, *only: str) -> Arrays:
    return {unquote(key, errors="surrogateescape"): group[key][()] for key in only or group}


def _key(name: str) -> str:
    return quote(name, safe="", errors="surrogateescape")


def _pack(values: np.ndarray, step: float) -> np.ndarray:
    from tdodif.packing import pack  # numba is slow to import, and planning a run needs none

    return pack(np.ascontiguousarray(values, np.float32), np.float32(step))


def _unpack(packed: np.ndarray, step: float) -> np.ndarray:
    from tdodif.packing import unpack

    return unpack(packed, np.float32(step))


def _encode_logits(logits: Logits) -> Arrays:
    relative = logits.values - logits.values.max(axis=0)  # softmax cannot tell the difference
    step = max(-float(relative.min()), 1e-6) / _LOGIT_LEVELS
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


PREDICTIONS = Store("predictions", _encode_logits, _decode_logits, _FOR_VALUES)
FLOW = Store("flow", _encode_flow, _decode_flow, _FOR_VALUES)
SUPERPIXELS = Store[np.ndarray]("superpixels", lambda ids: {"ids": ids}, lambda a: a["ids"])
# One (H, W) uint8 map per step that ran, and "final".
LABELS = Store[Arrays]("labels", dict, dict)
DEPTH = Store[np.ndarray](
    "depth",
    lambda metres: {"metres": np.where(metres > 6e4, np.inf, metres).astype(np.float16)},
    lambda arrays: arrays["metres"].astype(np.float32),
    _FOR_VALUES,
)
