"""Time a sample of some work, so as to foresee the whole. Compiling happens once, so it must not count."""

import contextlib
import time
from collections.abc import Callable, Iterator


@contextlib.contextmanager
def stopwatch() -> Iterator[Callable[[], float]]:
    """Give a function that tells this thread's time since the block began. Kernels compile and load on another."""
    began = time.thread_time()
    yield lambda: max(time.thread_time() - began, 1e-9)
