"""Run a long job on threads, processes or a Dask cluster, or refuse it if it would take too long.

A job is a task and some items. The task takes a slice of the items, which is called a piece, and yields its results.
It is a pure function, so the results do not depend on who works on a piece, and Dask can repeat a lost worker's.
Results come in order while later pieces are under way, so the caller can write them as they come.

A sample of the items is timed first. That time sizes the pieces and may refuse the job, and it changes no result.
"""

import contextlib
import functools
import multiprocessing
import signal
import time
import warnings
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from concurrent.futures import CancelledError
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np

from exactann.runtime.extras import require
from exactann.runtime.fpmode import standard_mode
from exactann.runtime.progress import bar
from exactann.runtime.threads import Stopped, on_threads, stopping_when, worker_count

T = TypeVar("T")
Items = Sequence[Any] | np.ndarray
Task = Callable[[Any], Iterable[T]]
Submit = Callable[[Items], Any]  # gives a future of a piece's results

MAX_SECONDS = 3600
CONNECT_SECONDS = 5

THREAD_SECONDS = 0.05
"""The least work in a thread's piece. A shorter job runs in the caller's thread."""

REMOTE_SECONDS = 0.5
"""The work in a piece that goes to another process or machine."""

PROCESS_SECONDS = 5.0
"""Less work than this is not worth the start of processes."""

_PIECES_AHEAD = 4  # for each worker: this bounds the results that wait in memory
_IDLE_SECONDS = 20  # after which a process whose parent was killed ends too

_SAMPLE_PIECES = 32
_SAMPLE_PIECE_SECONDS = 0.005
_SAMPLE_SECONDS = 1.0  # after which no more pieces of the sample are begun
_SAMPLE_SHARES = 8  # the sample is cut short once it has taken the time that the limit allows for so many items

_UNITS = (("years", 365 * 86400), ("days", 86400), ("hours", 3600), ("minutes", 60))


class TooLong(ValueError):
    """A job is expected to take longer than the caller allows."""


