"""Share a range of work among threads, in pieces short enough for Ctrl-C to take effect between them.

No thread outlives its call, so a process may fork at any other time.
"""

import contextlib
import math
import operator
import os
import threading
import time
from collections.abc import Callable, Generator, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextvars import ContextVar, copy_context
from typing import Generic, TypeVar

from exactann.runtime.progress import bar

T = TypeVar("T")

_PIECE_SECONDS = 0.02
_should_stop: ContextVar[Callable[[], bool]] = ContextVar("should_stop", default=lambda: False)


class Stopped(BaseException):
    """The result of this work is not wanted any more. It is no `Exception`, so that Numba does not catch it."""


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

    Only the main thread receives Ctrl-C, so a piece that may run long calls this between its steps.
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
    """Call `task(start, stop)` on pieces that partition range(total), and return the results in order.

    Each piece but the last has at least `least` items. `label` names the progress bar.
    """
    threads = worker_count(workers)
    if total <= least:
        return [task(0, total)]
    return list(on_threads(task, total, threads, label, least))


def on_threads(
    task: Callable[[int, int], T], total: int, threads: int, label: str, least: int, most_waiting: float = math.inf
) -> Generator[T, None, None]:
    """Like `share`, but yield each result as soon as those before it are done. Closing the generator stops the work.

    The caller's thread is one of the threads. None begins a piece while `most_waiting` results wait to be yielded.
    """
    threads = max(1, min(threads, total // least))
    with bar(total, label) as advance, ThreadPoolExecutor(threads) as pool:
        schedule = _Schedule(task, total, threads, least, most_waiting, advance)
        try:
            with schedule.lock:  # no work starts until the pool knows every thread that it must wait for
                helpers = [pool.submit(copy_context().run, schedule.help) for _ in range(threads - 1)]
            yield from schedule.results()
        finally:
            schedule.stop()
        for helper in helpers:
            helper.result()  # raises the error that ended the results early, if any did


class _Schedule(Generic[T]):
    """Each thread claims pieces, and sizes its next by how long its last took."""

    def __init__(
        self,
        task: Callable[[int, int], T],
        total: int,
        threads: int,
        least: int,
        most_waiting: float,
        advance: Callable[[int], object],
    ) -> None:
        self.task, self.total, self.advance = task, total, advance
        self.threads, self.least, self.most_waiting = threads, least, most_waiting
        self.claimed = 0
        self.waiting: dict[int, tuple[int, T]] = {}  # by the start of each finished piece: its stop and its result
        self.is_stopped = False
        self.lock = threading.RLock()
        self.changed = threading.Condition(self.lock)

    def results(self) -> Iterator[T]:
        """On the caller's thread: yield the next result if it is ready, and otherwise work."""
        start, size = 0, self.least
        while start < self.total and not self.is_stopped:
            with self.lock:
                while not (start in self.waiting or self.is_stopped or self._may_claim()):
                    self.changed.wait()
                ready = self.waiting.pop(start, None)
                self.changed.notify_all()
            if ready is None:
                size = self._work(size)
            else:
                start, result = ready
                yield result

    def help(self) -> None:
        """Work on a thread other than the caller's."""
        size = self.least
        try:
            with contextlib.suppress(Stopped), stopping_when(lambda: self.is_stopped):
                while self.claimed < self.total and not self.is_stopped:
                    with self.lock:
                        self.changed.wait_for(lambda: self.is_stopped or len(self.waiting) < self.most_waiting)
                    size = self._work(size)
        except BaseException:
            self.stop()
            raise

    def stop(self) -> None:
        with self.lock:
            self.is_stopped = True
            self.changed.notify_all()

    def _may_claim(self) -> bool:
        return self.claimed < self.total and len(self.waiting) < self.most_waiting and not self.is_stopped

    def _work(self, size: int) -> int:
        """Do a piece of about this size, if one may be claimed. Return the size for the next."""
        with self.lock:
            if not self._may_claim():
                return size
            start = self.claimed
            fair_share = (self.total - start) // self.threads
            stop = self.claimed = min(self.total, start + max(self.least, min(size, fair_share)))
        began = time.perf_counter()
        result = self.task(start, stop)
        growth = _PIECE_SECONDS / (time.perf_counter() - began + 1e-9)
        with self.lock:
            self.waiting[start] = stop, result
            self.advance(stop - start)
            self.changed.notify_all()
        return int((stop - start) * min(8, growth))
