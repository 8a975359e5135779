"""Snakemake's log, cut down to a line for each job and a plain ending."""

import logging
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from tdodif.errors import ERROR_PREFIX

_EVENTS = "workflow_started", "job_info", "job_started", "job_finished", "job_error", "progress"
_BEFORE_THE_START = "Using shell", "Provided ", "Rules claiming", "Conda env", "Job stats", "host:"
# What Snakemake says about any failed job. The first is in the command, which holds the whole job.
_OF_ANY_FAILURE = "tdodif.stages", "a job execution failed", "did not complete successfully"
_LAST_LINES = 20  # of the log of a job that ended without a message of ours


class Console:
    """Reads the logger's records, and filters them for its stream. Snakemake's own log has all."""

    def __init__(self) -> None:
        self.started = False
        self.finished: list[Path] = []  # each job's first output
        self._running: dict[int, tuple[Path, float]] = {}
        self._last: tuple[Path, float] | None = None
        self._failed: dict[int, Any] = {}

    def watch(self, record: Any) -> bool:
        match getattr(record, "event", None):
            case "job_info" if record.output:
                self._running[record.jobid] = Path(record.output[0]), time.monotonic()
            case "job_error":
                self._failed[record.jobid] = record
            case "job_finished" if record.job_id in self._running:
                self._failed.pop(record.job_id, None)  # a retry succeeded
                self.finished.append(self._running[record.job_id][0])
                self._last = self._running.pop(record.job_id)
        return True

    def shorten(self, record: Any) -> bool:
        event, text = getattr(record, "event", None), str(record.msg)
        if event == "progress" and self._last:
            (output, began), self._last = self._last, None
            say(f"[{record.done}/{record.total}] {output} ({time.monotonic() - began:.0f} s)")
        if event == "job_error":
            say(f"{record.rule_name} failed.")
        if event in _EVENTS:
            return False
        if record.levelno > logging.INFO:
            return not any(sign in text for sign in _OF_ANY_FAILURE)
        return not self.started and not text.startswith(_BEFORE_THE_START)

    def failures(self) -> Iterator[str]:
        """Each different message once, with the log that it is from."""
        logs: dict[str, str] = {}
        for record in self._failed.values():
            log = Path(record.log[0]) if record.log else Path()
            text = log.read_text(errors="replace") if log.is_file() else ""
            _, ours, message = text.rpartition(ERROR_PREFIX)
            others = [*text.splitlines()[-_LAST_LINES:], record.rule_msg or ""]
            ending = ours + message if ours else "\n".join(others)
            logs.setdefault(ending.strip(), f"The log of {record.rule_name} is {log.resolve()}")
        yield from (f"\n{ending}\n{where}" for ending, where in logs.items())


def say(text: str) -> None:
    wipe = "\r\x1b[K" if sys.stderr.isatty() else ""  # another job's progress bar
    print(wipe + text, file=sys.stderr, flush=True)