@dataclass(frozen=True)
class Executor:
    """Who does a job, and how long it may take. It holds no thread, process or connection between its calls."""

    workers: int = -1
    scheduler: Any = None
    max_seconds: float = MAX_SECONDS

    def map(
        self, task: Task[T], items: Items, label: str, *, holds_gil: bool = False, pace: float | None = None
    ) -> Generator[T, None, None]:
        """Yield all that the task yields, piece after piece. Closing the generator stops the work.

        A task that `holds_gil` is shared among processes, not threads. For processes and for Dask, it must pickle.
        If the items are one stage of a larger job, pass the `pace` that `measure_pace` gave for that job.
        """
        with self._cores() as (cores, client), contextlib.ExitStack() as stack:
            if not len(items):
                return
            if pace is None:
                pace = self._measure_pace(task, items, len(items), cores)
            processes = _process_count(pace * len(items), cores) if holds_gil else 1
            if client is not None:
                pieces = _on_futures(_cluster(task, client), items, _piece_size(REMOTE_SECONDS, pace), cores, label)
            elif processes > 1:
                submit = stack.enter_context(_processes(task, processes))
                pieces = _on_futures(submit, items, _piece_size(REMOTE_SECONDS, pace), cores, label)
            else:
                threads = 1 if holds_gil else cores
                pieces = on_threads(
                    lambda start, stop: list(task(items[start:stop])),
                    len(items),
                    threads,
                    label,
                    least=_piece_size(THREAD_SECONDS, pace),
                    most_waiting=_PIECES_AHEAD * threads,
                )
            for results in stack.enter_context(contextlib.closing(pieces)):
                yield from results

    def measure_pace(self, task: Task[Any], items: Items, total: int) -> float:
        """The seconds for an item, from a sample of these. Raise `TooLong` if `total` such items are past the limit."""
        with self._cores() as (cores, _):
            return self._measure_pace(task, items, total, cores)

    def check_time_limit(self, seconds: float) -> None:
        """Raise `TooLong` if so many seconds of work, shared among the workers, are past the limit."""
        with self._cores() as (cores, _):
            self._check_time_limit(seconds, cores)

    @contextlib.contextmanager
    def _cores(self) -> Iterator[tuple[int, Any]]:
        """How many pieces can run at once, and the Dask client or None."""
        count = worker_count(self.workers)
        if self.scheduler is None:
            yield count, None
        else:
            with connected(self.scheduler) as client:
                yield max(1, sum(client.nthreads().values())), client

    def _check_time_limit(self, seconds: float, cores: int) -> None:
        if seconds / cores > self.max_seconds:
            raise TooLong(
                f"this would take about {_format_duration(seconds / cores)} on {cores} core{'s' * (cores > 1)}, which "
                f"is past the limit of {self.max_seconds:,g} seconds. Raise max_seconds (--max-seconds on the command "
                "line), or use fewer points"
            )

    def _measure_pace(self, task: Task[Any], items: Items, total: int, cores: int) -> float:
        deadline = max(2 * _SAMPLE_SECONDS, _SAMPLE_SHARES * self.max_seconds * cores / total)
        count = min(_SAMPLE_PIECES, len(items) // 16 + 1)
        largest = len(items) // (8 * _SAMPLE_PIECES)  # so that the sample is about an eighth of the job at most
        tried, size = 0, 1
        with stopwatch() as spent, contextlib.suppress(Stopped), stopping_when(lambda: spent() > deadline):
            for start in np.random.default_rng(0).choice(len(items), count, replace=False).tolist():
                piece = items[start : start + size]
                tried += len(piece)
                _run(task, piece)
                if spent() > _SAMPLE_SECONDS:
                    break
                size = 1 + min(largest, int(_SAMPLE_PIECE_SECONDS * tried / spent()))
        pace = spent() / tried
        self._check_time_limit(pace * total, cores)
        return pace


@contextlib.contextmanager
def connected(scheduler: Any) -> Iterator[Any]:
    """Give a `distributed.Client`. Inside the block, work that the cluster gives up raises `ConnectionError`."""
    distributed = require("distributed", "dask", "work on Dask")
    with contextlib.ExitStack() as stack:
        client = scheduler
        if isinstance(scheduler, str) and scheduler.strip():
            try:
                distributed.comm.resolve_address(scheduler)  # a client that fails on its address is slow to close
                client = distributed.Client(scheduler, timeout=CONNECT_SECONDS, set_as_default=False)
            except OSError as error:
                raise ConnectionError(f"{scheduler}: no Dask scheduler answers there ({error})") from None
            except ValueError as error:
                raise ValueError(f"{scheduler}: this is no address of a Dask scheduler ({error})") from None
            stack.callback(client.close)
        elif not isinstance(scheduler, distributed.Client):
            raise ValueError(f"scheduler must be an address or a distributed.Client; got {scheduler!r}")
        stack.enter_context(warnings.catch_warnings())
        warnings.filterwarnings("ignore", "Sending large graph")  # scattered data would die with a worker
        try:
            yield client
        except (CancelledError, distributed.KilledWorker) as error:
            raise ConnectionError(f"the Dask cluster gave the work up: {error}") from error


@contextlib.contextmanager
def stopwatch() -> Iterator[Callable[[], float]]:
    """Give a function that tells this thread's time since the block began. Kernels compile and load on another."""
    began = time.thread_time()
    yield lambda: max(time.thread_time() - began, 1e-9)


@standard_mode
def _run(task: Task[T], piece: Items) -> list[T]:
    return list(task(piece))


def _piece_size(seconds: float, pace: float) -> int:
    return int(seconds / max(pace, 1e-5)) + 1


def _on_futures(submit: Submit, items: Items, size: int, cores: int, label: str) -> Generator[list[Any], None, None]:
    """Each piece's results, in order. A new piece is submitted as each is handed over."""
    pieces = (items[start : start + size] for start in range(0, len(items), size))
    waiting: deque[tuple[int, Any]] = deque()
    with bar(len(items), label) as advance:
        while True:
            while len(waiting) < _PIECES_AHEAD * cores and (piece := next(pieces, None)) is not None:
                waiting.append((len(piece), submit(piece)))
            if not waiting:
                return
            count, future = waiting.popleft()
            yield future.result()
            advance(count)


def _cluster(task: Task[Any], client: Any) -> Submit:
    """The task is sent once, as the result of a call, which Dask can repeat if the worker that holds it is lost."""
    shared = client.submit(functools.partial(_same, task), pure=False)
    return functools.partial(client.submit, _run, shared, pure=False)


def _same(task: Task[T]) -> Task[T]:
    return task


def _process_count(seconds: float, cores: int) -> int:
    if seconds <= PROCESS_SECONDS or multiprocessing.current_process().daemon:  # a daemon may have no children
        return 1
    return min(cores, 2 + int(seconds / PROCESS_SECONDS))


@contextlib.contextmanager
def _processes(task: Task[Any], count: int) -> Iterator[Submit]:
    """Start fresh processes, which never import the caller's script. Ctrl-C is left to the parent."""
    from joblib.externals.loky import ProcessPoolExecutor

    one_thread = dict.fromkeys(("OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS", "MKL_NUM_THREADS"), "1")
    ignore_ctrl_c = functools.partial(signal.signal, signal.SIGINT, signal.SIG_IGN)
    pool = ProcessPoolExecutor(count, timeout=_IDLE_SECONDS, initializer=ignore_ctrl_c, env=one_thread)
    try:
        yield functools.partial(pool.submit, _run, task)
    finally:
        pool.shutdown(kill_workers=True)


def _format_duration(seconds: float) -> str:
    name, length = next((unit for unit in _UNITS if seconds >= 2 * unit[1]), ("seconds", 1))
    return f"{float(f'{seconds / length:.2g}'):,g} {name}"
