"""Run the job that standard input holds as JSON. A command line could not hold a large one."""

import argparse
import logging
import os
import sys

from tdodif.errors import explained
from tdodif.gpus import claim_gpus, refuse_unusable_gpu
from tdodif.hub import REVISIONS_FILE, forbid_hub_kernels, pin_revisions_in
from tdodif.startup import keep_freed_memory, speed_up_imports

_THREAD_LIMITS = (
    "OMP_NUM_THREADS",
    "MKL_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "OPENCV_FOR_THREADS_NUM",
)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--gpus", type=int, default=0)
    given = parser.parse_args()
    logging.basicConfig(format="%(message)s")
    # Stages spread frames over their own threads, so the libraries must add none.
    os.environ.update(dict.fromkeys(_THREAD_LIMITS, "1"))
    speed_up_imports()
    keep_freed_memory()
    pin_revisions_in(REVISIONS_FILE)
    forbid_hub_kernels()  # a user's own network may load parts with transformers too

    from tdodif.jobs import Job
    from tdodif.runner import run_job

    with explained(), claim_gpus(given.gpus):
        refuse_unusable_gpu()
        run_job(Job.from_json(sys.stdin.read()), given.threads)
    sys.stdout.flush()
    os._exit(0)  # every file is closed, and unloading torch takes a second


if __name__ == "__main__":
    main()
