"""Share a job's sites among threads, processes or a Dask cluster. Results come in order, whoever made them.

A job is a pure function of a range of sites, and it pickles, so Dask can do a lost worker's pieces again. Only a few
pieces are under way at once, so results can be written as they come. No thread or process outlives its call.
"""

import contextlib
import functools
import multiprocessing
import signal
import threading
from collections import deque
from collections.abc import Callable, Generator, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any, Generic, Protocol, TypeVar

from exactann.runtime.cluster import connected
from exactann.runtime.mode import standard_mode
from exactann.runtime.threads import stopping_when, worker_count

T = TypeVar("T", covariant=True)

THREAD_SECONDS = 0.05
"""The work in one piece. A shorter job runs in the caller's thread."""

PROCESS_SECONDS = 5.0
"""Less work than this is not worth the start of processes."""

REMOTE_SECONDS = 0.5
"""The work in one piece that goes to another process or machine."""

_PIECES_AHEAD = 4  # for each worker
_IDLE_SECONDS = 20  # after which a process whose parent was killed ends too


class Job(Protocol, Generic[T]):
    is_compiled: bool
    """Whether most of its time is spent without the GIL, so that threads can share it."""

    def __len__(self) -> int: ...

    def __call__(self, piece: range) -> T: ...


@standard_mode
def run_piece(job: Job[T], piece: range, should_stop: Callable[[], bool] = lambda: False) -> T:
    with stopping_when(should_stop):
        return job(piece)


class Workers:
    """`count` threads or processes of this machine, or all the threads of a Dask client's cluster."""

    def __init__(self, count: int, client: Any = None) -> None:
        self.count, self._client = count, client

    @contextlib.contextmanager
    def results(self, job: Job[T], pace: float) -> Iterator[Iterator[tuple[range, T]]]:
        """Give each piece with its result, at `pace` seconds a site. Leaving the block early stops the work."""
        with self._submitter(job, pace * len(job)) as (submit, seconds):
            size = int(seconds / max(pace, 1e-5)) + 1
            pieces = (range(start, min(len(job), start + size)) for start in range(0, len(job), size))
            if submit is None:
                yield ((piece, job(piece)) for piece in pieces)
                return
            with contextlib.closing(_in_order(submit, pieces, _PIECES_AHEAD * self.count)) as results:
                yield results

    @contextlib.contextmanager
    def _submitter(self, job: Job[T], seconds: float) -> Iterator[tuple[Callable[[range], Any] | None, float]]:
        """What makes a future of a piece, or None for this thread; and how much work a piece should hold."""
        may_spawn = not multiprocessing.current_process().daemon
        if self._client is not None:
            shared = self._client.submit(functools.partial(_same, job), pure=False)
            yield functools.partial(self._client.submit, run_piece, shared, pure=False), REMOTE_SECONDS
        elif self.count > 1 and job.is_compiled and seconds > THREAD_SECONDS:
            with _threads(job, self.count) as submit:
                yield submit, THREAD_SECONDS
        elif self.count > 1 and not job.is_compiled and seconds > PROCESS_SECONDS and may_spawn:
            with _processes(job, min(self.count, 2 + int(seconds / PROCESS_SECONDS))) as submit:
                yield submit, REMOTE_SECONDS
        else:
            yield None, THREAD_SECONDS


@contextlib.contextmanager
def hired(workers: int, scheduler: Any = None) -> Iterator[Workers]:
    """The workers that a public call's `workers` and `scheduler` ask for."""
    count = worker_count(workers)
    if scheduler is None:
        yield Workers(count)
        return
    with connected(scheduler) as client:
        yield Workers(max(1, sum(client.nthreads().values())), client)


def _in_order(submit: Callable[[range], Any], pieces: Iterator[range], ahead: int) -> Generator[Any, None, None]:
    waiting: deque[tuple[range, Any]] = deque()
    while True:
        while len(waiting) < ahead and (piece := next(pieces, None)) is not None:
            waiting.append((piece, submit(piece)))
        if not waiting:
            return
        piece, future = waiting.popleft()
        yield piece, future.result()


def _same(job: Job[T]) -> Job[T]:
    return job


@contextlib.contextmanager
def _threads(job: Job[T], count: int) -> Iterator[Callable[[range], Any]]:
    stopped, pool = threading.Event(), ThreadPoolExecutor(count)
    try:
        yield lambda piece: pool.submit(run_piece, job, piece, stopped.is_set)
    finally:
        stopped.set()
        pool.shutdown(cancel_futures=True)


@contextlib.contextmanager
def _processes(job: Job[T], count: int) -> Iterator[Callable[[range], Any]]:
    """They are fresh ones, which never import the caller's script. Ctrl-C is the parent's to handle."""
    from joblib.externals.loky import ProcessPoolExecutor

    single = dict.fromkeys(("OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS", "MKL_NUM_THREADS"), "1")
    deafen = functools.partial(signal.signal, signal.SIGINT, signal.SIG_IGN)
    pool = ProcessPoolExecutor(count, timeout=_IDLE_SECONDS, initializer=deafen, env=single)
    try:
        yield functools.partial(pool.submit, run_piece, job)
    finally:
        pool.shutdown(kill_workers=True)
