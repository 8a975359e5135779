"""Run the job that standard input holds as JSON. A command line could not hold a large one."""

import argparse
import gc
import logging
import os
import sys
from typing import NamedTuple, NoReturn

from tdodif.forks import run_in_fork, serve
from tdodif.hub import REVISIONS_FILE, forbid_hub_kernels, pin_revisions_in
from tdodif.startup import keep_freed_memory, speed_up_imports

_THREAD_LIMITS = (
    "OMP_NUM_THREADS",
    "MKL_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "OPENCV_FOR_THREADS_NUM",
)


class _Request(NamedTuple):
    job: str
    threads: int
    gpus: int


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--gpus", type=int, default=0)
    parser.add_argument("--serve", action="store_true", help="run other commands' jobs as forks")
    given = parser.parse_args()
    # Stages spread frames over their own threads, so the libraries must add none.
    os.environ.update(dict.fromkeys(_THREAD_LIMITS, "1"))
    forbid_hub_kernels()  # a user's own network may load parts with transformers too
    speed_up_imports()
    if given.serve:
        # Or else a library that asks for GPUs as it is imported would spoil CUDA for every fork.
        os.environ["PYTORCH_NVML_BASED_CUDA_CHECK"] = "1"
        serve(_prepare, _run)
        _end(0)
    request = _Request(sys.stdin.read(), given.threads, given.gpus)
    if (code := run_in_fork(request)) is None:
        _run(request)
    _end(code if code >= 0 else 128 - code)  # as a shell reports a signal


def _prepare(request: _Request) -> None:
    from tdodif.jobs import Job
    from tdodif.runner import load_libraries

    load_libraries(Job.from_json(request.job))
    gc.freeze()  # a fork's collector would copy every page that it scans


def _run(request: _Request) -> NoReturn:
    from tdodif.errors import explained
    from tdodif.gpus import claim_gpus, refuse_unusable_gpu
    from tdodif.jobs import Job
    from tdodif.runner import run_job

    logging.basicConfig(format="%(message)s")
    keep_freed_memory()
    pin_revisions_in(REVISIONS_FILE)
    with explained(), claim_gpus(request.gpus):
        refuse_unusable_gpu()
        run_job(Job.from_json(request.job), request.threads)
    _end(0)


def _end(code: int) -> NoReturn:
    sys.stdout.flush()
    os._exit(code)  # every file is closed, and unloading torch takes a second


if __name__ == "__main__":
    main()
