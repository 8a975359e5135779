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
        if type(error).__name__ != "OutOfMemoryError":  # torch's, without importing it
            raise
        sys.exit(
            f"\n{ERROR_PREFIX}the GPU ran out of memory. Lower train.batch_size (or pretrain's, or "
            "rehearse's) or augment.crop for training, model.long_side, pseudo_labels.zooms or "
            "--tile for prediction, or flow.max_side for flow."
        )


def first_line(error: BaseException) -> str:
    return str(error).strip().partition("\n")[0]
