"""The scan: every site is compared with every query, by filters so cheap that this beats a tree in high dimensions.

Sites stream past a *batch* of queries in *blocks* that fit the cache. The two filters of filters.py drop a site once k
others are certain to come before it, and `Pairs` ranks the candidates that are left. A thread's pass over its share of
the blocks is a *sweep*. At every moment, a sweep's candidates include each query's k nearest among the sites that it
has seen. They have a fixed capacity, and are thinned by exact ranking when ties fill it. So memory does not grow with
the number of sites, which may be a mapped file.

A ball is found as the k nearest, for a k that grows until the k-th is outside it.
"""

import threading
from collections.abc import Callable
from functools import cached_property, partial
from itertools import pairwise
from typing import TypeVar

import numpy as np

from exactann.metrics.answer import Answer, Shortlist, blank_answer
from exactann.metrics.base import Metric
from exactann.metrics.pairs import Pairs
from exactann.metrics.radii import Radii
from exactann.points.cloud import row_names
from exactann.points.pointset import Points
from exactann.runtime.gemm16 import STRIP, TILE
from exactann.runtime.progress import bar
from exactann.runtime.threads import checkpoint, share, worker_count
from exactann.search.base import DistanceLimit, NearestRequest, write_shortlist
from exactann.search.scan.filters import DONE, Quantizer, ScanCandidates, SiteBlock, Thresholds, sift

T = TypeVar("T")

_BLOCK_VALUES = 1 << 18  # coordinates in a block of sites
_BLOCK_SITES = 2048
_BATCH_VALUES = 1 << 21  # coordinates in a batch of queries
_BATCH_NEIGHBOURS = 1 << 18  # neighbours that a batch asks for
_LEAST_ROOM = 1 << 17  # candidates
_SUSPICIOUS = 8  # equal radii in a block
_VALUES_AT_ONCE = 1 << 17  # coordinates that are copied for exact ranking
_REMEMBERED_VALUES = 1 << 21  # coordinates of the sites whose copies are counted
_FIRST_BALL_SIZE = 16
_BALL_GROWTH = 8


