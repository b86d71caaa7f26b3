"""The scan: every site is compared with every query, by filters so cheap that this beats a tree in high dimensions.

Sites stream past a *batch* of queries in *blocks*. The two filters of filters.py drop a site once k others are certain
to come before it, or if it is certain to be outside a ball, and `Pairs` decides about the candidates that are left. A
thread's pass over its share of the blocks is a *sweep*.

At every moment, a sweep's candidates include each query's k nearest among the sites that it has seen. They have a fixed
capacity, and are thinned by exact ranking when ties fill it. So memory does not grow with the number of sites, which
may be a mapped file. If a batch's balls hold too many sites, it is scanned again in smaller batches.
"""

import threading
from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import partial
from itertools import pairwise
from typing import Generic, NamedTuple, TypeVar

import numpy as np

from exactann.metrics.answer import Answer, Shortlist, blank_answer
from exactann.metrics.pairs import Pairs
from exactann.metrics.radii import Radii
from exactann.points.pointset import Points
from exactann.runtime.gemm16 import GROUP, TILE
from exactann.runtime.progress import bar
from exactann.runtime.threads import checkpoint, share, worker_count
from exactann.search.base import NearestRequest, lengths_of, write_shortlist
from exactann.search.scan.filters import BallBounds, NearestBounds, ScanCandidates, sift
from exactann.search.scan.grids import SiteBlock
from exactann.search.scan.sites import CopyCounts, QuantizedSites, frequent_fingerprints

T = TypeVar("T")
S = TypeVar("S", bound="_Sweep")
B = TypeVar("B", NearestBounds, BallBounds)

_BATCH_VALUES = 1 << 21  # coordinates in a batch of queries
_BATCH_NEIGHBOURS = 1 << 18  # neighbours that a batch asks for
_BATCH_QUERIES = 1 << 16  # so that their rows sort by radix
_LEAST_ROOM = 1 << 17  # candidates, for a large batch
_MOST_IN_BALLS = 1 << 22  # pairs that one sweep keeps
_LEAST_PIECE = 1 << 28  # products of coordinates that are worth a thread, about a millisecond's
_READING_COST = 12  # reading a site takes as long as scoring it for so many queries
_FEW_QUERIES = 3  # for no more, a site is measured sooner than it is rounded
_FEW_PAIRS = 1 << 17  # so many cost little even if they all pass


