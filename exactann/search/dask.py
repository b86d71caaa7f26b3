"""The k nearest on Dask. The sites are cut into *shards* and the queries into *batches*, and a task joins one of each.

A task gives each of its queries the exact k best in its shard, and `answer.first_k` merges those lists here. Rows are
fetched and ranked exactly only where reported values tie. Tasks are pure and carry their inputs, so Dask can redo a
lost worker's.
"""

import contextlib
import itertools
import math
import sys
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from exactann.metrics.answer import Answer, Shortlist, blank_answer, first_k, ranks_in_runs
from exactann.metrics.base import Metric
from exactann.metrics.pairs import Pairs
from exactann.points.convert import as_batch, as_points
from exactann.points.pointset import Points
from exactann.runtime.errors import RowError
from exactann.runtime.executor import connected
from exactann.runtime.extras import require
from exactann.runtime.fpmode import standard_mode
from exactann.runtime.progress import bar
from exactann.runtime.threads import worker_count
from exactann.search.base import NearestRequest, write_shortlist
from exactann.search.sites import FlatSites, Numbering, searched_rows

_SHARD_VALUES = 1 << 23  # coordinates in a shard that is cut here
_TASK_NEIGHBOURS = 1 << 20  # neighbours that one task gives back
_WAVE_VALUES = 1 << 25  # numbers sent and received in one round, unless the cluster needs more to be busy


class _Job(NamedTuple):
    """The rows of some queries, to be searched for among the rows of some sites."""

    batch: range
    shard: range


class _Part(NamedTuple):
    """Where some rows stand in the input."""

    name: str
    first: int


LocalSearch = Callable[[FlatSites, Points, NearestRequest], Answer]
"""How a task searches its shard."""


def is_dask_array(x: Any) -> bool:
    return isinstance(x, getattr(sys.modules.get("dask.array"), "Array", ()))


