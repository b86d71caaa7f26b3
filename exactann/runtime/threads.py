"""Share a range of work among threads, in pieces short enough for Ctrl-C to be heard between them.

No thread outlives its call, so a process may fork at any other time.
"""

import contextlib
import operator
import os
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextvars import ContextVar
from typing import Generic, TypeVar

from exactann.runtime.progress import bar

T = TypeVar("T")

_PIECE_SECONDS = 0.02
_should_stop: ContextVar[Callable[[], bool]] = ContextVar("should_stop", default=lambda: False)


class Stopped(BaseException):
    """The result of this work is not wanted any more. Like KeyboardInterrupt, it passes through the compiler."""


def worker_count(workers: int | None) -> int:
    """The number of threads that `workers` asks for: None is 1, and -1 is one for each core that may be used."""
    if workers is None:
        return 1
    if operator.index(workers) == -1:
        return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    if workers < 1:
        raise ValueError(f"workers must be positive, or -1 for all cores; got {workers}")
    return int(workers)


def checkpoint() -> None:
    """End this thread's piece if its call has been interrupted, has failed elsewhere, or is out of time.

    Only the main thread hears Ctrl-C, so a piece that may run long calls this between its steps.
    """
    if _should_stop.get()():
        raise Stopped


@contextlib.contextmanager
def stopping_when(should_stop: Callable[[], bool]) -> Iterator[None]:
    """Inside this block, `checkpoint` asks this function."""
    token = _should_stop.set(should_stop)
    try:
        yield
    finally:
        _should_stop.reset(token)


def share(task: Callable[[int, int], T], total: int, workers: int | None, label: str, least: int = 32) -> list[T]:
    """Call `task(start, stop)` on pieces that partition range(total), and return the results in order."""
    threads = worker_count(workers)
    if total <= least:
        return [task(0, total)]
    threads = min(threads, total // least)
    with bar(total, label) as advance, ThreadPoolExecutor(threads) as pool:
        job = _Job(task, total, threads, least, advance)
        try:
            with job.lock:  # no work starts until the pool knows every thread that it must wait for
                helpers = [pool.submit(job.help) for _ in range(threads - 1)]
            job.work()
            for helper in helpers:
                helper.result()
        finally:
            job.abandoned.set()
    return [job.results[start] for start in sorted(job.results)]


class _Job(Generic[T]):
    """Each thread claims pieces, and sizes the next by how long the last took."""

    def __init__(
        self, task: Callable[[int, int], T], total: int, threads: int, least: int, advance: Callable[[int], object]
    ) -> None:
        self.task, self.total, self.threads, self.least, self.advance = task, total, threads, least, advance
        self.results: dict[int, T] = {}
        self.claimed = 0
        self.lock = threading.Lock()
        self.abandoned = threading.Event()

    def work(self) -> None:
        size = self.least
        while not self.abandoned.is_set() and (piece := self._claim(size)):
            began = time.perf_counter()
            self.results[piece.start] = self.task(piece.start, piece.stop)
            growth = _PIECE_SECONDS / (time.perf_counter() - began + 1e-9)
            size = int(len(piece) * min(8, growth))
            with self.lock:
                self.advance(len(piece))

    def help(self) -> None:
        """Work on a thread other than the caller's."""
        try:
            with contextlib.suppress(Stopped), stopping_when(self.abandoned.is_set):
                self.work()
        except BaseException:
            self.abandoned.set()
            raise

    def _claim(self, size: int) -> range:
        with self.lock:
            start = self.claimed
            fair_share = (self.total - start) // self.threads
            self.claimed = min(self.total, start + max(self.least, min(size, fair_share)))
            return range(start, self.claimed)
