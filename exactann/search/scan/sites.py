"""The sites of a scan: as blocks for its filters, and as `Pairs` for exact decisions about what passes."""

from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from exactann.arithmetic.double_double import DoubleDouble, exactly
from exactann.metrics.answer import Shortlist
from exactann.metrics.base import Metric
from exactann.metrics.pairs import Pairs
from exactann.points.cloud import NO_REST, Cloud, labels_for, row_names
from exactann.points.frame import IDENTITY
from exactann.points.pointset import Points
from exactann.runtime.gemm16 import TILE
from exactann.runtime.jit import compiled_methods, inline
from exactann.runtime.simd import Lanes, gather
from exactann.runtime.threads import checkpoint
from exactann.search.scan.forms import read_only, sample_of
from exactann.search.scan.grids import Quantizer, SiteBlock
from exactann.search.scan.small_calls import SmallScan

_BLOCK_VALUES = 1 << 18  # coordinates in a block of sites
_BLOCK_SITES = 4096
_SUSPICIOUS = 8  # equal fingerprints in a block
_VALUES_AT_ONCE = 1 << 17  # coordinates that are copied for exact decisions
_REMEMBERED_VALUES = 1 << 21  # coordinates of the sites whose copies are counted
_MOST_LABELS = 1 << 22  # that a single search makes, in order to read its sites in place
_SMALL_INDEX = 1 << 25  # coordinates, which one thread scans in a few milliseconds
_ORDINARY = 2.0**100  # rows between this size and its inverse need no frame


