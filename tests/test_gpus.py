import subprocess
import sys
import uuid

from tests.support import environment

JOB = """
import os, sys
from tdodif.gpus import claim_gpus
print("started", flush=True)
with claim_gpus(int(sys.argv[1])):
    print(os.environ["CUDA_VISIBLE_DEVICES"], flush=True)
    sys.stdin.read()
"""


def test_jobs_spread_over_the_gpus_and_wait_for_a_free_one(tmp_path):
    names = [f"GPU-{uuid.uuid4()}" for _ in range(3)]

    def start(count):
        job = subprocess.Popen(
            [sys.executable, "-c", JOB, str(count)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
            env=environment(CUDA_VISIBLE_DEVICES=",".join(names), TMPDIR=str(tmp_path)),
        )
        job.stdout.readline()
        return job

    with start(2) as first:
        assert first.stdout.readline().strip() == ",".join(names[:2])
        with start(1) as second:
            assert second.stdout.readline().strip() == names[2]
            with start(1) as third:
                second.kill()
                assert third.stdout.readline().strip() == names[2]
