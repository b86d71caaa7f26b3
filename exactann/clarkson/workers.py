"""Share sites among processes, since rational arithmetic holds the GIL. Results come in order, whatever the count.

The processes are fresh ones that never import the caller's script, and none outlives its call.
"""

import contextlib
import multiprocessing
import signal
import time
from collections.abc import Callable, Generator, Iterator
from typing import Any, TypeVar

from exactann.runtime.mode import standard_mode
from exactann.runtime.progress import bar
from exactann.runtime.threads import worker_count

T = TypeVar("T")

ALONE_SECONDS = 0.5
"""Work starts in this process, which also times it."""

WORTH_SECONDS = 5.0
"""Less work than this is not worth the processes' start."""

_PIECE_SECONDS = 0.25
_PIECES_EACH = 10  # that repay one more process
_IDLE_SECONDS = 20  # after which a worker whose parent was killed ends too

_task: Any = None  # in a worker


def process_count(workers: int) -> int:
    """How many processes `workers` asks for; but a daemonic process may start none."""
    count = worker_count(workers)
    return 1 if multiprocessing.current_process().daemon else count


@contextlib.contextmanager
def each(prepare: Callable[[], Callable[[int], T]], total: int, workers: int, label: str) -> Iterator[Iterator[T]]:
    """Give task(0), task(1), … for task = prepare(). Leaving the block early stops the work."""
    with bar(total, label) as advance, contextlib.closing(_results(prepare, total, workers, advance)) as results:
        yield results


def _results(
    prepare: Callable[[], Callable[[int], T]], total: int, workers: int, advance: Callable[[int], object]
) -> Generator[T, None, None]:
    task, processes, began = prepare(), process_count(workers), 0.0
    for done in range(total):
        if done == 1:  # the first task may have compiled code
            began = time.perf_counter()
        elif done > 1 and processes > 1 and (spent := time.perf_counter() - began) > ALONE_SECONDS:
            pace = spent / (done - 1)
            if pace * (total - done) > WORTH_SECONDS:
                break
        yield task(done)
        advance(1)
    else:
        return
    from joblib.externals.loky import ProcessPoolExecutor

    size = int(_PIECE_SECONDS / pace) + 1
    pieces = [range(start, min(total, start + size)) for start in range(done, total, size)]
    single = dict.fromkeys(("OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS", "MKL_NUM_THREADS"), "1")
    processes = min(processes, 2 + len(pieces) // _PIECES_EACH)
    pool = ProcessPoolExecutor(processes, timeout=_IDLE_SECONDS, initializer=_start, initargs=(prepare,), env=single)
    try:
        for future in [pool.submit(_run, piece) for piece in pieces]:
            yield from future.result()
            advance(len(future.result()))
    finally:
        pool.shutdown(kill_workers=True)


@standard_mode
def _start(prepare: Callable[[], Callable[[int], Any]]) -> None:
    global _task
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the parent's to handle
    _task = prepare()


@standard_mode
def _run(piece: range) -> list[Any]:
    return [_task(i) for i in piece]
