"""One module per rule, with one function of the same name: read files, call the library, write.

A stage takes its outputs as positional arguments, and everything else by keyword.
"""

import importlib
import json
from collections.abc import Sequence
from pathlib import Path

from pydantic import ConfigDict, validate_call

from tdodif.parallel import Workers


def run_stage(request: str, outputs: Sequence[Path], threads: int) -> None:
    """`request` is JSON: `{"stage": NAME, "arguments": {...}}`."""
    job = json.loads(request)
    stage = getattr(importlib.import_module(f"{__name__}.{job['stage']}"), job["stage"])
    typed = validate_call(config=ConfigDict(arbitrary_types_allowed=True))(stage)
    typed(*outputs, workers=Workers(threads), **job["arguments"])