def scan_nearest(sites: QuantizedSites, queries: Points, request: NearestRequest, workers: int | None) -> Answer:
    """The labels of each query's k nearest sites, of those within the limit."""
    n, m, metric = len(sites.points), len(queries), sites.metric
    answer = blank_answer(m, request.k, n, metric.missing, short=request.searched > n)
    if not n or not m:
        return answer
    k, threads = min(request.searched, n), worker_count(workers)
    step = max(1, min(_batch_size(queries.d), _BATCH_NEIGHBOURS // k))
    with np.errstate(all="ignore"), bar(m, "scanning") as advance:
        for start in range(0, m, step):
            batch = _Batch(sites, queries.take(slice(start, start + step)), np.full(min(step, m - start), np.inf))
            write = partial(write_shortlist, answer=answer, skips_self=request.skips_self, first_row=start)
            batch.find_nearest(k, write, threads, advance)
    sites.answered.add("nearest")
    if request.limit is not None:
        request.limit.drop_outside(answer, n, partial(sites.pairs, queries))
    return answer


def scan_balls(
    sites: QuantizedSites, queries: Points, radii: Radii, use: Callable[[Pairs], T], workers: int | None
) -> list[T]:
    """Call `use` on the pairs in closed balls, some queries at a time. There is one radius, or one for each query."""
    m, threads, results = len(queries), worker_count(workers), []
    if not len(sites.points) or not m:
        return []
    start, step = 0, _batch_size(queries.d)
    with np.errstate(all="ignore"), bar(m, "scanning") as advance:
        places = radii.places(np.arange(m))
        inner, outer = (ends[places] for ends in sites.quantizer.form.measures_at(radii, sites.quantizer.frame))
        while start < m:
            some = slice(start, min(start + step, m))
            found = _Batch(sites, queries.take(some), outer[some]).find_in_balls(inner[some], threads)
            if found is None:
                step = -(-(some.stop - start) // 4)
                continue
            results += _decide_balls(sites, queries, radii, found.counted_from(start), use, threads)
            advance(some.stop - start)
            start = some.stop
            step = min(2 * step, _batch_size(queries.d)) if 4 * len(found.rows) < _MOST_IN_BALLS else step
    sites.answered.add("ball")
    return results


def _batch_size(d: int) -> int:
    return max(1, min(_BATCH_VALUES // (d + 16), _BATCH_QUERIES))


def _by_row(*columns: np.ndarray) -> list[np.ndarray]:
    """The columns in the order of the first, which holds rows of a batch."""
    order = columns[0].astype(np.uint16).argsort(kind="stable")
    return [column[order] for column in columns]


class _BallCandidates(NamedTuple):
    rows: np.ndarray
    indices: np.ndarray
    is_inside: np.ndarray  # whether the fine filter is sure of that

    def counted_from(self, first_row: int) -> "_BallCandidates":
        return _BallCandidates(self.rows + first_row, self.indices, self.is_inside)


def _decide_balls(
    sites: QuantizedSites,
    queries: Points,
    radii: Radii,
    found: _BallCandidates,
    use: Callable[[Pairs], T],
    threads: int,
) -> list[T]:
    """Call `use` on the candidates that are inside, a bounded number at a time, but with each query's together."""
    rows, step = found.rows, sites.pairs_at_once
    firsts = dict.fromkeys(rows.searchsorted(rows[::step]).tolist())
    spans = list(pairwise([*firsts, len(rows)]))

    def decide(start: int, stop: int) -> T:
        checkpoint()
        pairs = sites.pairs(queries, rows[start:stop], found.indices[start:stop])
        is_inside = found.is_inside[start:stop]
        if not is_inside.all():
            doubtful = np.flatnonzero(~is_inside)
            asking, places = np.unique(radii.places(rows[start + doubtful]), return_inverse=True)
            lengths = lengths_of(radii.take(asking), sites.metric, pairs.sites)
            is_inside[doubtful] = pairs.take(doubtful).compare_radii(lengths, places) <= 0
            pairs = pairs.take(np.flatnonzero(is_inside))
        return use(pairs)

    pieces = share(lambda a, b: [decide(*span) for span in spans[a:b]], len(spans), threads, "measuring", least=1)
    return [result for piece in pieces for result in piece]


class _Batch:
    """Some queries, ready for the filters. Threads share the sites out, and each keeps a sweep of its own."""

    def __init__(self, sites: QuantizedSites, queries: Points, outer: np.ndarray) -> None:
        self.sites, self.queries, self.outer = sites, queries, outer
        self.n, self.m = len(sites.points), len(outer)
        self.block = sites.quantizer.queries(queries, outer)
        self.has_scores = sites.is_index or self.m > _FEW_QUERIES

    def find_nearest(
        self, k: int, write: Callable[[Shortlist], None], threads: int, advance: Callable[[int], object]
    ) -> None:
        """Call `write` on each query's k nearest, some queries at a time."""
        indifferent = self.sites.quantizer.indifferent(self.block)
        self.block.thresholds[indifferent] = -np.inf
        if self.has_scores and self.n > 64 * k and self.n * self.m > _FEW_PAIRS:
            self._lower_thresholds(k)
        sweeps = self._sweep(partial(_NearestSweep, self, k), min(threads, 1 + self.n // (16 * k)), advance)
        rows, indices = _survivors(sweeps, k)
        if len(indifferent):  # all sites tie, so the first k are the nearest
            others = ~np.isin(rows, indifferent)
            rows = np.concatenate([rows[others], np.repeat(indifferent, k)])
            indices = np.concatenate([indices[others], np.tile(np.arange(k), len(indifferent))])
        rows, indices = _by_row(rows, indices)

        def decide(first: int, last: int) -> None:
            some = slice(*rows.searchsorted((first, last)))
            write(self.sites.best(self.queries, rows[some], indices[some], k))

        share(decide, self.m, threads, "ranking", least=max(1, 2048 // k))

    def find_in_balls(self, inner: np.ndarray, threads: int) -> _BallCandidates | None:
        """The candidates by row; or None, if they are too many."""
        sweeps = self._sweep(partial(_BallSweep, self, inner), threads, lambda _: None)
        if any(sweep.is_overfull for sweep in sweeps):
            return None
        parts = [part for sweep in sweeps for part in (*sweep.parts, sweep.last_part())]
        return _BallCandidates(*_by_row(*map(np.concatenate, zip(*parts, strict=True))))

    def _lower_thresholds(self, k: int) -> None:
        """Without a sample's thresholds, sites that come in order of falling distance would all pass."""
        sweep, sample = _NearestSweep(self, k, is_trial=True), self.sites.sample(k)
        if self.sites.is_index and sample == self.sites.sample(1):
            sweep.sift(self.sites.sampled, range(len(sample)))
        else:
            sweep.stream(sample)
        self.block.thresholds[:] = sweep.bounds.thresholds

    def _sweep(self, new_sweep: Callable[[], S], threads: int, advance: Callable[[int], object]) -> list[S]:
        n, m, sites = self.n, self.m, self.sites
        whole = sites.whole if sites.is_index else None
        sweeps: dict[int, S] = {}
        lock, seen, block_size = threading.Lock(), 0, sites.block_size

        def piece(first_block: int, last_block: int) -> None:
            nonlocal seen
            span, thread = range(first_block * block_size, min(last_block * block_size, n)), threading.get_ident()
            if thread not in sweeps:
                sweeps[thread] = new_sweep()
            if whole is None:
                sweeps[thread].stream(span)
            else:
                sweeps[thread].sift(whole, span)
            with lock:
                advance((seen + len(span)) * m // n - seen * m // n)
                seen += len(span)

        least = _LEAST_PIECE // (block_size * sites.points.d * (m + _READING_COST))
        share(piece, -(-n // block_size), threads, "scanning", least=max(1, least))
        return list(sweeps.values())


class _Sweep(ABC, Generic[B]):
    """The filters' state over some sites, which come in order of index."""

    def __init__(self, batch: _Batch, bounds: B, capacity: int) -> None:
        self.batch = batch
        self.bounds: B = bounds
        self.found = ScanCandidates.with_room(capacity + GROUP * TILE)
        self.count = 0
        self.is_overfull = False

    def stream(self, span: range) -> None:
        """Make blocks of some sites, and filter them."""
        size = self.batch.sites.block_size * (1 if self.batch.has_scores else 4)
        for start in range(0, len(span), size):
            if not self.is_overfull:
                with np.errstate(all="ignore"):
                    block = self._block(span[start : start + size])
                self.sift(block, range(len(block.labels)))

    def sift(self, block: SiteBlock, places: range) -> None:
        """Filter the sites at some places in a block, which begin a tile."""
        quantizer, queries, groups = self.batch.sites.quantizer, self.batch.block, -(-self.batch.m // GROUP)
        step, stop = places.start // TILE * groups, -(-places.stop // TILE) * groups
        while step < stop and not self.is_overfull:
            checkpoint()
            step, self.count = sift(
                quantizer.form, quantizer.grid, block, queries, self.bounds, self.found, self.count, step, stop
            )
            if step < stop:
                self._make_room()

    def _block(self, span: range) -> SiteBlock:
        quantizer = self.batch.sites.quantizer
        return (quantizer.sites if self.batch.has_scores else quantizer.unrounded_sites)(*self.batch.sites.rows(span))

    @abstractmethod
    def _make_room(self) -> None:
        """Lower the count of candidates."""


class _BallSweep(_Sweep[BallBounds]):
    def __init__(self, batch: _Batch, inner: np.ndarray) -> None:
        super().__init__(batch, BallBounds(batch.block.thresholds, batch.outer), min(_LEAST_ROOM, 1024 * batch.m))
        self.inner = inner
        self.parts: list[_BallCandidates] = []

    def last_part(self) -> _BallCandidates:
        rows, indices, _, highs = (column[: self.count] for column in self.found)
        return _BallCandidates(rows, indices, highs <= self.inner[rows])

    def _make_room(self) -> None:
        self.parts.append(self.last_part())
        self.found, self.count = ScanCandidates.with_room(len(self.found.rows)), 0
        self.is_overfull = self.batch.m > 1 and sum(len(part.rows) for part in self.parts) > _MOST_IN_BALLS


class _NearestSweep(_Sweep[NearestBounds]):
    def __init__(self, batch: _Batch, k: int, is_trial: bool = False) -> None:
        """A trial keeps no candidates, and only lowers its thresholds."""
        capacity = 0 if is_trial else max(min(_LEAST_ROOM, 1024 * batch.m), 4 * batch.m * k)
        super().__init__(batch, NearestBounds.under(batch.block.thresholds.copy(), k, not is_trial), capacity)
        self.k = k
        self.copies = CopyCounts(batch.sites.metric)
        self.expects_copies = False

    def undropped(self, thresholds: np.ndarray, kth_highs: np.ndarray) -> np.ndarray:
        """The places of the candidates that neither filter can drop, given each query's k-th upper bounds."""
        rows, _, scores, lows = (column[: self.count] for column in self.found)
        return (~((scores > thresholds[rows]) | (lows > kth_highs[rows]))).nonzero()[0]

    def _block(self, span: range) -> SiteBlock:
        """Without the sites that follow k copies, if there are signs of any."""
        block = None if self.expects_copies else super()._block(span)
        if block and not len(frequent_fingerprints(block)):
            return block
        points, labels = self.batch.sites.rows(span)
        is_needed = self.copies.before(points, np.arange(len(span))) < self.k
        self.expects_copies = not is_needed.all()
        if block and not self.expects_copies:
            return block
        return self.batch.sites.quantizer.sites(points.take(is_needed), labels[is_needed])

    def _make_room(self) -> None:
        batch, found = self.batch, self.found
        kept = self.undropped(self.bounds.thresholds, self.bounds.fine[:, 0])
        if 2 * len(kept) > len(found.rows) - GROUP * TILE:  # ties and near-ties: only exact ranking thins them
            self.expects_copies = True
            codes = found.rows[kept] * batch.n + found.indices[kept]
            order = np.argsort(codes)
            rows, indices = np.divmod(codes[order], batch.n)
            with np.errstate(all="ignore"):
                winners = batch.sites.best(batch.queries, rows, indices, self.k)
            kept = kept[order[np.searchsorted(codes[order], winners.rows * batch.n + winners.indices)]]
        self.count = len(kept)
        for column in found:
            column[: self.count] = column[kept]


def _survivors(sweeps: list[_NearestSweep], k: int) -> tuple[np.ndarray, np.ndarray]:
    """(rows, indices) of the candidates that are left when the sweeps pool their bounds."""
    thresholds, kth_highs = sweeps[0].bounds.thresholds, sweeps[0].bounds.fine[:, 0]
    if len(sweeps) > 1:
        thresholds = np.min([sweep.bounds.thresholds for sweep in sweeps], axis=0)
        kth_highs = np.partition(np.hstack([sweep.bounds.fine for sweep in sweeps]), k - 1, axis=1)[:, k - 1]
    kept = [(sweep.found, sweep.undropped(thresholds, kth_highs)) for sweep in sweeps]
    rows = np.concatenate([found.rows[places] for found, places in kept])
    return rows, np.concatenate([found.indices[places] for found, places in kept])
