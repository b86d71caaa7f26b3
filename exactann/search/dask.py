"""The same search on Dask. Each shard of the sites gives its exact k best, and those lists merge.

A reported value is monotone in the exact one, so it orders two shards' sites unless it is the same for both. Only then
are their rows fetched and ranked exactly. Tasks are pure and carry their inputs, so Dask can redo a lost worker's.
"""

import contextlib
import itertools
import math
import re
import warnings
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError
from typing import Any

import numpy as np

from exactann.metrics.answer import Answer, blank_answer, leave_out_selves
from exactann.metrics.metric import Metric
from exactann.points.intake import as_batch, as_points
from exactann.points.pointset import Points
from exactann.runtime.extras import require
from exactann.runtime.mode import standard_mode
from exactann.runtime.progress import bar
from exactann.runtime.threads import worker_count
from exactann.search.choice import nearest
from exactann.search.shortlist import Shortlist, best, file_into, places

CONNECT_SECONDS = 5

_SHARD_VALUES = 1 << 23  # coordinates in a shard that is cut here
_TASK_NEIGHBOURS = 1 << 20  # neighbours that one task gives back
_WAVE_VALUES = 1 << 25  # numbers sent and received in one round, unless the cluster needs more to be busy

Compute = Callable[..., tuple]


