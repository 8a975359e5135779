"""What an output was made from, which lies beside it as `<its name>.json`."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, Self

from pydantic import BaseModel

from tdodif.files import read_json, write_json
from tdodif.store import check_version

RECORD_VERSION = 1
RUN_FILE = "run.json"


def record_file(output: str | Path) -> Path:
    return Path(f"{output}.json")


class Record(BaseModel):
    version: int = RECORD_VERSION
    output: str
    identity: str
    finished: float  # seconds since 1970
    settings: dict[str, Any] = {}
    # The content of each model that went into it, itself included, by identity. Training on a GPU,
    # or with newer published weights, gives other bytes for the same identity.
    lineage: dict[str, str] = {}
    device: str = ""  # if the job ran a network
    warnings: list[str] = []
    # For models only:
    config: dict[str, Any] = {}
    versions: dict[str, str] = {}
    revisions: dict[str, str] = {}

    @property
    def content(self) -> str | None:
        """The hash of a model's file."""
        return self.lineage.get(self.identity)

    @classmethod
    def beside(cls, output: str | Path) -> Self | None:
        file = record_file(output)
        if fields := read_json(file):
            check_version(file, fields.get("version", 0), RECORD_VERSION)
        return cls(**fields) if "identity" in fields else None

    def write_beside(self, output: str | Path) -> None:
        write_json(record_file(output), self.model_dump())


def differences(own: Mapping[str, Any], other: Mapping[str, Any]) -> Iterator[tuple[str, Any]]:
    """The dotted keys and values of the config `own` that `other` does not share."""
    for key, value in own.items():
        theirs = other.get(key)
        if isinstance(value, dict) and isinstance(theirs, dict):
            yield from ((f"{key}.{inner}", leaf) for inner, leaf in differences(value, theirs))
        elif value != theirs:
            yield key, value
