"""Failures that users can mend, which are shown without a traceback."""

import errno
import sys
from collections.abc import Iterator
from contextlib import contextmanager

ERROR_PREFIX = "tdodif: error: "


class UserError(Exception):
    """Problems that the user can fix. Each message names the file or key, and the remedy."""

    SHOWN = 30

    def __init__(self, *problems: str) -> None:
        super().__init__(*problems)
        self.problems = problems

    def __str__(self) -> str:
        if len(self.problems) == 1:
            return self.problems[0]
        lines = [f"{len(self.problems)} problems:"]
        lines += [f"  - {problem}" for problem in self.problems[: self.SHOWN]]
        if len(self.problems) > self.SHOWN:
            lines.append(f"  ... and {len(self.problems) - self.SHOWN} more")
        return "\n".join(lines)


@contextmanager
def explained() -> Iterator[None]:
    """End the program with one message if the failure is not a fault of ours."""
    try:
        yield
    except UserError as error:
        sys.exit(f"\n{ERROR_PREFIX}{error}")
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EACCES, errno.EROFS):
            raise
        sys.exit(f"\n{ERROR_PREFIX}{error}. Free space or allow access, and run it again.")
    except RuntimeError as error:
        if "no kernel image is available" in str(error):
            sys.exit(f"\n{ERROR_PREFIX}{unusable_gpu(error)}")
        if not is_out_of_memory(error):
            raise
        sys.exit(
            f"\n{ERROR_PREFIX}the GPU ran out of memory. Stop any other program that uses it. For "
            "training, lower train.batch_size (or pretrain's, teacher's or rehearse's) or "
            "augment.crop. For flow, lower flow.max_side. For prediction, choose a smaller model. "
            "Or set `compute.use_gpus: false`."
        )


def is_out_of_memory(error: RuntimeError) -> bool:
    """On a GPU, as torch's allocator, the driver or a CUDA library reports it."""
    signs = "OutOfMemoryError", "error: out of memory", "_STATUS_ALLOC_FAILED"
    return any(sign in repr(error) for sign in signs)


def unusable_gpu(cause: BaseException) -> str:
    return (
        f"torch cannot use this machine's GPU ({first_line(cause)}). Install a torch that was "
        "built for this card and its driver (https://pytorch.org/get-started/locally; nvidia-smi "
        "shows the newest CUDA that the driver runs), or update the driver. To use the CPU, set "
        "`compute.use_gpus: false`, or CUDA_VISIBLE_DEVICES=-1 in the environment."
    )


def first_line(error: BaseException) -> str:
    return str(error).strip().partition("\n")[0]
