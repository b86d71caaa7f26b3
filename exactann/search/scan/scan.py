"""The blocked scan: sites stream past a batch of queries, two filters propose, and the metric's pairs decide.

At every moment, the candidates include each query's k nearest among the sites seen, and fill a fixed capacity.
"""

import threading
from collections.abc import Callable

import numpy as np

from exactann.metrics.answer import Answer, Shortlist
from exactann.metrics.base import Metric
from exactann.points.cloud import row_names
from exactann.points.pointset import Points
from exactann.runtime.gemm16 import STRIP, TILE
from exactann.runtime.progress import bar
from exactann.runtime.threads import checkpoint, share, worker_count
from exactann.search.scan.filters import DONE, Quantizer, ScanCandidates, SiteBlock, Thresholds, sift

# From any number of candidates to each query's k best, exactly, while only a bounded part of the sites is copied.

_VALUES_AT_ONCE = 1 << 17
_REMEMBERED_VALUES = 1 << 21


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
        pairs = metric.pairs(sites, queries, rows[start:stop], indices[start:stop])
        pairs.compiled = True
        pairs = pairs.nearest(k)
        if one_query_goes_on:  # its best so far rejoin the rest
            start = stop - k
            indices[start:stop] = pairs.indices
        else:
            parts.append(Shortlist(pairs.rows, pairs.indices, pairs.distances()))
            start = stop
    return Shortlist.joined(parts)


# The blocked scan: sites stream past a batch of queries, two filters propose, and the metric's pairs decide.

_BLOCK_VALUES = 1 << 18  # coordinates in a block of sites
_BLOCK_SITES = 2048
_BATCH_VALUES = 1 << 21  # coordinates in a batch of queries
_BATCH_NEIGHBOURS = 1 << 18  # neighbours that a batch asks for
_LEAST_ROOM = 1 << 17  # candidates
_SUSPICIOUS = 8  # equal radii in a block


def scan(sites: Points, queries: Points, metric: Metric, answer: Answer, workers: int | None) -> None:
    """Fill the answer with each query's nearest sites, as many as there are."""
    n, k = len(sites), min(answer.indices.shape[1], len(sites))
    if not n or not len(queries):
        return
    step = max(1, min(_BATCH_VALUES // (sites.d + 16), _BATCH_NEIGHBOURS // k))
    with np.errstate(all="ignore"), bar(len(queries), "scanning") as advance:
        quantizer = Quantizer.fit(sites, metric)
        for start in range(0, len(queries), step):
            rows = slice(start, start + step)
            part = Answer(answer.distances[rows], answer.indices[rows])
            _Batch(sites, queries.take(rows), metric, quantizer, k).fill(part, worker_count(workers), advance)


class _Batch:
    """Some queries, ready for the filters. Threads share the sites out, and each keeps a sweep of its own."""

    def __init__(self, sites: Points, queries: Points, metric: Metric, quantizer: Quantizer, k: int) -> None:
        self.sites, self.queries, self.metric, self.quantizer, self.k = sites, queries, metric, quantizer, k
        self.query_block = quantizer.queries(queries)
        self.block_size = TILE * max(8, min(_BLOCK_VALUES // sites.d, _BLOCK_SITES) // TILE)
        self.indifferent = quantizer.indifferent(self.query_block)

    def fill(self, answer: Answer, threads: int, advance: Callable[[int], object]) -> None:
        n, m, k = len(self.sites), len(self.queries), self.k
        thresholds = self._first_thresholds()
        sweeps: dict[int, _Sweep] = {}
        lock, seen = threading.Lock(), 0

        def piece(first: int, last: int) -> None:
            nonlocal seen
            thread = threading.get_ident()
            if thread not in sweeps:
                sweeps[thread] = _Sweep(self, thresholds.copy(), max(_LEAST_ROOM, 4 * m * k) + TILE * STRIP)
            with np.errstate(all="ignore"):
                sweeps[thread].feed(range(first, last))
            with lock:
                advance((seen + last - first) * m // n - seen * m // n)
                seen += last - first

        share(piece, n, min(threads, 1 + n // (16 * k)), "scanning", least=self.block_size)
        rows, indices = self._survivors(list(sweeps.values()))
        starts = np.searchsorted(rows, np.arange(m + 1))

        def decide(first: int, last: int) -> None:
            some = slice(starts[first], starts[last])
            best(self.metric, self.sites, self.queries, rows[some], indices[some], k).write(answer)

        share(decide, m, threads, "ranking", least=max(1, 1024 // k))

    def _first_thresholds(self) -> np.ndarray:
        """A sample sets them, or sites that come in order of distance would all pass.

        An indifferent query needs no filter. No score passes the spare ones, which let a whole strip be loaded.
        """
        n, m = len(self.sites), len(self.queries)
        thresholds = np.repeat(np.array([np.inf, -np.inf], np.float32), [m, STRIP])
        thresholds[self.indifferent] = -np.inf
        if n > 64 * self.k:
            _Sweep(self, thresholds, 0).feed(range(0, n, max(32, n // max(2048, 32 * self.k))))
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
        batch = self.batch
        for start in range(0, len(sites), batch.block_size):
            span = sites[start : start + batch.block_size]
            points = batch.sites.take(slice(span.start, span.stop, span.step))
            labels = np.arange(span.start, span.stop, span.step)
            block = None if self.expects_copies else batch.quantizer.sites(points, labels)
            if block is None or _repeats(block.radii):
                needed = self.copies.needed(points)
                self.expects_copies = not needed.all()
                if block is None or self.expects_copies:
                    block = batch.quantizer.sites(points.take(needed), labels[needed])
            self._sift(block)

    def _sift(self, sites: SiteBlock) -> None:
        batch = self.batch
        step = 0
        while step != DONE:
            checkpoint()
            step, self.count, passed = sift(
                step, sites, batch.query_block, batch.quantizer.form, self.bounds, self.found, self.count
            )
            self.expects_copies |= 16 * passed > len(sites.labels) * len(batch.queries)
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
