"""Sharing one machine's GPUs among jobs. Snakemake counts them, but never says which is whose."""

import os
import shutil
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from tdodif.files import digest


def visible_gpus() -> list[str]:
    """The devices' names for CUDA_VISIBLE_DEVICES, found without the seconds that torch takes."""
    named = os.environ.get("CUDA_VISIBLE_DEVICES")
    if named is not None:
        return [name for name in named.replace(" ", "").split(",") if name not in ("", "-1")]
    if not shutil.which("nvidia-smi"):
        return []
    query = ["nvidia-smi", "--query-gpu=uuid", "--format=csv,noheader"]
    answer = subprocess.run(query, capture_output=True, text=True, check=False)
    return answer.stdout.split() if answer.returncode == 0 else []


@contextmanager
def claim_gpus(count: int) -> Iterator[None]:
    """Wait until `count` GPUs are free of this user's other jobs, and let CUDA see only those.

    The system releases a killed job's locks.
    """
    gpus = visible_gpus() if count else []
    # SLURM numbers each job's own devices from 0.
    owner = os.getuid(), os.environ.get("SLURM_JOB_ID")
    while True:
        with ExitStack() as held:
            claimed: list[str] = []
            for gpu in gpus:
                if len(claimed) < count:
                    with suppress(Timeout):
                        lock = Path(tempfile.gettempdir(), f"tdodif-gpu-{digest([owner, gpu])}")
                        held.enter_context(FileLock(lock, timeout=0))
                        claimed.append(gpu)
            if len(claimed) == min(count, len(gpus)):
                os.environ["CUDA_VISIBLE_DEVICES"] = ",".join(claimed)
                yield
                return
        time.sleep(1)
