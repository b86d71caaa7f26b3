"""The one way to compare distances. A search proposes (query, site) pairs; `Pairs` decides everything about them.

Kernels go first, and the metric's exact keys settle what they leave. A job too small to repay compiling leaves all.
"""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from exactann.arithmetic.errorfree import UNSURE
from exactann.metrics import ranking
from exactann.metrics.answer import Answer, Shortlist, first_k, run_starts
from exactann.metrics.radii import Lengths
from exactann.points.cloud import Cloud, Copies
from exactann.runtime.jit import any_axes, repays_compiling
from exactann.runtime.threads import checkpoint

if TYPE_CHECKING:
    from exactann.metrics.base import Metric

_RATIONALS_AT_ONCE = 1 << 15
_WORTH_GROUPING = 256  # pairs, among which copies of a site may spare exact keys


@dataclass(slots=True)
class Pairs:
    """Pair i joins the query at query_positions[i] to the site at site_positions[i]. Each query's are adjacent."""

    metric: "Metric"
    sites: Cloud
    queries: Cloud  # as `metric.cloud` makes them for these sites
    query_positions: np.ndarray  # intp
    site_positions: np.ndarray  # intp
    compiled: bool | None = None  # whether kernels go first; by default, if that repays compiling
    _keys: np.ndarray | None = None

    def __len__(self) -> int:
        return len(self.query_positions)

    @property
    def rows(self) -> np.ndarray:
        """The caller's index of each pair's query."""
        return self.queries.labels[self.query_positions].astype(np.intp)

    @property
    def indices(self) -> np.ndarray:
        """The caller's index of each pair's site."""
        return self.sites.labels[self.site_positions].astype(np.intp)

    @property
    def double_double_keys(self) -> np.ndarray:
        """What the compiled metric measures, as a (3, pairs) array of double-doubles."""
        if self._keys is None:
            keys = np.empty((3, len(self)))
            ranking.measure(any_axes(self.sites.d), self._compiled_metric(), self._arrays(keys))
            self._keys = keys
        return self._keys

    def take(self, chosen: np.ndarray) -> "Pairs":
        return replace(
            self,
            query_positions=self.query_positions[chosen],
            site_positions=self.site_positions[chosen],
            _keys=None if self._keys is None else self._keys.take(chosen, axis=1),
        )

    def starts(self) -> np.ndarray:
        """Where each query's pairs start, and then their total."""
        return run_starts(self.query_positions)

    def others(self) -> "Pairs":
        """Without the pairs that join an index to itself."""
        return self.take(np.flatnonzero(self.rows != self.indices))

    def exact_keys(self, chosen: np.ndarray) -> list[Any]:
        """The metric's keys for some pairs, in the caller's units."""
        queries, sites = self.query_positions[chosen], self.site_positions[chosen]
        if len(sites) < _WORTH_GROUPING:
            return self._exact_keys(queries, sites)
        named, places = np.unique(sites, return_inverse=True)
        groups = Copies.among(self.metric.likeness(self.sites.points(named))).groups[places]
        _, firsts, kinds = np.unique(queries * len(named) + groups, return_index=True, return_inverse=True)
        keys = self._exact_keys(queries[firsts], sites[firsts])
        return [keys[kind] for kind in kinds.tolist()]

    def distances(self) -> np.ndarray:
        """Each true value, rounded up to a double."""
        values = np.full(len(self), np.nan)
        if self._is_compiled():
            ranking.round_up(self._compiled_metric(), self._arrays(self.double_double_keys), values)
        unsure = np.flatnonzero(np.isnan(values))
        if len(unsure):
            keys = self.exact_keys(unsure)
            rounded = {identity: self.metric.reported(key) for identity, key in {id(key): key for key in keys}.items()}
            values[unsure] = [rounded[id(key)] for key in keys]
        return values

    def nearest(self, k: int) -> "Pairs":
        """Each query's k best, or all that it has, in order of (exact value, index)."""
        starts = self.starts()
        sizes = np.diff(starts)
        k = min(k, len(self))
        sure = np.zeros(len(sizes), bool)
        chosen = np.empty(len(self), np.uintp)
        if self._is_compiled():
            counts = np.empty(2 * sizes.max(initial=0), np.intp)
            ranking.rank(
                self._compiled_metric(), self._arrays(self.double_double_keys), starts, k, chosen, sure, counts
            )
        kept = np.minimum(sizes, k)
        chosen = chosen[: kept.sum()].view(np.intp)
        if not sure.all():
            places = np.flatnonzero(np.repeat(~sure, sizes))
            unsure = self.take(places)
            runs = np.repeat(np.flatnonzero(~sure), sizes[~sure])
            values = self.metric.sense * unsure.distances() if self.compiled else np.zeros(len(unsure))
            chosen[np.repeat(~sure, kept)] = places[first_k(runs, values, unsure.indices, k, unsure.exact_keys)]
        return self.take(chosen)

    def compare(self, left: np.ndarray, right: np.ndarray) -> np.ndarray:
        """For each two pairs of one query: −1 where the left is the better, 0 for a tie, +1 where it is the worse."""
        signs = np.full(len(left), UNSURE, np.int8)
        if self._is_compiled():
            ranking.compare(self._compiled_metric(), self._arrays(self.double_double_keys), left, right, signs)
        unsure = np.flatnonzero(signs == UNSURE)
        if len(unsure):
            signs[unsure] = _signs(self.exact_keys(left[unsure]), self.exact_keys(right[unsure]))
        return signs

    def compare_radii(self, lengths: Lengths, which: np.ndarray) -> np.ndarray:
        """The sign of each pair's distance minus the radius at the position which[i]."""
        signs = np.full(len(self), UNSURE, np.int8)
        if self._is_compiled():
            arrays = self._arrays(self.double_double_keys)
            ranking.compare_lengths(self._compiled_metric(), arrays, lengths.cloud.floats, which, signs)
        signs[lengths.are_infinite(which)] = -1
        unsure = np.flatnonzero(signs == UNSURE)
        if len(unsure):
            named, places = np.unique(which[unsure], return_inverse=True)
            exact = lengths.radii.take(lengths.cloud.labels[named]).rationals()
            keys = [self.metric.radius_key(radius) for radius in exact]
            signs[unsure] = _signs(self.exact_keys(unsure), [keys[place] for place in places.tolist()])
        return signs

    def write_nearest(self, answer: Answer) -> None:
        """Put each query's nearest, as many as fit, in its row of the answer."""
        ranked = self.nearest(answer.indices.shape[1])
        Shortlist(ranked.rows, ranked.indices, ranked.distances()).write(answer)

    def _is_compiled(self) -> bool:
        if self.compiled is None:
            seconds = len(self) * self.sites.d * self.metric.seconds_per_coordinate
            self.compiled = repays_compiling(("pairs", type(self.metric)), seconds)
        return self.compiled

    def _compiled_metric(self) -> Any:
        return self.metric.compiled(self.sites, self.queries)

    def _arrays(self, keys: np.ndarray) -> ranking.PairArrays:
        positions = np.ascontiguousarray(self.query_positions), np.ascontiguousarray(self.site_positions)
        return ranking.PairArrays(self.sites.floats, self.queries.floats, self.sites.labels, *positions, keys)

    def _exact_keys(self, queries: np.ndarray, sites: np.ndarray) -> list[Any]:
        keys = []
        step = max(1, _RATIONALS_AT_ONCE // self.sites.d)
        for start in range(0, len(sites), step):
            checkpoint()
            some = slice(start, start + step)
            keys += self.metric.exact_keys(self.sites.points(sites[some]), self.queries.points(queries[some]))
        return keys


def _signs(left: list[Any], right: list[Any]) -> list[int]:
    return [0 if a == b else -1 if a < b else 1 for a, b in zip(left, right, strict=True)]
