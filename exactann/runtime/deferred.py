"""Numba takes longer to import than a small job takes to run. So it is imported only when a kernel is first called.

What Numba must be told about our functions is put off further, until it has something to compile. A process whose
kernels are all in the cache never does that work.
"""

import contextlib
import functools
import importlib
import queue
import threading
from collections import deque
from collections.abc import Callable
from contextvars import ContextVar
from typing import Any

from exactann.runtime.threads import checkpoint, stopping_when

BACKEND = "exactann.runtime.backend"

_SECONDS_BETWEEN_CHECKPOINTS = 0.05

may_compile = ContextVar("may_compile", default=True)
"""While it is false, a kernel whose machine code is neither loaded nor in the cache raises `NotCompiled`."""

_declarations: deque[Callable[[Any], object]] = deque()


class NotCompiled(BaseException):
    """It arises only where Ctrl-C could, so it damages nothing. It is no `Exception`, so that Numba lets it pass."""


@functools.cache
def backend() -> Any:
    """The package that imports Numba. Ctrl-C cannot leave it half imported."""
    return away_from_signals(lambda: importlib.import_module(BACKEND))


def before_compiling(declare: Callable[[Any], object]) -> None:
    """Have `declare` called on the backend before the next kernel is compiled."""
    _declarations.append(declare)


def make_declarations() -> None:
    """For the compiler, which holds its lock."""
    while _declarations:
        _declarations.popleft()(importlib.import_module(BACKEND))


def away_from_signals(task: Callable[[], Any], meanwhile: Callable[[], object] = lambda: None) -> Any:
    """Run a task on a thread of its own, where Ctrl-C can stop it only at a `checkpoint`.

    In the main thread, a signal's handler can raise between any two steps. Numba and llvmlite take their locks in one
    step and arrange to release them in another, so a lock could stay held, and other threads would wait for ever.
    """
    outcome: queue.SimpleQueue[tuple[Any, BaseException | None]] = queue.SimpleQueue()  # a signal cannot lock it
    is_abandoned = False

    def work() -> None:
        try:
            with stopping_when(lambda: is_abandoned):
                outcome.put((task(), None))
        except BaseException as error:
            outcome.put((None, error))

    thread = threading.Thread(target=work, name="exactann compiler")
    try:
        thread.start()
        while True:
            checkpoint()  # asked on the caller's thread, since its time limit may read that thread's clock
            meanwhile()
            with contextlib.suppress(queue.Empty):
                result, error = outcome.get(timeout=_SECONDS_BETWEEN_CHECKPOINTS)
                break
    finally:
        is_abandoned = True
        if thread.is_alive():
            thread.join()
    if error is not None:
        raise error
    return result
