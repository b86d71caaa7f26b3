"""Which rivals does one entry of a site's list cover by itself? This is asked of all pairs, in any dimension.

With the site at the origin, the entry t *covers* the rival b if |b−t| + |t|/(1+eps) ≤ |b|/(1+step). Then one multiplier
proves the list right against b (see docs/certificates.md). With no eps, the rule is |b−t| < |b|/(1+step), which says
that the walk moves on from the query b. A pair that no entry covers is *open*.

The pairs come in tiles of a few rivals against many sites, so that each distance is computed once. Doubles decide a
pair if its two sides differ by `MARGIN`, and rationals decide the rest. In a few dimensions the rivals of a tile lie
close together, and a site that covers their whole bounding box is left out. The work is quadratic in n.
"""

import functools
import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any, NamedTuple, TypeVar

import numpy as np
from gmpy2 import mpq
from scipy.spatial import cKDTree

from exactann.arithmetic.bounds import FLOOR, input_error_rate, point_square
from exactann.arithmetic.numbers import root_up, round_down, round_to_nearest, round_up
from exactann.points.cloud import Cloud, Copies
from exactann.points.pointset import Points
from exactann.points.ragged import Ragged
from exactann.predicates.formulas import squared_distance
from exactann.runtime.executor import Executor
from exactann.runtime.jit import inline, kernel
from exactann.runtime.threads import checkpoint

T = TypeVar("T")

ERROR = 2.0**-32
"""The relative error of every entry of a `DistanceTable`."""

MARGIN = 1 + 4 * ERROR
"""Two sums of table entries that differ by this factor are in their true order. Lemma: margin_orders_sums."""

MAX_DIMENSION = 2**18
MAX_STEP = 10**100

LEAST, GREATEST = 2.0**-400, 2.0**500
"""Between these, the square of a distance neither overflows nor loses anything that matters to underflow."""

EXACT_ORDER = 2**50
"""Distinct whole squares under this have distinct roots. Lemma: whole_roots_stay_apart."""

_RANGE = 2.0**1000  # an entry from rationals is refused past this, or under its inverse
_CACHED_POINTS = 1 << 12
_BOX_DIMENSIONS = 4  # in more, boxes leave out too few sites to repay their test
_TILE_WITH_BOX, _TILE = 256, 64  # rivals in a tile


def resolution(input_error: Any, error: Any = ERROR) -> Any:
    """The least computed distance that is trusted, between points that together are this far from their doubles."""
    return 2 * input_error / error  # lemmas: table_roots_are_near, table_entries_are_near