def knn_on_dask(
    points: Any,
    queries: Any,
    question: NearestRequest,
    metric: Metric,
    skip_zeros: bool,
    search: LocalSearch,
    scheduler: Any,
) -> Answer:
    dask = require("dask", "dask", "a search on Dask")
    with _scheduling(scheduler) as slots:
        sites = _Sharded(points, "points")
        request = sites if queries is None else _Sharded(queries, "queries", sites.d)
        wanted = question.k + (queries is None)
        may_be_short = question.limit is not None or skip_zeros or sites.has_absent_rows or request.has_absent_rows
        answer = blank_answer(request.n, question.k, sites.n, metric.missing, short=may_be_short or wanted > sites.n)
        search_shard = dask.delayed(partial(_search_shard, search, question._replace(k=wanted), metric, skip_zeros))
        shards = sites.spans(min(_SHARD_VALUES // sites.d, math.ceil(sites.n / slots)))
        batches = request.spans(min(_SHARD_VALUES // sites.d, _TASK_NEIGHBOURS // wanted))
        merges = {batch: _Merge(sites, request, batch, metric, wanted) for batch in batches}

        def task(job: _Job) -> Any:
            shard = sites.rows(job.shard), _Part(sites.name, job.shard.start)
            batch = request.rows(job.batch), _Part(request.name, job.batch.start)
            return search_shard(*shard, *batch)

        def load(job: _Job) -> int:
            return 4 * len(job.batch) * wanted + sites.sent(job.shard) + request.sent(job.batch)

        jobs = itertools.starmap(_Job, itertools.product(batches, shards))
        with bar(len(batches) * len(shards), "shards") as advance:
            for wave in _waves(jobs, load, slots):
                for job, found in zip(wave, dask.compute(*map(task, wave)), strict=True):
                    merges[job.batch].add(found)
                    if job.shard == shards[-1]:
                        write_shortlist(merges.pop(job.batch).settled(), answer, skips_self=queries is None)
                advance(len(wave))
    return answer


def _waves(jobs: Iterator[_Job], load: Callable[[_Job], int], slots: int) -> Iterator[list[_Job]]:
    """The jobs in rounds, so that neither this process nor the scheduler ever holds the whole base."""
    wave, total = [], 0
    for job in jobs:
        wave.append(job)
        total += load(job)
        if len(wave) % slots == 0 and (total >= _WAVE_VALUES or len(wave) >= 8 * slots):
            yield wave
            wave, total = [], 0
    if wave:
        yield wave


@contextlib.contextmanager
def _scheduling(scheduler: Any) -> Iterator[int]:
    """Inside this block Dask computes on the scheduler, or on its current one. Give how many tasks run at once."""
    if scheduler is None:
        with contextlib.suppress(ValueError):
            scheduler = require("distributed", "dask", "a search on Dask").Client.current()
    if scheduler is None:  # there is none, so Dask uses this machine
        yield worker_count(-1)
        return
    with connected(scheduler) as client, client.as_current():
        yield max(1, sum(client.nthreads().values()))


class _Sharded:
    """Points that are either here, or in a Dask array with whole rows in each chunk."""

    def __init__(self, points: Any, name: str, d: int | None = None) -> None:
        self.name = name
        self.lazy = not isinstance(points, Points)
        self.has_absent_rows = not self.lazy and points.has_absent_rows
        if not self.lazy:
            self.source: Any = as_batch(points.bare(), d, name, allow_absent=True)[0]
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

    def rows(self, span: range) -> Any:
        return self.source[span.start : span.stop] if self.lazy else self.source.take(slice(span.start, span.stop))

    def sent(self, span: range) -> int:
        return 0 if self.lazy else len(span) * self.d

    def fetch(self, rows: np.ndarray) -> Points:
        return as_points(self.source[rows].compute()) if self.lazy else self.source.take(rows)


def _checked(rows: Any, part: _Part, metric: Metric, skip_zeros: bool) -> tuple[Points, Numbering]:
    """`searched_rows` of a part of the input. A complaint counts rows from the start of the whole."""
    try:
        return searched_rows(as_points(rows, part.name, allow_absent=True), metric, part.name, skip_zeros)
    except RowError as error:
        error.row += part.first
        raise


@standard_mode
def _search_shard(
    search: LocalSearch,
    question: NearestRequest,
    metric: Metric,
    skip_zeros: bool,
    shard: Any,
    of_sites: _Part,
    batch: Any,
    of_queries: _Part,
) -> Shortlist:
    sites, numbering = _checked(shard, of_sites, metric, skip_zeros)
    queries, rows = _checked(batch, of_queries, metric, skip_zeros)
    values, labels = search(FlatSites(sites), queries, question._replace(k=max(1, min(question.k, len(sites)))))
    found = labels < len(sites)
    asking, indices = rows.indices(np.nonzero(found)[0]), numbering.indices(labels[found])
    return Shortlist(of_queries.first + asking, of_sites.first + indices, values[found])


class _Merge:
    """A batch's candidates from the shards so far."""

    def __init__(self, sites: _Sharded, queries: _Sharded, batch: range, metric: Metric, k: int) -> None:
        self.sites, self.queries, self.batch, self.metric, self.k = sites, queries, batch, metric, k
        self.limits = np.full(len(batch), np.inf)  # sense times each query's k-th value so far
        self.parts: list[Shortlist] = []

    def add(self, found: Shortlist) -> None:
        self.parts.append(self._within_limits(found))
        size = len(self.batch) * self.k
        if sum(len(part.rows) for part in self.parts) >= 2 * size:
            self.parts = [self._trimmed()]
            if 2 * len(self.parts[0].rows) > 3 * size:
                self.parts = [self.settled()]

    def _within_limits(self, found: Shortlist) -> Shortlist:
        return found.take(self.metric.sense * found.values <= self.limits[found.rows - self.batch.start])

    def _trimmed(self) -> Shortlist:
        """The pairs that are reported no worse than their query's k-th."""
        found = Shortlist.joined(self.parts)
        found = found.take(np.lexsort((self.metric.sense * found.values, found.rows)))
        kth = found.take(ranks_in_runs(found.rows) == self.k - 1)
        self.limits[kth.rows - self.batch.start] = self.metric.sense * kth.values
        return self._within_limits(found)

    def settled(self) -> Shortlist:
        """Each query's k best, in order of (exact value, index)."""
        found = Shortlist.joined(self.parts)

        def exact_ranks(places: np.ndarray) -> list[int]:
            """Numbers that order the contested pairs of each query, as `Pairs` does."""
            named, site_positions = np.unique(found.indices[places], return_inverse=True)
            request, query_positions = np.unique(found.rows[places], return_inverse=True)
            pairs = Pairs.of(
                self.metric, self.sites.fetch(named), self.queries.fetch(request), query_positions, site_positions
            )
            ranked = pairs.nearest(len(pairs))
            by_code = np.argsort(ranked.query_labels * len(named) + ranked.site_labels)
            return by_code[np.argsort(np.argsort(query_positions * len(named) + site_positions))].tolist()

        return found.take(first_k(found.rows, self.metric.sense * found.values, found.indices, self.k, exact_ranks))
