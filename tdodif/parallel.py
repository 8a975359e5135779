"""Frame-by-frame work on several threads, in order and in constant memory."""

import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cache
from typing import TextIO

from tqdm import tqdm

from tdodif.forks import console_descriptor

tqdm.set_lock(threading.RLock())  # its own is a semaphore, which a job's abrupt end would leak


class Workers:
    """One pool for all of a job's maps, so that chaining them adds no threads."""

    def __init__(self, count: int = 1) -> None:
        self.count = count
        self._pool = ThreadPoolExecutor(count)

    def map[Item, Result](
        self, function: Callable[[Item], Result], items: Iterable[Item]
    ) -> Iterator[Result]:
        """Like `map`, but a few items ahead. `Executor.map` would hold every result at once."""
        if self.count == 1:
            yield from map(function, items)
            return
        pending: deque[Future[Result]] = deque()
        for item in items:
            pending.append(self._pool.submit(function, item))
            if len(pending) > self.count:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()


def progress[Item](
    items: Iterable[Item], total: int | None, title: str, done: int = 0
) -> Iterable[Item]:
    """A bar that a terminal shows while slow work lasts, or else a line now and then."""
    terminal = _terminal()
    pace = {"delay": 2, "leave": False} if terminal else {"delay": 10, "mininterval": 10}
    return tqdm(items, title, total, file=terminal, initial=done, dynamic_ncols=True, **pace)


@cache
def _terminal() -> TextIO | None:
    descriptor = console_descriptor()
    return open(descriptor, "w", closefd=False) if os.isatty(descriptor) else None
