"""The blocked scan: sites stream past a batch of queries, two filters propose, and the metric's pairs decide.

At every moment, the candidates include each query's k nearest among the sites seen, and fill a fixed room.
"""

import threading
from collections.abc import Callable

import numpy as np

from exactann.metrics.answer import Answer
from exactann.metrics.metric import Metric
from exactann.points.pointset import Points
from exactann.runtime.progress import bar
from exactann.runtime.threads import share, worker_count
from exactann.search.scan.filters import sift
from exactann.search.scan.quantize import Chart
from exactann.search.scan.tiles import STRIP, TILE
from exactann.search.shortlist import Copies, best, file_into

_BLOCK_VALUES = 1 << 18  # coordinates in a block of sites
_BLOCK_SITES = 2048
_BATCH_VALUES = 1 << 21  # coordinates in a batch of queries
_BATCH_NEIGHBOURS = 1 << 18  # neighbours that a batch asks for
_LEAST_ROOM = 1 << 17  # candidates
_SUSPICIOUS = 8  # equal radii in a block


def scan(sites: Points, queries: Points, metric: Metric, answer: Answer, workers: int | None) -> None:
    """Fill the answer with each query's nearest sites, as many as there are."""
    n, k = len(sites), min(answer[1].shape[1], len(sites))
    if not n or not len(queries):
        return
    step = max(1, min(_BATCH_VALUES // (sites.d + 16), _BATCH_NEIGHBOURS // k))
    with np.errstate(all="ignore"), bar(len(queries), "scanning") as advance:
        chart = Chart.fit(sites, metric)
        for start in range(0, len(queries), step):
            rows = slice(start, start + step)
            part = Answer(answer.distances[rows], answer.indices[rows])
            _Batch(sites, queries.take(rows), metric, chart, k).fill(part, worker_count(workers), advance)


class _Batch:
    """Some queries, ready for the filters. Threads share the sites out, and each keeps a sweep of its own."""

    def __init__(self, sites: Points, queries: Points, metric: Metric, chart: Chart, k: int) -> None:
        self.sites, self.queries, self.metric, self.chart, self.k = sites, queries, metric, chart, k
        self.asking = chart.queries(queries)
        self.block = TILE * max(8, min(_BLOCK_VALUES // sites.d, _BLOCK_SITES) // TILE)

    def fill(self, answer: Answer, threads: int, advance: Callable[[int], object]) -> None:
        n, m, k = len(self.sites), len(self.queries), self.k
        # A sample sets the first bars, or sites that come in order of distance would all pass.
        # No score passes the STRIP spare bars, which let a vector be loaded past the last query.
        trial = _Sweep(self, np.repeat(np.array([np.inf, -np.inf], np.float32), [m, STRIP]), 0)
        if n > 64 * k:
            trial.feed(range(0, n, max(32, n // max(2048, 32 * k))))
        sweeps: dict[int, _Sweep] = {}
        lock, seen = threading.Lock(), 0

        def piece(first: int, last: int) -> None:
            nonlocal seen
            if (thread := threading.get_ident()) not in sweeps:
                sweeps[thread] = _Sweep(self, trial.bars.copy(), max(_LEAST_ROOM, 4 * m * k) + TILE * STRIP)
            with np.errstate(all="ignore"):
                sweeps[thread].feed(range(first, last))
            with lock:
                advance((seen + last - first) * m // n - seen * m // n)
                seen += last - first

        share(piece, n, min(threads, 1 + n // (16 * k)), "scanning", least=self.block)
        rows, indices = _survivors(list(sweeps.values()))
        starts = np.searchsorted(rows, np.arange(m + 1))

        def decide(first: int, last: int) -> None:
            some = slice(starts[first], starts[last])
            file_into(answer, *best(self.metric, self.sites, self.queries, rows[some], indices[some], k))

        share(decide, m, threads, "ranking", least=max(1, 1024 // k))


class _Sweep:
    """The filters' state over some sites, which come in order of index."""

    def __init__(self, batch: _Batch, bars: np.ndarray, room: int) -> None:
        self.batch, self.bars = batch, bars
        self.coarse = np.full((len(batch.queries), batch.k), np.inf, np.float32)
        self.fine = np.full(self.coarse.shape, np.inf)
        self.doubts = np.zeros(len(batch.queries), np.intp)  # sites that passed within the margin of the bar
        self.names = np.empty((room, 2), np.intp)  # each candidate's query and site
        self.lows = np.empty((room, 2))  # its lower bound in each filter
        self.count = 0
        self.copies, self.crowded = Copies(batch.metric, batch.k), False

    def feed(self, sites: range) -> None:
        batch = self.batch
        for start in range(0, len(sites), batch.block):
            span = sites[start : start + batch.block]
            points = batch.sites.take(slice(span.start, span.stop, span.step))
            labels = np.arange(span.start, span.stop, span.step)
            block = None if self.crowded else batch.chart.sites(points, labels)
            if block is None or _repeats(block[2]):
                needed = self.copies.needed(points)
                self.crowded = not needed.all()
                if block is None or self.crowded:
                    block = batch.chart.sites(points.take(needed), labels[needed])
            self._sift(block)

    def _sift(self, sites: tuple) -> None:
        batch, state, found = self.batch, (self.bars, self.coarse, self.fine, self.doubts), (self.names, self.lows)
        step = 0
        while step >= 0:
            step, self.count, passed = sift(step, sites, batch.asking, batch.chart.rules, state, found, self.count)
            self.crowded |= 16 * passed > len(sites[0]) * len(batch.queries)
            if step >= 0:
                self._make_room()

    def hopeful(self, bars: np.ndarray, tops: np.ndarray) -> np.ndarray:
        """The places of the candidates that neither filter can drop, given each query's k-th upper bounds."""
        rows, lows = self.names[: self.count, 0], self.lows[: self.count]
        return np.flatnonzero(~((lows[:, 0] > bars[rows]) | (lows[:, 1] > tops[rows])))

    def _make_room(self) -> None:
        batch, kept = self.batch, self.hopeful(self.bars, self.fine[:, 0])
        if 2 * len(kept) > len(self.names) - TILE * STRIP:  # ties and near-ties: only exact ranking thins them
            self.crowded, n = True, len(batch.sites)
            codes = self.names[kept, 0] * n + self.names[kept, 1]
            order = np.argsort(codes)
            rows, indices = np.divmod(codes[order], n)
            rows, indices, _ = best(batch.metric, batch.sites, batch.queries, rows, indices, batch.k)
            kept = kept[order[np.searchsorted(codes[order], rows * n + indices)]]
        self.count = len(kept)
        self.names[: self.count], self.lows[: self.count] = self.names.take(kept, 0), self.lows.take(kept, 0)


def _repeats(radii: np.ndarray) -> bool:
    """Whether so many sites are equally far from the centre that they may well be copies."""
    ordered = np.sort(radii.astype(np.float32))
    return bool((ordered[_SUSPICIOUS:] == ordered[:-_SUSPICIOUS]).any())


def _survivors(sweeps: list[_Sweep]) -> tuple[np.ndarray, np.ndarray]:
    """(rows, indices) of the candidates that are left when the sweeps pool their bounds, by row."""
    k = sweeps[0].batch.k
    bars = np.min([sweep.bars for sweep in sweeps], axis=0)
    tops = np.partition(np.hstack([sweep.fine for sweep in sweeps]), k - 1, axis=1)[:, k - 1]
    names = np.concatenate([sweep.names.take(sweep.hopeful(bars, tops), 0) for sweep in sweeps])
    order = np.argsort(names[:, 0])
    return names[order, 0], names[order, 1]