class QuantizedSites:
    """Sites, and their blocks as the filters read them. An index keeps its blocks, and a single search does not."""

    def __init__(self, points: Points, metric: Metric, keeps_blocks: bool = False) -> None:
        self.points, self.metric, self.keeps_blocks = points, metric, keeps_blocks
        self.block_size = TILE * max(8, min(_BLOCK_VALUES // points.d, _BLOCK_SITES) // TILE)
        self._blocks: dict[range, SiteBlock] = {}

    @cached_property
    def quantizer(self) -> Quantizer:
        return Quantizer.fit(self.points, self.metric)

    def rows(self, span: range) -> tuple[Points, np.ndarray]:
        """Some sites, and their labels."""
        return self.points.take(slice(span.start, span.stop, span.step)), np.arange(span.start, span.stop, span.step)

    def block(self, span: range) -> SiteBlock:
        block = self._blocks.get(span) or self.quantizer.sites(*self.rows(span))
        if self.keeps_blocks and span.step in (1, self.sample(1).step):  # a large k has a sample of its own
            self._blocks[span] = block
        return block

    def sample(self, k: int) -> range:
        """Evenly spread sites, whose k-th nearest is a good first threshold."""
        n = len(self.points)
        return range(0, n, max(32, n // max(2048, 32 * k)))


def scan_nearest(sites: QuantizedSites, queries: Points, request: NearestRequest, workers: int | None) -> Answer:
    """The labels of each query's k nearest sites, of those within the limit."""
    n, metric = len(sites.points), sites.metric
    answer = blank_answer(len(queries), request.k, n, metric.missing, short=request.searched > n)
    if not n or not len(queries):
        return answer
    k = min(request.searched, n)
    step = _batch_size(queries.d, k)
    with np.errstate(all="ignore"), bar(len(queries), "scanning") as advance:
        for start in range(0, len(queries), step):
            write = partial(write_shortlist, answer=answer, skips_self=request.skips_self, first_row=start)
            _Batch(sites, queries.take(slice(start, start + step)), k).search(write, worker_count(workers), advance)
    if request.limit is not None:
        request.limit.drop_outside(answer, n, partial(_pairs_beside_a_radius, sites, queries))
    return answer


def _batch_size(d: int, k: int) -> int:
    return max(1, min(_BATCH_VALUES // (d + 16), _BATCH_NEIGHBOURS // k))


def _pairs_beside_a_radius(sites: QuantizedSites, queries: Points, rows: np.ndarray, labels: np.ndarray) -> Pairs:
    pairs = Pairs.of(sites.metric, sites.points, queries, rows, labels)
    if not sites.metric.is_spatial:  # only a spatial metric has compiled code for radii
        pairs.compiled = False
    return pairs


def scan_balls(
    sites: QuantizedSites, queries: Points, radii: Radii, use: Callable[[Pairs], T], workers: int | None
) -> list[T]:
    """Call `use` on the pairs in closed balls, some queries at a time. There is one radius, or one for each query."""
    n, results = len(sites.points), []
    left, k = np.arange(len(queries) if n else 0), min(_FIRST_BALL_SIZE, n)
    while len(left):
        unfinished, step = [], _batch_size(queries.d, k)
        for rows in np.split(left, range(step, len(left), step)):
            limit = DistanceLimit(radii if len(radii) == 1 else radii.take(rows), is_closed=True)
            labels = scan_nearest(sites, queries.take(rows), NearestRequest(k, limit), workers).indices
            may_hold_more = (labels[:, -1] < n) & (k < n)
            unfinished.append(rows[may_hold_more])
            results += _used_in_pieces(sites, queries, rows[~may_hold_more], labels[~may_hold_more], use)
        left, k = np.concatenate(unfinished), min(_BALL_GROWTH * k, n)
    return results


def _used_in_pieces(
    sites: QuantizedSites, queries: Points, rows: np.ndarray, labels: np.ndarray, use: Callable[[Pairs], T]
) -> list[T]:
    """Call `use` on the neighbours that were found, with a bounded part of the sites copied at a time."""
    is_found = labels < len(sites.points)
    asking, found = np.repeat(rows, is_found.sum(axis=1)), labels[is_found]
    firsts = np.unique(np.searchsorted(asking, asking[:: max(1, _VALUES_AT_ONCE // queries.d)]))
    spans = pairwise([*firsts.tolist(), len(asking)])
    return [use(Pairs.of(sites.metric, sites.points, queries, asking[a:b], found[a:b])) for a, b in spans]


class _Batch:
    """Some queries, ready for the filters. Threads share the sites out, and each keeps a sweep of its own."""

    def __init__(self, quantized: QuantizedSites, queries: Points, k: int) -> None:
        self.quantized, self.queries, self.k = quantized, queries, k
        self.sites, self.metric, self.quantizer = quantized.points, quantized.metric, quantized.quantizer
        self.query_block = self.quantizer.queries(queries)
        self.indifferent = self.quantizer.indifferent(self.query_block)

    def search(self, write: Callable[[Shortlist], None], threads: int, advance: Callable[[int], object]) -> None:
        """Call `write` on each query's k nearest, some queries at a time."""
        n, m, k = len(self.sites), len(self.queries), self.k
        thresholds = self._first_thresholds()
        sweeps: dict[int, _Sweep] = {}
        lock, seen, block_size = threading.Lock(), 0, self.quantized.block_size

        def piece(first_block: int, last_block: int) -> None:
            nonlocal seen
            first, last = first_block * block_size, min(last_block * block_size, n)
            thread = threading.get_ident()
            if thread not in sweeps:
                sweeps[thread] = _Sweep(self, thresholds.copy(), max(_LEAST_ROOM, 4 * m * k) + TILE * STRIP)
            with np.errstate(all="ignore"):
                sweeps[thread].feed(range(first, last))
            with lock:
                advance((seen + last - first) * m // n - seen * m // n)
                seen += last - first

        share(piece, -(-n // block_size), min(threads, 1 + n // (16 * k)), "scanning", least=1)
        rows, indices = self._survivors(list(sweeps.values()))
        starts = np.searchsorted(rows, np.arange(m + 1))

        def decide(first: int, last: int) -> None:
            some = slice(starts[first], starts[last])
            write(best(self.metric, self.sites, self.queries, rows[some], indices[some], k))

        share(decide, m, threads, "ranking", least=max(1, 1024 // k))

    def _first_thresholds(self) -> np.ndarray:
        """A sample sets the first thresholds. Without it, sites that come in order of falling distance would all pass.

        No score passes a threshold of −∞. That is given to a query for which all sites tie, and to the spare places at
        the end, which let a whole strip be loaded.
        """
        n, m = len(self.sites), len(self.queries)
        thresholds = np.repeat(np.array([np.inf, -np.inf], np.float32), [m, STRIP])
        thresholds[self.indifferent] = -np.inf
        if n > 64 * self.k:
            _Sweep(self, thresholds, 0).feed(self.quantized.sample(self.k))
        return thresholds

    def _survivors(self, sweeps: list["_Sweep"]) -> tuple[np.ndarray, np.ndarray]:
        """(rows, indices) of the candidates that are left when the sweeps pool their bounds, by row."""
        k = self.k
        thresholds = np.min([sweep.bounds.thresholds for sweep in sweeps], axis=0)
        kth_highs = np.partition(np.hstack([sweep.bounds.fine for sweep in sweeps]), k - 1, axis=1)[:, k - 1]
        rows = [np.repeat(self.indifferent, k)]
        indices = [np.tile(np.arange(k), len(self.indifferent))]
        for sweep in sweeps:
            kept = sweep.undropped(thresholds, kth_highs)
            kept = kept[~np.isin(sweep.found.rows[kept], self.indifferent)]
            rows.append(sweep.found.rows[kept])
            indices.append(sweep.found.indices[kept])
        order = np.argsort(np.concatenate(rows))
        return np.concatenate(rows)[order], np.concatenate(indices)[order]


class _Sweep:
    """The filters' state over some sites, which come in order of index."""

    def __init__(self, batch: _Batch, thresholds: np.ndarray, capacity: int) -> None:
        m, k = len(batch.queries), batch.k
        self.batch = batch
        self.bounds = Thresholds(
            thresholds, np.full((m, k), np.inf, np.float32), np.full((m, k), np.inf), np.zeros(m, np.intp)
        )
        self.found = ScanCandidates.with_room(capacity)
        self.count = 0
        self.copies = CopyCounts(batch.metric, k)
        self.expects_copies = False

    def feed(self, sites: range) -> None:
        quantized = self.batch.quantized
        for start in range(0, len(sites), quantized.block_size):
            span = sites[start : start + quantized.block_size]
            block = None if self.expects_copies else quantized.block(span)
            if block is None or _repeats(block.radii):
                points, labels = quantized.rows(span)
                needed = self.copies.needed(points)
                self.expects_copies = not needed.all()
                if self.expects_copies:
                    block = quantized.quantizer.sites(points.take(needed), labels[needed])
            self._sift(block or quantized.block(span), is_first=start == 0 and span.step > 1)

    def _sift(self, sites: SiteBlock, is_first: bool) -> None:
        """That many sites pass is a sign of copies, except in the sample's first block, which meets no threshold."""
        batch = self.batch
        step = 0
        while step != DONE:
            checkpoint()
            step, self.count, passed = sift(
                step, sites, batch.query_block, batch.quantizer.form, self.bounds, self.found, self.count
            )
            self.expects_copies |= not is_first and 16 * passed > len(sites.labels) * len(batch.queries)
            if step != DONE:
                self._make_room()

    def undropped(self, thresholds: np.ndarray, kth_highs: np.ndarray) -> np.ndarray:
        """The places of the candidates that neither filter can drop, given each query's k-th upper bounds."""
        rows, _, coarse_lows, fine_lows = (column[: self.count] for column in self.found)
        return np.flatnonzero(~((coarse_lows > thresholds[rows]) | (fine_lows > kth_highs[rows])))

    def _make_room(self) -> None:
        batch, found = self.batch, self.found
        kept = self.undropped(self.bounds.thresholds, self.bounds.fine[:, 0])
        if 2 * len(kept) > len(found.rows) - TILE * STRIP:  # ties and near-ties: only exact ranking thins them
            self.expects_copies = True
            n = len(batch.sites)
            codes = found.rows[kept] * n + found.indices[kept]
            order = np.argsort(codes)
            rows, indices = np.divmod(codes[order], n)
            winners = best(batch.metric, batch.sites, batch.queries, rows, indices, batch.k)
            kept = kept[order[np.searchsorted(codes[order], winners.rows * n + winners.indices)]]
        self.count = len(kept)
        for column in found:
            column[: self.count] = column[kept]


def _repeats(radii: np.ndarray) -> bool:
    """Whether so many sites are equally far from the centre that they may well be copies."""
    ordered = np.sort(radii.astype(np.float32))
    return bool((ordered[_SUSPICIOUS:] == ordered[:-_SUSPICIOUS]).any())


# Exact ranking of any number of candidates, with a bounded part of the sites copied at a time


class CopyCounts:
    """Counts sites that tie for every query. After k of them, one with a greater index is nobody's neighbour."""

    def __init__(self, metric: Metric, k: int) -> None:
        self.metric, self.k = metric, k
        self.counts: dict[object, int] = {}

    def needed(self, points: Points) -> np.ndarray:
        """Which of these sites, given in order of index, are not known to follow k copies."""
        counts = self.counts
        if len(counts) * (points.d + 16) > _REMEMBERED_VALUES:
            counts.clear()
        needed = []
        for name in row_names(self.metric.likeness(points)).tolist():
            counts[name] = count = counts.get(name, 0) + 1
            needed.append(count <= self.k)
        return np.array(needed, bool)


def best(metric: Metric, sites: Points, queries: Points, rows: np.ndarray, indices: np.ndarray, k: int) -> Shortlist:
    """Each query's k best among distinct pairs, in order of (exact value, index). `rows` must be sorted."""
    step = max(_VALUES_AT_ONCE // sites.d, 2 * min(k, len(rows)), 1)
    if len(rows) and len(rows) > 2 * k * (rows[-1] - rows[0] + 1):
        named, places = np.unique(indices, return_inverse=True)
        copies = CopyCounts(metric, k)
        needed = np.concatenate([copies.needed(sites.take(named[i : i + step])) for i in range(0, len(named), step)])
        rows, indices = rows[needed[places]], indices[needed[places]]
    indices = indices.copy()
    parts = []
    start = 0
    while start < len(rows):
        checkpoint()
        stop = min(start + step, len(rows))
        one_query_goes_on = stop < len(rows) and rows[stop] == rows[start]
        if stop < len(rows) and not one_query_goes_on:
            stop = int(np.searchsorted(rows, rows[stop]))
        pairs = Pairs.of(metric, sites, queries, rows[start:stop], indices[start:stop])
        pairs.compiled = True
        pairs = pairs.nearest(k)
        if one_query_goes_on:  # its best so far rejoin the rest
            start = stop - k
            indices[start:stop] = pairs.site_labels
        else:
            parts.append(Shortlist(pairs.query_labels, pairs.site_labels, pairs.distances()))
            start = stop
    return Shortlist.joined(parts)