def knn_on_dask(
    points: Any, queries: Any, k: int, metric: Metric, skip_zeros: bool, workers: int, scheduler: Any
) -> Answer:
    if skip_zeros:
        raise NotImplementedError("skip_zeros is not supported on Dask")
    dask = require("dask", "dask", "a search on Dask")
    threads = 1 if workers == -1 else worker_count(workers)  # in each task: Dask runs one task for each core
    with _connection(dask, scheduler) as (compute, slots):
        sites = _Sharded(points, "points", compute)
        asked = sites if queries is None else _Sharded(queries, "queries", compute, sites.d)
        wanted = k + (queries is None)
        answer = blank_answer(asked.n, wanted, sites.n, metric.missing)
        shards = sites.spans(min(_SHARD_VALUES // sites.d, math.ceil(sites.n / slots)))
        batches = asked.spans(min(_SHARD_VALUES // sites.d, _TASK_NEIGHBOURS // wanted))
        merges = {batch: _Merge(sites, asked, batch, shards, metric, wanted) for batch in batches}

        def task(batch: range, shard: range) -> Any:
            parts = sites.part(shard), shard.start, asked.part(batch), batch.start, asked.name
            return dask.delayed(_search_shard)(*parts, wanted, metric, threads)

        def load(batch: range, shard: range) -> int:
            return 4 * len(batch) * wanted + sites.sent(shard) + asked.sent(batch)

        with bar(len(batches) * len(shards), "shards") as advance:
            for wave in _waves(itertools.product(batches, shards), load, slots):
                for (batch, shard), found in zip(wave, compute(*itertools.starmap(task, wave)), strict=True):
                    merges[batch].add(*found)
                    if shard == shards[-1]:
                        file_into(answer, *merges.pop(batch).settled())
                advance(len(wave))
    return leave_out_selves(answer) if queries is None else answer


def _waves(
    jobs: Iterator[tuple[range, range]], load: Callable[[range, range], int], slots: int
) -> Iterator[list[tuple[range, range]]]:
    """The jobs in rounds, so that neither this process nor the scheduler ever holds the whole base."""
    wave, total = [], 0
    for job in jobs:
        wave.append(job)
        total += load(*job)
        if len(wave) % slots == 0 and (total >= _WAVE_VALUES or len(wave) >= 8 * slots):
            yield wave
            wave, total = [], 0
    if wave:
        yield wave


@contextlib.contextmanager
def _connection(dask: Any, scheduler: Any) -> Iterator[tuple[Compute, int]]:
    """The function that computes on the scheduler, or on Dask's current one, and how many tasks it runs at once."""
    distributed = require("distributed", "dask", "a search on Dask")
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
        elif scheduler is None:
            with contextlib.suppress(ValueError):  # there is none, so Dask uses this machine
                client = distributed.Client.current()
        elif not isinstance(scheduler, distributed.Client):
            raise ValueError(f"scheduler must be an address or a distributed.Client; got {scheduler!r}")
        if scheduler is not None:
            stack.enter_context(client.as_current())

        def compute(*tasks: Any) -> tuple:
            try:
                with warnings.catch_warnings():
                    warnings.filterwarnings("ignore", "Sending large graph")  # scattered data would die with a worker
                    return dask.compute(*tasks)
            except (CancelledError, distributed.KilledWorker) as error:
                raise ConnectionError(f"the Dask cluster gave the search up: {error}") from error

        yield compute, worker_count(-1) if client is None else max(1, sum(client.nthreads().values()))


class _Sharded:
    """Points that are either here, or in a Dask array with whole rows in each chunk."""

    def __init__(self, points: Any, name: str, compute: Compute, d: int | None = None) -> None:
        self.name, self.compute = name, compute
        self.lazy = isinstance(points, require("dask.array", "dask", "a search on Dask").Array)
        if not self.lazy:
            self.source: Any = as_points(points) if d is None else as_batch(points, d)[0]
        else:
            array = points.copy()
            if any(map(math.isnan, array.shape)):
                array.compute_chunk_sizes()
            if d is None and (array.ndim != 2 or not array.shape[1]):
                raise ValueError(f"{name} must have shape (n, d) with d ≥ 1; got {array.shape}")
            if d is not None and array.shape[-1:] != (d,):
                raise ValueError(f"{name} must have {d} coordinates on the last axis; got shape {array.shape}")
            self.source = array.rechunk({array.ndim - 1: -1}).reshape(-1, array.shape[-1])
        self.n, self.d = self.source.shape

    def spans(self, most: int) -> list[range]:
        """The rows in runs of at most that many, none of which crosses from one chunk to the next."""
        ends = itertools.accumulate(self.source.chunks[0] if self.lazy else [self.n], initial=0)
        step = max(1, most)
        return [range(i, min(i + step, b)) for a, b in itertools.pairwise(ends) for i in range(a, b, step)]

    def part(self, span: range) -> Any:
        return self.source[span.start : span.stop] if self.lazy else self.source.take(slice(span.start, span.stop))

    def sent(self, span: range) -> int:
        return 0 if self.lazy else len(span) * self.d

    def fetch(self, rows: np.ndarray) -> Points:
        return as_points(self.compute(self.source[rows])[0]) if self.lazy else self.source.take(rows)


def _checked(part: Any, first: int, name: str, metric: Metric) -> Points:
    """A part of the input as points. A complaint counts rows from the start of the whole."""
    try:
        points = as_points(part, name)
        metric.check(points, name)
    except ValueError as error:
        raise ValueError(re.sub(r"(?<=, row )\d+", lambda row: str(first + int(row[0])), str(error), count=1)) from None
    return points


@standard_mode
def _search_shard(
    shard: Any, first_site: int, batch: Any, first_query: int, name: str, k: int, metric: Metric, threads: int
) -> Shortlist:
    sites, queries = _checked(shard, first_site, "points", metric), _checked(batch, first_query, name, metric)
    values, indices = nearest(sites, queries, min(k, len(sites)), metric, threads)
    rows = np.repeat(np.arange(len(queries)), indices.shape[1])
    return first_query + rows, first_site + indices.ravel(), values.ravel()


class _Merge:
    """A batch's candidates from the shards so far, by reported value. Those of one shard stay in their exact order."""

    def __init__(
        self, sites: _Sharded, queries: _Sharded, batch: range, shards: list[range], metric: Metric, k: int
    ) -> None:
        self.sites, self.queries, self.batch, self.shards = sites, queries, batch, shards
        self.metric, self.k = metric, k
        self.sense = math.copysign(1, metric.missing)
        self.limits = np.full(len(batch), np.inf)  # sense times each query's k-th value so far
        self.parts: list[Shortlist] = []

    def add(self, rows: np.ndarray, indices: np.ndarray, values: np.ndarray) -> None:
        kept, size = self.sense * values <= self.limits[rows - self.batch.start], len(self.batch) * self.k
        self.parts.append((rows[kept], indices[kept], values[kept]))
        if sum(len(part[0]) for part in self.parts) >= 2 * size:
            self.parts = [self._trimmed()]
            if 2 * len(self.parts[0][0]) > 3 * size:
                self.parts = [self.settled()]

    def _trimmed(self) -> Shortlist:
        """The pairs that are reported no worse than their query's k-th, in order."""
        rows, indices, values = map(np.concatenate, zip(*self.parts, strict=True))
        order = np.lexsort((self.sense * values, rows))
        rows, indices, values = rows[order], indices[order], values[order]
        ranks = places(rows)
        self.limits[rows[ranks == self.k - 1] - self.batch.start] = self.sense * values[ranks == self.k - 1]
        kept = ranks[_run_starts(rows, values)] < self.k
        return rows[kept], indices[kept], values[kept]

    def settled(self) -> Shortlist:
        """Each query's k best, in order of (exact value, index)."""
        rows, indices, values = self._trimmed()
        runs = _run_starts(rows, values)
        shards = np.searchsorted([shard.stop for shard in self.shards], indices, "right")
        if len(contested := np.flatnonzero(np.isin(runs, runs[shards != shards[runs]]))):
            named, members = np.unique(indices[contested], return_inverse=True)
            asked, owners = np.unique(rows[contested], return_inverse=True)
            points = self.sites.fetch(named), self.queries.fetch(asked)
            ranked = best(self.metric, *points, owners, members, self.k)[1]
            indices[contested[places(owners) < self.k]] = named[ranked]
        kept = places(rows) < self.k
        return rows[kept], indices[kept], values[kept]


def _run_starts(rows: np.ndarray, values: np.ndarray) -> np.ndarray:
    """For each pair, the place of the first with the same query and the same reported value."""
    opens = (rows != np.roll(rows, 1)) | (values != np.roll(values, 1))
    return np.maximum.accumulate(np.arange(len(rows)) * opens)
