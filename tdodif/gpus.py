"""Sharing one machine's GPUs among jobs. Snakemake counts them, but never says which is whose."""

import os
import re
import shutil
import subprocess
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from itertools import takewhile
from pathlib import Path

from filelock import FileLock, Timeout

from tdodif.errors import UserError, unusable_gpu
from tdodif.files import digest

_VISIBLE = "CUDA_VISIBLE_DEVICES"
_DEVICE_FILES = Path("/dev")


def visible_gpus() -> dict[str, str]:
    """Each card's name for CUDA_VISIBLE_DEVICES, by its UUID where that is known.

    They are found without the seconds that torch takes, so ROCm's count only if they are named.
    """
    named = os.environ.get(_VISIBLE)
    if named is None:
        return {uuid: uuid for uuid in _uuids()}
    # As CUDA reads the list, which ends at the first entry that is no device.
    names = list(takewhile(re.compile(r"\d+$|GPU-|MIG-").match, named.replace(" ", "").split(",")))
    uuids = _uuids() if names else []

    def card(name: str) -> str:
        same = (uuid for i, uuid in enumerate(uuids) if name == str(i) or uuid.startswith(name))
        return next(same, name)

    return {card(name): name for name in names}


def _uuids() -> list[str]:
    if not shutil.which("nvidia-smi"):
        return []
    query = ["nvidia-smi", "--query-gpu=uuid", "--format=csv,noheader"]
    answer = subprocess.run(query, capture_output=True, text=True, check=False)
    return answer.stdout.split() if answer.returncode == 0 else []


@contextmanager
def claim_gpus(count: int) -> Iterator[None]:
    """Wait until `count` GPUs are free of this user's other jobs, and let CUDA see only those."""
    if not count:
        os.environ.update(dict.fromkeys((_VISIBLE, "HIP_VISIBLE_DEVICES"), "-1"))
        yield
    elif gpus := visible_gpus():
        with _locked(list(gpus), min(count, len(gpus))) as claimed:
            os.environ[_VISIBLE] = ",".join(gpus[card] for card in claimed)
            yield
    else:
        import torch

        # Cards that only torch can find have no names to share out, so jobs take turns.
        with _locked(["unlisted"], int(torch.cuda.is_available())):
            yield


@contextmanager
def _locked(cards: Sequence[str], count: int) -> Iterator[list[str]]:
    """Any `count` of the `cards`. The system releases a killed job's locks."""
    # Windows has no user ids, but a temporary folder for each user. SLURM numbers each job's own
    # devices from 0.
    owner = os.getuid() if hasattr(os, "getuid") else None, os.environ.get("SLURM_JOB_ID")
    while True:
        with ExitStack() as held:
            claimed: list[str] = []
            for card in cards:
                if len(claimed) < count:
                    with suppress(Timeout):
                        lock = Path(tempfile.gettempdir(), f"tdodif-gpu-{digest([owner, card])}")
                        held.enter_context(FileLock(lock, timeout=0))
                        claimed.append(card)
            if len(claimed) == count:
                yield claimed
                return
        time.sleep(1)


def refuse_unusable_gpu() -> None:
    """torch would quietly take the CPU, on which a GPU's job can last for days."""
    # A driver that is too broken for nvidia-smi still leaves its device files.
    unlisted = _VISIBLE not in os.environ and any(_DEVICE_FILES.glob("nvidia[0-9]*"))
    if unlisted or visible_gpus():
        import torch

        try:
            torch.cuda.init()
        except (AssertionError, RuntimeError) as error:  # the former from a build for the CPU
            raise UserError(unusable_gpu(error)) from None