class DistanceTable:
    """Distances between stored points, in the unit of their frame.

    Every entry is within `ERROR` of the truth, relatively, and is 0 only for copies. Where doubles cannot promise that,
    rationals give the entry. So the reader of a table has one margin to allow for, and no underflow or overflow.
    """

    def __init__(self, points: Points) -> None:
        if points.d > MAX_DIMENSION:
            raise ValueError(f"{points.d:,} dimensions are past the limit of {MAX_DIMENSION:,}")
        cloud = Cloud.of(points)
        self.floats = np.ascontiguousarray(cloud.high.T)
        self.originals = Copies.of(points).originals
        self._point = functools.lru_cache(_CACHED_POINTS)(points.row)
        self._unit_square = cloud.frame.unit**2
        with np.errstate(over="ignore"):
            rate = 0.0 if cloud.is_exact else round_up(input_error_rate())
            self.input_errors = (rate * np.abs(self.floats)).sum(axis=1)
            diagonal = np.square(np.ptp(self.floats, axis=0)).sum()
        whole = cloud.is_exact and np.array_equal(self.floats, np.floor(self.floats))
        self.keeps_order = bool(whole and diagonal < EXACT_ORDER)
        """Whether two entries always compare as the true distances do, ties included."""

    def square(self, i: int, j: int) -> mpq:
        """Exactly, in the caller's unit."""
        return squared_distance(self._point(i), self._point(j))

    def table(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """The distance from each of `rows` to each of `columns`."""
        table = _table(self.floats, rows, np.ascontiguousarray(self.floats[columns].T))
        return self._repaired(table, rows[:, None], columns[None, :])

    def between(self, left: np.ndarray, right: np.ndarray) -> np.ndarray:
        """The distance from each of `left` to its own one of `right`."""
        return self._repaired(_between(self.floats, left, right), left, right)

    def _repaired(self, lengths: np.ndarray, left: np.ndarray, right: np.ndarray) -> np.ndarray:
        """Replace the lengths that doubles cannot be trusted with by the roots of exact squares."""
        if self.keeps_order:
            return lengths
        with np.errstate(over="ignore"):
            least = LEAST + resolution(self.input_errors[left] + self.input_errors[right])
        doubtful = np.nonzero((lengths < least) | (lengths > GREATEST))
        left, right = (np.broadcast_to(side, lengths.shape)[doubtful] for side in (left, right))
        exact = np.zeros(len(left))
        for k in np.flatnonzero(self.originals[left] != self.originals[right]):
            exact[k] = root_up(self.square(int(left[k]), int(right[k])) / self._unit_square)
            if not 1 / _RANGE < exact[k] < _RANGE:
                raise ValueError(f"the distance from point {left[k]} to point {right[k]} is past the range of doubles")
        lengths[doubtful] = exact
        return lengths


@inline
def _add_squares(totals: np.ndarray, x: float, column: np.ndarray) -> None:
    for j in range(len(totals)):
        gap = column[j] - x
        totals[j] += gap * gap


@kernel
def _table(floats: np.ndarray, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """`columns` holds coordinates by axis."""
    table = np.zeros((len(rows), columns.shape[1]))
    for i in range(len(rows)):
        totals = table[i]
        for axis in range(len(columns)):
            _add_squares(totals, floats[rows[i], axis], columns[axis])
        for j in range(len(totals)):
            totals[j] = math.sqrt(totals[j])
    return table


@kernel
def _between(floats: np.ndarray, left: np.ndarray, right: np.ndarray) -> np.ndarray:
    lengths = np.empty(len(left))
    for i in range(len(left)):
        lengths[i] = math.sqrt(point_square(floats.shape[1], floats, left[i], floats[right[i]]))
    return lengths


class CoveringRule(NamedTuple):
    """The inequality by which one entry covers a rival, as the module's docstring states it."""

    eps: mpq | None
    step: mpq

    def floats(self) -> tuple[float, float]:
        """The factors of |t| and of |b|."""
        if self.step > MAX_STEP:
            raise ValueError("the step is past the limit of 1e100")
        return 0.0 if self.eps is None else round_to_nearest(1 / (1 + self.eps)), round_to_nearest(1 / (1 + self.step))

    def holds(self, rival: mpq, entry: mpq, gap: mpq) -> bool:
        """Exactly, from the squares of |b|, |t| and |b−t|."""
        far = rival / (1 + self.step) ** 2
        if self.eps is None:
            return gap < far
        near = entry / (1 + self.eps) ** 2
        spare = far - near - gap
        return spare >= 0 and spare * spare >= 4 * near * gap


@inline
def clearly_less(left: Any, right: Any) -> Any:
    """For sums of table entries, each times a factor of at most 1. The floor stands for products that underflow."""
    return left * MARGIN + 2.0**-1070 < right  # lemma: margin_orders_sums


def surely_covered(rule: CoveringRule, table: np.ndarray, entries: np.ndarray, rivals: np.ndarray) -> np.ndarray:
    """For a table from some entries to some rivals, and their distances from the site: where floats prove the rule."""
    near, far = rule.floats()
    return _compare(table + near * entries[:, None], np.tile(rivals, (len(table), 1)), far)[0]


class Tile(NamedTuple):
    """A few rivals, and their distances from many sites and from the entries of those sites' lists."""

    sites: np.ndarray
    rivals: np.ndarray
    table: np.ndarray  # from some points to the rivals
    rows: np.ndarray  # the row in `table` of each site and each entry of their lists, by index

    @property
    def own(self) -> np.ndarray:
        """The distances from the sites to the rivals."""
        return self.table[self.rows[self.sites]]


class Cover(NamedTuple):
    """The verdicts on a tile. Each array has a row for each site and a column for each rival."""

    costs: np.ndarray  # the least left side of the rule, in floats
    entries: np.ndarray  # 1 + the position of an entry that covers, or 0
    is_open: np.ndarray  # no entry covers, and the rival is not at the site's place


class Covering:
    """Sweeps over all pairs of a graph that has at least one point. The time limit applies to each sweep by itself."""

    def __init__(self, points: Points, lists: Ragged, executor: Executor) -> None:
        self.distances = DistanceTable(points)
        self.executor = replace(executor, scheduler=None)  # tiles are too large to send to a cluster
        self.lists = Ragged(lists.starts.astype(np.intp), lists.indices.astype(np.intp))
        self.everyone = np.arange(len(points))
        self.lengths = self.distances.between(np.repeat(self.everyone, lists.sizes), self.lists.indices)
        self.has_boxes = points.d <= _BOX_DIMENSIONS
        self.order = cKDTree(self.distances.floats).indices if self.has_boxes else self.everyone

    def sweep(
        self, read: Callable[[Tile], T], sites: np.ndarray, label: str, skip_under: Callable[[], float] | None = None
    ) -> Iterator[T]:
        """`read` of each tile, on threads. A pair may be left out if |b−t|/|b| is less than `skip_under()` ≤ 1."""
        skip_under = skip_under if self.has_boxes else None
        width = _TILE if skip_under is None else _TILE_WITH_BOX

        def read_tiles(starts: range) -> Iterator[T]:
            return (read(self._tile(sites, self.order[start : start + width], skip_under)) for start in starts)

        return self.executor.map(read_tiles, range(0, len(self.order), width), f"{label} (all pairs)")

    def sweep_covers(
        self, read: Callable[[Tile, Cover], T], rule: CoveringRule, sites: np.ndarray, label: str
    ) -> Iterator[T]:
        """`read` of each tile and its cover. Without an eps, pairs that are covered may be left out."""
        ratio = round_down(1 / (1 + rule.step))
        skip_under = (lambda: ratio) if rule.eps is None else None
        return self.sweep(lambda tile: read(tile, self.cover(tile, rule)), sites, label, skip_under)

    def open_counts(self, rule: CoveringRule, sites: np.ndarray) -> np.ndarray:
        """For each point, how many rivals its list leaves open; 0 for those not among `sites`."""
        counts = np.zeros(len(self.everyone), np.intp)
        for found, more in self.sweep_covers(lambda t, c: (t.sites, c.is_open.sum(axis=1)), rule, sites, "covering"):
            counts[found] += more
        return counts

    def open_pairs(self, rule: CoveringRule, sites: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """The sites and the rivals of the open pairs, a tile at a time."""

        def read(tile: Tile, cover: Cover) -> tuple[np.ndarray, np.ndarray]:
            rows, columns = np.nonzero(cover.is_open)
            return tile.sites[rows].astype(np.uint32), tile.rivals[columns].astype(np.uint32)

        return self.sweep_covers(read, rule, sites, "covering")

    def covering_entries(self, rule: CoveringRule, sites: np.ndarray) -> np.ndarray:
        """For a rule with an eps: `Cover.entries`, with a row for each site and a column for each point."""
        table = np.empty((len(sites), len(self.everyone)), np.min_scalar_type(self.lists.sizes.max()))
        for rivals, entries in self.sweep_covers(
            lambda tile, cover: (tile.rivals, cover.entries), rule, sites, "covering"
        ):
            table[:, rivals] = entries
        return table

    def cover(self, tile: Tile, rule: CoveringRule) -> Cover:
        """The exact verdict on each pair."""
        near, far = rule.floats()
        costs, entries = _cheapest(tile.table, tile.rows, tile.sites, *self._arrays(), near)
        own = tile.own
        if rule.eps is None and not rule.step and self.distances.keeps_order:
            covered = costs < own
        else:
            covered, unsure = _compare(costs, own, far)
            for i, j in np.argwhere(unsure).tolist():
                checkpoint()
                entries[i, j] = self._exact_entry(rule, int(tile.sites[i]), int(tile.rivals[j]), entries[i, j] - 1)
                covered[i, j] = entries[i, j] > 0
        return Cover(costs, entries * covered, ~covered & (own > 0))

    def hardest(self, step: mpq) -> tuple[np.ndarray, np.ndarray]:
        """A proposal, for each site: the greatest 1/(1+eps) at which it covers all, and the rival that sets that."""

        def read(tile: Tile) -> tuple[np.ndarray, np.ndarray]:
            factors = _best_factors(
                tile.table, tile.rows, tile.sites, *self._arrays(), round_to_nearest(1 / (1 + step))
            )
            return factors.min(axis=1), tile.rivals[factors.argmin(axis=1)]

        factors, rivals = np.full(len(self.everyone), np.inf), self.everyone.copy()
        for least, rival in self.sweep(read, self.everyone, "ranking rivals"):
            rivals = np.where(least < factors, rival, rivals)
            factors = np.minimum(least, factors)
        return factors, rivals

    def _arrays(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        return self.lists.starts, self.lists.indices, self.lengths

    def _exact_entry(self, rule: CoveringRule, s: int, b: int, likeliest: int) -> int:
        """1 + the position of an entry that covers the rival b in rationals, or 0."""
        square, members = self.distances.square, self.lists.row(s).tolist()
        rival = square(s, b)
        for position in (likeliest, *range(len(members))):
            entry = square(s, members[position])
            if entry and rule.holds(rival, entry, square(members[position], b)):
                return position + 1
        return 0

    def _tile(self, sites: np.ndarray, rivals: np.ndarray, skip_under: Callable[[], float] | None) -> Tile:
        distances, lists = self.distances, self.lists
        if skip_under is not None:
            box = distances.floats[rivals].min(axis=0), distances.floats[rivals].max(axis=0)
            error = 2 * distances.input_errors.max() + 2.0**-1000
            sites = sites[_near_box(distances.floats, sites, lists.starts, lists.indices, *box, skip_under(), error)]
        is_needed = np.zeros(lists.n_rows, bool)
        is_needed[sites] = is_needed[lists.take(sites).indices] = True
        return Tile(sites, rivals, distances.table(np.flatnonzero(is_needed), rivals), np.cumsum(is_needed) - 1)


@kernel
def _cheapest(
    table: np.ndarray,
    rows: np.ndarray,
    sites: np.ndarray,
    starts: np.ndarray,
    members: np.ndarray,
    lengths: np.ndarray,
    near: float,
) -> tuple[np.ndarray, np.ndarray]:
    """The least |b−t| + near·|t| over each list, and 1 + its position. An entry at the site's place is no help."""
    costs = np.full((len(sites), table.shape[1]), np.inf)
    entries = np.zeros(costs.shape, np.int64)
    for i, s in enumerate(sites):
        cost, cheapest = costs[i], entries[i]
        for entry in range(starts[s], starts[s + 1]):
            if lengths[entry] > 0:
                gaps, entry_term, number = table[rows[members[entry]]], near * lengths[entry], entry - starts[s] + 1
                for j in range(len(cost)):
                    total, least, best = gaps[j] + entry_term, cost[j], cheapest[j]
                    cheapest[j] = number if total < least else best
                    cost[j] = total if total < least else least
    return costs, entries


@kernel
def _compare(costs: np.ndarray, own: np.ndarray, far: float) -> tuple[np.ndarray, np.ndarray]:
    """Where the rule surely holds, and where doubles cannot tell."""
    covered, unsure = np.empty(costs.shape, np.bool_), np.empty(costs.shape, np.bool_)
    for i in range(len(costs)):
        for j in range(costs.shape[1]):
            covered[i, j] = clearly_less(costs[i, j], far * own[i, j])
            unsure[i, j] = not (covered[i, j] or clearly_less(far * own[i, j], costs[i, j]) or own[i, j] == 0)
    return covered, unsure


@kernel
def _best_factors(
    table: np.ndarray,
    rows: np.ndarray,
    sites: np.ndarray,
    starts: np.ndarray,
    members: np.ndarray,
    lengths: np.ndarray,
    far: float,
) -> np.ndarray:
    """The greatest (far·|b| − |b−t|)/|t| over each list; infinite for a rival at the site's place."""
    factors = np.full((len(sites), table.shape[1]), -np.inf)
    for i, s in enumerate(sites):
        best, own = factors[i], table[rows[s]]
        for entry in range(starts[s], starts[s + 1]):
            if lengths[entry] > 0:
                gaps, inverse = table[rows[members[entry]]], 1 / lengths[entry]
                for j in range(len(best)):
                    factor, greatest = (far * own[j] - gaps[j]) * inverse, best[j]
                    best[j] = factor if factor > greatest else greatest
        for j in range(len(best)):
            if own[j] == 0:
                best[j] = np.inf
    return factors


@inline
def lead(far: Any, near: Any) -> Any:
    """far² − near², less enough for the roundings in each and for adding up the axes."""
    return far * far - near * near * MARGIN  # lemma: lead_is_understated


@inline
def _lead_at(x: float, site: float, entry: float, ratio: float, error: float) -> float:
    """On one axis, under ratio²·|s−x|² − |t−x|² wherever within `error` these three truly are."""
    return lead(ratio * max(abs(site - x) - error, 0.0), abs(entry - x) + error)


@kernel
def _near_box(
    floats: np.ndarray,
    sites: np.ndarray,
    starts: np.ndarray,
    members: np.ndarray,
    low: np.ndarray,
    high: np.ndarray,
    ratio: float,
    error: float,
) -> np.ndarray:
    """False where one entry surely has |b−t| < ratio·|b| in all the box. `lead` is concave, so the ends decide."""
    kept = np.ones(len(sites), np.bool_)
    for i, s in enumerate(sites):
        for entry in range(starts[s], starts[s + 1]):
            total = 0.0
            for axis in range(len(low)):
                at_low = _lead_at(low[axis], floats[s, axis], floats[members[entry], axis], ratio, error)
                at_high = _lead_at(high[axis], floats[s, axis], floats[members[entry], axis], ratio, error)
                total += min(at_low, at_high) + 0 * (at_low + at_high)  # an overflow at either end makes it NaN
            if FLOOR < total < np.inf:
                kept[i] = False
                break
    return kept
