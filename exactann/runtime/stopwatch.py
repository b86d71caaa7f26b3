"""Time a sample of some work, so as to foresee the whole. Compiling happens once, so it must not count."""

import contextlib
import threading
import time
from collections.abc import Callable, Iterator

from numba.core import event


@contextlib.contextmanager
def stopwatch() -> Iterator[Callable[[], float]]:
    """Give a function that tells this thread's time since the block began, but for compiling and loading kernels."""
    compiling, began = _Compiling(), time.thread_time()
    with event.install_listener("numba:compiler_lock", compiling):
        yield lambda: max(compiling.clock() - began, 1e-9)


class _Compiling(event.Listener):
    """Adds up the time for which this thread holds Numba's lock, which it takes again and again while it has it."""

    def __init__(self) -> None:
        self.seconds = 0.0
        self._starts: list[float] = []
        self._thread = threading.get_ident()

    def clock(self) -> float:
        """This thread's time, which stands still while it compiles."""
        return (self._starts[0] if self._starts else time.thread_time()) - self.seconds

    def on_start(self, _: event.Event) -> None:
        if threading.get_ident() == self._thread:
            self._starts.append(time.thread_time())

    def on_end(self, _: event.Event) -> None:
        if threading.get_ident() == self._thread:
            start = self._starts.pop()
            self.seconds += 0 if self._starts else time.thread_time() - start
