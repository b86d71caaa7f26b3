"""Share a range of work among threads, in pieces short enough for Ctrl-C to be heard between them.

No thread outlives its call, so a process may fork at any other time.
"""

import operator
import os
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from exactann.runtime.progress import bar

T = TypeVar("T")

_PIECE_SECONDS = 0.02


def worker_count(workers: int) -> int:
    """The number of threads that `workers` asks for: -1 is one for each core that this process may use."""
    if operator.index(workers) == -1:
        return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    if workers < 1:
        raise ValueError(f"workers must be positive, or -1 for all cores; got {workers}")
    return int(workers)


def share(task: Callable[[int, int], T], total: int, workers: int, label: str, least: int = 32) -> list[T]:
    """Call `task(start, stop)` on pieces that partition range(total), and return the results in order."""
    threads = worker_count(workers)
    if total <= least:
        return [task(0, total)]
    threads = min(threads, total // least)
    results: dict[int, T] = {}
    lock, stopped = threading.Lock(), threading.Event()
    claimed = 0

    def work(advance: Callable[[int], object]) -> None:
        nonlocal claimed
        size = least
        try:
            while not stopped.is_set():
                with lock:
                    start = claimed
                    stop = claimed = min(total, start + max(least, min(size, (total - start) // threads)))
                if start == stop:
                    return
                began = time.perf_counter()
                results[start] = task(start, stop)
                size = int((stop - start) * min(4, _PIECE_SECONDS / (time.perf_counter() - began + 1e-9)))
                with lock:
                    advance(stop - start)
        finally:
            stopped.set()

    with bar(total, label) as advance, ThreadPoolExecutor(threads) as pool:
        try:
            with lock:  # no work starts until the pool knows every thread that it must wait for
                helpers = [pool.submit(work, advance) for _ in range(threads - 1)]
            work(advance)
        finally:
            stopped.set()
        for helper in helpers:
            helper.result()
    return [results[start] for start in sorted(results)]