class QuantizedSites:
    """An index keeps all its sites as one block. A single search makes blocks that fit the cache, and keeps none."""

    def __init__(self, points: Points, metric: Metric, is_index: bool = False) -> None:
        self.points, self.metric, self.is_index = points, metric, is_index
        self.block_size = TILE * max(1, min(_BLOCK_VALUES // points.d, _BLOCK_SITES) // TILE)
        self.answered: set[str] = set()  # the questions whose kernels a batch has loaded
        self._spare_calls: list[SmallScan] = []  # those that no thread is using

    @cached_property
    def quantizer(self) -> Quantizer:
        return Quantizer.fit(self.points, self.metric)

    def rows(self, span: range) -> tuple[Points, np.ndarray]:
        """Some sites, and their labels."""
        return self.points.take(slice(span.start, span.stop, span.step)), np.arange(span.start, span.stop, span.step)

    @cached_property
    def whole(self) -> SiteBlock:
        """The block of an index, in which copies are counted once for all queries."""
        block = self.quantizer.sites(*self.rows(range(len(self.points))))
        suspects = np.flatnonzero(np.isin(block.fingerprints, frequent_fingerprints(block)))
        block.earlier_copies[suspects] = CopyCounts(self.metric).before(self.points, suspects)
        return block

    def sample(self, k: int) -> range:
        """Evenly spread sites, whose k-th nearest is a good first threshold."""
        n = len(self.points)
        return range(0, n, max(32, n // max(2048, 32 * k)))

    @cached_property
    def sampled(self) -> SiteBlock:
        """An index's block for the sample of any small k."""
        return self.quantizer.sites(*self.rows(self.sample(1)))

    @cached_property
    def _in_place(self) -> "RowCloud | None":
        """The sites as a cloud, if that takes no copy of them."""
        points = self.points
        if not (points.is_plain and (self.is_index or len(points) <= _MOST_LABELS)):
            return None
        values = points.values
        if self.is_index and np.can_cast(values.dtype, np.float32):  # its block has such rows as they are, in float32
            values = self.whole.rows.values
        if not (values.dtype in (np.float32, np.float64) and values.flags.c_contiguous and values.flags.aligned):
            return None
        sizes = np.abs(sample_of(points).values).max(axis=1) if values.dtype == np.float64 else np.zeros(0)
        if (sizes > _ORDINARY).any() or (sizes[sizes > 0] < 1 / _ORDINARY).any():
            return None
        return RowCloud(IDENTITY, read_only(values).T, NO_REST, labels_for(points), points)

    def small_call(self, method: str, x: np.ndarray, size: float) -> Any:
        """What a method of `SmallScan` gives for one query, with a k or a radius; or None."""
        try:
            call = self._spare_calls.pop()
        except IndexError:
            cloud = self._in_place
            if cloud is None or cloud.high.size > _SMALL_INDEX or self.quantizer.frame != IDENTITY:
                return None
            call = SmallScan(self.metric, self.quantizer, self.whole, cloud)
        found = getattr(call, method)(x, size)
        self._spare_calls.append(call)
        return found

    @property
    def pairs_at_once(self) -> int:
        """How many pairs to decide at a time, so that little is copied, and Ctrl-C takes effect."""
        return max(1, (1 if self._in_place is None else 16) * _VALUES_AT_ONCE // self.points.d)

    def pairs(self, queries: Points, rows: np.ndarray, labels: np.ndarray) -> Pairs:
        """Pair i joins queries[rows[i]] to the site labels[i]. `rows` must be sorted, and not empty."""
        cloud = self._in_place
        first, last = int(rows[0]), int(rows[-1]) + 1
        if cloud is None or last - first > 4 * len(rows):
            pairs = Pairs.of(self.metric, self.points, queries, rows, labels)
            pairs.compiled = True
            return pairs
        asking = self.metric.cloud(queries.take(slice(first, last)), cloud)
        if first:
            source = None if asking.source is None else queries
            asking = replace(asking, labels=np.arange(first, last, dtype=np.uint32), source=source)
        return Pairs(self.metric, cloud, asking, rows - first, labels, compiled=True)

    def best(self, queries: Points, rows: np.ndarray, labels: np.ndarray, k: int) -> Shortlist:
        """Each query's k best among any number of distinct pairs, by (exact value, label). `rows` must be sorted."""
        step = max(self.pairs_at_once, 2 * min(k, len(rows)))
        if len(rows) and len(rows) > 2 * k * (rows[-1] - rows[0] + 1) + _SUSPICIOUS:
            named, places = np.unique(labels, return_inverse=True)
            is_needed = (CopyCounts(self.metric).before(self.points, named) < k)[places]
            rows, labels = rows[is_needed], labels[is_needed]
        labels = labels.copy()
        parts = []
        start = 0
        while start < len(rows):
            checkpoint()
            stop = min(start + step, len(rows))
            one_query_goes_on = stop < len(rows) and rows[stop] == rows[start]
            if stop < len(rows) and not one_query_goes_on:
                stop = int(np.searchsorted(rows, rows[stop]))
            starts, ranked, values = self.pairs(queries, rows[start:stop], labels[start:stop]).lists()
            if one_query_goes_on:  # its best so far rejoin the rest
                start = stop - k
                labels[start:stop] = ranked[:k]
            else:
                ranks = np.arange(stop - start) - starts[:-1].repeat(starts[1:] - starts[:-1])
                assert values is not None
                parts.append(Shortlist(rows[start:stop], ranked, values).take(ranks < k))
                start = stop
        return parts[0] if len(parts) == 1 else Shortlist.joined(parts)


@compiled_methods
class RowFloats(NamedTuple):
    """The `FloatsLike` of points that are stored by row, as float32 or doubles."""

    high: np.ndarray  # (d, 0)
    rest: np.ndarray
    rows: np.ndarray

    @inline
    def coordinate(self, axis: int, position: Lanes) -> DoubleDouble:
        return exactly(gather(self.rows, axis, position * self.rows.shape[1]))


class RowCloud(Cloud):
    """A cloud whose `high` is a view of its source's rows. Each pair's site is then a few adjacent cache lines."""

    @cached_property
    def floats(self) -> Any:
        return RowFloats(np.empty((self.d, 0)), NO_REST, self.high.T)


def frequent_fingerprints(block: SiteBlock) -> np.ndarray:
    """Those that so many sites share that they may well be copies."""
    ordered = np.sort(block.fingerprints)
    return ordered[_SUSPICIOUS:][ordered[_SUSPICIOUS:] == ordered[:-_SUSPICIOUS]]


class CopyCounts:
    """Counts sites that tie for every query. After k of them, one with a greater index is nobody's neighbour."""

    def __init__(self, metric: Metric) -> None:
        self.metric = metric
        self.counts: dict[object, int] = {}

    def before(self, points: Points, rows: np.ndarray) -> np.ndarray:
        """How many copies are known to come before each of some sites. They must be given in order of index."""
        counts, earlier = self.counts, []
        step = max(1, _VALUES_AT_ONCE // points.d)
        for start in range(0, len(rows), step):
            if len(counts) * (points.d + 16) > _REMEMBERED_VALUES:
                counts.clear()
            for name in row_names(self.metric.likeness(points.take(rows[start : start + step]))).tolist():
                earlier.append(count := counts.get(name, 0))
                counts[name] = count + 1
        return np.array(earlier, np.intp)
