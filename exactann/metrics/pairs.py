"""The one way to compare distances. A search proposes (query, site) pairs, and `Pairs` decides everything about them.

Each question is put first to a compiled filter from `ranking.py`, and then to the metric's exact keys where the filter
is unsure. A job that is too small to be worth compiling skips the filter.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import TypeVar

import numpy as np
from numpy.typing import ArrayLike

from exactann.arithmetic.unsure import filter_then_exact, is_unsure_value
from exactann.metrics import ranking
from exactann.metrics.answer import Answer, Shortlist, first_k, run_starts
from exactann.metrics.base import CompiledMetric, Key, Metric
from exactann.metrics.fixed_point import halves_for
from exactann.metrics.lists import Lists, fill_lists
from exactann.metrics.radii import Lengths
from exactann.points.cloud import Cloud, Copies, check_count
from exactann.points.pointset import Points
from exactann.points.ragged import Ragged, cells_of, starts_of
from exactann.runtime.jit import any_axes, compiled_or_plain
from exactann.runtime.threads import checkpoint

_NO_KEYS = np.empty((3, 0))
T = TypeVar("T")

_RATIONALS_AT_ONCE = 1 << 15
_WORTH_GROUPING = 256  # among so many pairs, look for copies of a site, which share an exact key


@dataclass(slots=True)
class Pairs:
    """Pair i joins the query at query_positions[i] to the site at site_positions[i]. Each query's are adjacent."""

    metric: Metric
    sites: Cloud
    queries: Cloud  # as `metric.cloud` makes them for these sites
    query_positions: np.ndarray  # intp
    site_positions: np.ndarray  # intp
    compiled: bool | None = None  # whether the filter runs; by default, as `compiled_or_plain` says
    _keys: np.ndarray | None = None

    @classmethod
    def of(cls, metric: Metric, sites: Points, queries: Points, rows: ArrayLike, indices: ArrayLike) -> "Pairs":
        """Pair i joins queries[rows[i]] to sites[indices[i]]. For `nearest`, each query's pairs must be adjacent.

        The points that are named are copied as doubles, so a caller with very many pairs passes some at a time.
        """
        query_labels, query_positions = np.unique(np.asarray(rows, np.intp), return_inverse=True)
        site_labels, site_positions = np.unique(np.asarray(indices, np.intp), return_inverse=True)
        site_cloud = _cloud_of_rows(metric, sites, site_labels, "points", None)
        query_cloud = _cloud_of_rows(metric, queries, query_labels, "queries", site_cloud)
        return cls(metric, site_cloud, query_cloud, query_positions, site_positions)

    def __len__(self) -> int:
        return len(self.query_positions)

    @property
    def query_labels(self) -> np.ndarray:
        """The label of each pair's query. After `Pairs.of`, that is the caller's index."""
        return self.queries.labels.take(self.query_positions).astype(np.intp)

    @property
    def site_labels(self) -> np.ndarray:
        """The label of each pair's site. After `Pairs.of`, that is the caller's index."""
        return self.sites.labels.take(self.site_positions).astype(np.intp)

    @property
    def double_double_keys(self) -> np.ndarray:
        """What the compiled metric measures, as a (3, pairs) array of double-doubles."""
        if self._keys is None:
            keys = np.empty((3, len(self)))
            ranking.measure(any_axes(self.sites.d), self._compiled_metric(), self._arrays(keys))
            self._keys = keys
        return self._keys

    def take(self, chosen: np.ndarray) -> "Pairs":
        positions = self.query_positions.take(chosen), self.site_positions.take(chosen)
        keys = None if self._keys is None else self._keys.take(chosen, axis=1)
        return Pairs(self.metric, self.sites, self.queries, *positions, self.compiled, keys)

    def starts(self) -> np.ndarray:
        """Where each query's pairs start, and then their total."""
        return run_starts(self.query_positions)

    def others(self) -> "Pairs":
        """Without the pairs that join an index to itself."""
        return self.take(np.flatnonzero(self.query_labels != self.site_labels))

    def exact_keys(self, chosen: np.ndarray) -> list[Key]:
        """The metric's keys for some pairs, in the caller's units."""
        queries, sites = self.query_positions[chosen], self.site_positions[chosen]
        if len(sites) < _WORTH_GROUPING:
            return self._exact_keys(queries, sites)
        distinct_sites, places = np.unique(sites, return_inverse=True)
        groups = Copies.among(self.metric.likeness(self.sites.points(distinct_sites))).groups[places]
        _, firsts, kinds = np.unique(queries * len(distinct_sites) + groups, return_index=True, return_inverse=True)
        keys = self._exact_keys(queries[firsts], sites[firsts])
        return [keys[kind] for kind in kinds.tolist()]

    def distances(self) -> np.ndarray:
        """Each true value, rounded up to a double."""

        def exact(places: np.ndarray) -> list[float]:
            keys = self.exact_keys(places)
            distinct = {id(key): key for key in keys}  # copies of a site share one object, which is rounded once
            rounded = {identity: self.metric.reported(key) for identity, key in distinct.items()}
            return [rounded[id(key)] for key in keys]

        return filter_then_exact(len(self), np.float64, self._filter(ranking.round_up), exact)

    def nearest(self, k: int) -> "Pairs":
        """Each query's k best, or all that it has, in order of (exact value, index)."""
        starts = self.starts()
        sizes = np.diff(starts)
        k = min(k, len(self))
        kept_starts = starts_of(np.minimum(sizes, k))
        chosen = np.empty(len(self), np.intp)  # the filter sorts each query's pairs in here, before it keeps k
        counts = np.empty(2 * sizes.max(initial=0), np.intp)

        def exact(runs: np.ndarray) -> int:
            places = cells_of(starts, runs)
            some = self.take(places)
            values = self.metric.sense * some.distances() if self._keys is not None else np.zeros(len(some))
            winners = first_k(np.repeat(runs, sizes[runs]), values, some.site_labels, k, some.exact_keys)
            chosen[cells_of(kept_starts, runs)] = places[winners]
            return ranking.RANKED

        filter_then_exact(
            len(sizes), np.int8, self._filter(ranking.rank, starts, k, chosen.view(np.uintp), counts), exact
        )
        return self.take(chosen[: kept_starts[-1]])

    def lists(self, by_label: bool = False, empty: Callable[[int, type], np.ndarray] = np.empty) -> Ragged:
        """Each query's sites, with their distances, in order of (exact value, label) or of label. None may repeat."""
        starts = self.starts()
        found = Lists(empty(len(self), np.uint32), empty(len(self), np.float64))

        def fill() -> np.ndarray | None:
            """The cells that are left, if any are."""
            if self.metric.sense < 0:  # the kernel needs values that rise with the keys
                return np.arange(len(self))
            dims, halves, arrays = any_axes(self.sites.d), halves_for(self.metric, self.sites), self._arrays(_NO_KEYS)
            fill_lists(dims, self._compiled_metric(), halves, arrays, starts, by_label, found)
            unsure = is_unsure_value(found.distances.take(starts[:-1])).nonzero()[0]
            return cells_of(starts, unsure) if len(unsure) else None

        cells = self._compiled_or_plain(fill_lists, fill, lambda: np.arange(len(self)), keys_per_pair=3)
        if cells is None:
            return Ragged(starts, *found)
        left = self.take(cells)
        if by_label:
            left = left.take(np.lexsort((left.site_labels, np.searchsorted(starts, cells, "right"))))
        else:
            left = left.nearest(len(left))
        found.labels[cells], found.distances[cells] = left.site_labels, left.distances()
        return Ragged(starts, *found)

    def compare(self, left: np.ndarray, right: np.ndarray) -> np.ndarray:
        """For each two pairs of one query: −1 where the left is the better, 0 for a tie, +1 where it is the worse."""

        def exact(places: np.ndarray) -> list[int]:
            return _signs(self.exact_keys(left[places]), self.exact_keys(right[places]))

        return filter_then_exact(len(left), np.int8, self._filter(ranking.compare, left, right), exact)

    def compare_radii(self, lengths: Lengths, which: np.ndarray) -> np.ndarray:
        """The sign of each pair's distance minus the radius at the position which[i]."""

        def filter(signs: np.ndarray) -> None:
            self._filter(ranking.compare_lengths, lengths.cloud.floats, which)(signs)
            if len(lengths) > 1 or lengths.radii.infinite.any():
                signs[lengths.are_infinite(which)] = -1

        def exact(places: np.ndarray) -> list[int]:
            distinct_radii, radius_of = np.unique(which[places], return_inverse=True)
            radii = lengths.radii.take(lengths.cloud.labels[distinct_radii]).rationals()
            keys = [self.metric.radius_key(radius) for radius in radii]
            return _signs(self.exact_keys(places), [keys[i] for i in radius_of.tolist()])

        return filter_then_exact(len(self), np.int8, filter, exact)

    def write_nearest(self, answer: Answer) -> None:
        """Put each query's nearest, as many as fit, in its row of the answer."""
        ranked = self.nearest(answer.indices.shape[1])
        Shortlist(ranked.query_labels, ranked.site_labels, ranked.distances()).write(answer)

    def _filter(self, kernel: Callable[..., object], *arguments: object) -> Callable[[np.ndarray], object]:
        """A kernel of `ranking.py` as a filter on these pairs. For a small job, it is one that decides nothing."""

        def run(results: np.ndarray) -> object:
            return kernel(self._compiled_metric(), self._arrays(self.double_double_keys), *arguments, results)

        return lambda results: self._compiled_or_plain(kernel, lambda: run(results), lambda: None)

    def _compiled_or_plain(
        self, kernel: Callable[..., object], compiled: Callable[[], T], plain: Callable[[], T], keys_per_pair: int = 1
    ) -> T:
        if self.compiled is not None:
            return compiled() if self.compiled else plain()
        seconds = keys_per_pair * len(self) * self.sites.d * self.metric.seconds_per_coordinate
        return compiled_or_plain((kernel, type(self.metric)), seconds, compiled, plain)

    def _compiled_metric(self) -> CompiledMetric:
        return self.metric.compiled(self.sites, self.queries)

    def _arrays(self, keys: np.ndarray) -> ranking.PairArrays:
        positions = np.ascontiguousarray(self.query_positions), np.ascontiguousarray(self.site_positions)
        return ranking.PairArrays(self.sites.floats, self.queries.floats, self.sites.labels, *positions, keys)

    def _exact_keys(self, queries: np.ndarray, sites: np.ndarray) -> list[Key]:
        keys = []
        step = max(1, _RATIONALS_AT_ONCE // self.sites.d)
        for start in range(0, len(sites), step):
            checkpoint()
            some = slice(start, start + step)
            keys += self.metric.exact_keys(self.sites.points(sites[some]), self.queries.points(queries[some]))
        return keys


def _cloud_of_rows(metric: Metric, points: Points, rows: np.ndarray, name: str, sites: Cloud | None) -> Cloud:
    """The cloud of some rows, labelled with their indices among all the points."""
    check_count(points)
    some = points.take(rows)
    metric.refuse_undefined(some, rows, name)
    cloud = metric.cloud(some, sites)
    return replace(cloud, labels=rows.astype(np.uint32), source=None if cloud.source is None else points)


def _signs(left: list[Key], right: list[Key]) -> list[int]:
    return [0 if a == b else -1 if a < b else 1 for a, b in zip(left, right, strict=True)]
