"""The memory of the cutting-plane loop, and the calls that drive it for one site after another."""

import functools
import math
from collections.abc import Collection
from itertools import combinations
from typing import NamedTuple

import numpy as np
from gmpy2 import mpq

from exactann.arithmetic.bounds import pruning_slack
from exactann.arithmetic.cofactors import PARTS, Minors
from exactann.arithmetic.numbers import binary_exponent, round_to_nearest, round_up
from exactann.clarkson.containment import polytope
from exactann.clarkson.containment.cutting_planes import (
    FAILED,
    FINEST_GAP,
    PAUSED,
    BallSearch,
    Rivals,
    SiteTask,
    cut_until_contained,
)
from exactann.clarkson.containment.fans import NormalFan, first_tangents
from exactann.clarkson.containment.polytope import (
    CAP,
    CUT_OFF,
    ROWS,
    TANGENT,
    VERTICES,
    Expansions,
    HalfSpaces,
    Polytope,
)
from exactann.clarkson.containment.single_rival import FailingQuery
from exactann.clarkson.formulas import cap_height, tangent
from exactann.clarkson.sites import Sites
from exactann.metrics.euclidean import EUCLIDEAN
from exactann.predicates.formulas import alpha, determinant
from exactann.runtime.jit import any_axes
from exactann.runtime.threads import checkpoint
from exactann.search.kdtree.build import LEAF, Tree
from exactann.search.kdtree.knn_single import Candidates
from exactann.search.kdtree.traverse import Probe, Stack

Indices = Collection[int] | np.ndarray

_FIRST_ROWS, _FIRST_VERTICES = 512, 1 << 16
_HORIZON = 2.0**24  # in widths of the first prism


class Growth(NamedTuple):
    """How a list may grow."""

    gap: float
    """A violating vertex that is under Ψ by less than this share of its height calls for a site, not a tangent."""
    pool: Indices | None = None
    """The sites that may join; by default, any."""


class OutOfRange(Exception):
    """Doubles cannot decide this site, so rationals must."""


class Clipper:
    """Cuts the polytope of any one of the sites. Each thread needs its own."""

    def __init__(self, sites: Sites, eps: mpq, step: mpq) -> None:
        self._d, weight = sites.d, alpha(eps)
        top = cap_height(sites.diameter_squared, weight) if eps else sites.diameter_squared
        width = mpq(2) ** (binary_exponent(top) // 2 + 1)
        self._cap = width**2 if eps else None
        self._weights = _scaled_weights([alpha(step), weight, mpq(1), mpq(-1 if eps else 0)])
        self._prism = _Prism(sites.d, round_to_nearest(width))
        centre = np.empty(sites.d)
        self._rivals = Rivals(
            coordinates=sites.coordinates,
            search=_search(sites.tree, centre),
            inexact=not sites.tree.sites.is_exact,
            slack=pruning_slack(sites.d),
            diameter_squared=round_up(sites.diameter_squared),
            horizon=_HORIZON * round_to_nearest(width),
            listed_are_safe=bool(step <= eps),
            spanning=_indices(() if eps else sites.spanning),
            query=np.empty(sites.d),
            centre=centre,
        )
        self._allocate(_FIRST_ROWS, _FIRST_VERTICES)

    def clip(
        self, site: int, given: Indices, growth: Growth | None = None, exempt: Indices = ()
    ) -> FailingQuery | None:
        """Cut a new polytope for a site, until nothing more can be cut off or, without growth, a query fails."""
        gap, pool = growth or Growth(FINEST_GAP, ())
        self._task = SiteTask(
            site=site,
            given=_indices(given),
            exempt=_indices(exempt),
            any_may_join=pool is None,
            pool=_indices(() if pool is None else pool),
            gap=gap,
        )
        self._prism.place(self._polytope)
        return self._run()

    def recheck_without(self, exempt: Indices) -> FailingQuery | None:
        """Test the same polytope again, with other sites exempt."""
        self._task = self._task._replace(exempt=_indices(exempt))
        self._polytope.counts[polytope.INSPECTED] = 0
        return self._run()

    def violators(self) -> list[int]:
        """The sites whose H some vertex still violates. With none, the polytope is a proof."""
        marks = self._polytope.marks[: self._polytope.counts[VERTICES]]
        return np.unique(marks[marks >= 0]).tolist() if marks.max() >= 0 else []

    def fan(self) -> NormalFan:
        """The polytope's bases, over only those rows that are in one."""
        rows, count, bases = self._polytope.rows, self._polytope.counts[ROWS], self._bases()
        used = np.bincount(bases.ravel(), minlength=count).nonzero()[0]
        kinds = rows.kinds[used]
        listed, tangents = used[kinds == polytope.G], used[kinds == TANGENT]
        numbers = np.full(count, len(listed) + len(tangents))  # the cap's
        numbers[listed] = np.arange(len(listed))
        numbers[tangents] = np.arange(len(listed), len(listed) + len(tangents))
        return NormalFan(rows.sites[listed].tolist(), rows.points[tangents, :, 0], self._cap, numbers[bases])

    def listed(self) -> np.ndarray:
        """The sites whose G is in some basis."""
        used = np.bincount(self._bases().ravel()).nonzero()[0]
        sites = self._polytope.rows.sites[used]
        return sites[sites >= 0]

    def facets(self) -> np.ndarray:
        """Those of `listed` whose G holds a facet of the polytope, and does not merely touch it."""
        holds = np.zeros(self._polytope.counts[ROWS], bool)
        if polytope.mark_facets(self._polytope, self._alive(), holds) != polytope.DONE:
            raise OutOfRange
        return self._polytope.rows.sites[: len(holds)][holds]

    def _alive(self) -> np.ndarray:
        return (self._polytope.marks[: self._polytope.counts[VERTICES]] != CUT_OFF).nonzero()[0]

    def _bases(self) -> np.ndarray:
        return self._polytope.bases.take(self._alive(), axis=0)

    def _run(self) -> FailingQuery | None:
        while (status := cut_until_contained(self._polytope, self._rivals, self._task)) in (PAUSED, polytope.FULL):
            checkpoint()
            if status == polytope.FULL:
                rows, vertices = len(self._polytope.rows.kinds), len(self._polytope.marks)
                out_of_rows = self._polytope.counts[ROWS] == rows
                self._allocate(*((4 * rows, vertices) if out_of_rows else (rows, 4 * vertices)))
                self._prism.place(self._polytope)
        if status == polytope.OUT_OF_RANGE:
            raise OutOfRange
        if status == FAILED:
            better = self._polytope.rows.sites[self._polytope.counts[ROWS]]
            return FailingQuery([mpq(x) for x in self._rivals.centre.tolist()], int(better))
        return None

    def _allocate(self, rows: int, vertices: int) -> None:
        d = self._d
        self._polytope = Polytope(
            counts=np.zeros(polytope.WORK + 1, np.intp),
            rows=HalfSpaces(
                kinds=np.empty(rows, np.intp),
                sites=np.empty(rows, np.intp),
                points=np.empty((rows, d, 3)),
                estimates=np.empty((rows, d + 2, 2)),
            ),
            weights=self._weights[0],
            vertices=np.empty((vertices, d + 2, 2)),
            bases=np.empty((vertices, d + 1), np.int32),
            beside=np.empty((vertices, d + 1), np.int32),
            marks=np.empty(vertices, np.intp),
            outside=np.empty(vertices, np.intp),
            minors=Minors.of_width(d + 2),
            exact=Expansions(
                weights=self._weights[1],
                rows=np.empty((rows, d + 2, PARTS)),
                known=np.empty(rows, bool),
                vertex=np.empty((d + 2, PARTS)),
                total=np.empty(PARTS),
            ),
        )


class _Prism:
    """The first polytope: the floor, d + 1 tangents around it, and the cap."""

    def __init__(self, d: int, width: float) -> None:
        tangents = first_tangents(d)
        self.kinds = np.array([TANGENT] * (d + 2) + [CAP])
        self.points = np.zeros((d + 3, d, 3))
        self.points[:, :, 0] = np.vstack([tangents, tangents[1]]) * width
        self.bases, self.beside = _prism_bases(d)

    def place(self, target: Polytope) -> None:
        rows, vertices = len(self.kinds), len(self.bases)
        target.rows.kinds[:rows], target.rows.points[:rows] = self.kinds, self.points
        target.bases[:vertices], target.beside[:vertices] = self.bases, self.beside
        target.counts[:] = 0
        target.counts[ROWS], target.counts[VERTICES] = rows, vertices


@functools.cache
def _prism_bases(d: int) -> tuple[np.ndarray, np.ndarray]:
    """Each vertex's rows, in an order that makes y + w positive, and its neighbours."""
    rows = [*map(tangent, first_tangents(d).tolist()), [0] * d + [-1, 1]]
    floor, walls, cap = 0, range(1, d + 2), d + 2
    bases = [[end, *some] for end in (floor, cap) for some in combinations(walls, d)]
    for basis in bases:
        if determinant([*(rows[row] for row in basis), [0] * d + [1, 1]]) < 0:
            basis[0], basis[1] = basis[1], basis[0]

    def across(basis: list[int], row: int) -> int:
        return next(i for i, other in enumerate(bases) if set(basis) - set(other) == {row})

    return np.array(bases), np.array([[across(basis, row) for row in basis] for basis in bases])


def _search(tree: Tree, centre: np.ndarray) -> BallSearch:
    """A search about `centre`, wherever that is moved to. The bound that it is given covers any input error."""
    probe = Probe(EUCLIDEAN.compiled(tree.sites, tree.sites), any_axes(len(centre)), centre, centre, 1.0, 0.0)
    room, depth = 2 * len(tree.sites) + LEAF, tree.arrays.depth + 2
    stack = Stack(np.empty(depth, np.intp), np.empty(depth))
    return BallSearch(tree.arrays, probe, Candidates(np.empty(room, np.intp), np.empty(room), stack))


def _scaled_weights(weights: list[mpq]) -> tuple[np.ndarray, np.ndarray]:
    """The weights times a number from 1 to 2 that makes them all dyadic: as estimates, and as expansions."""
    common = mpq(math.lcm(*(int(x.denominator) for x in weights)))
    common /= mpq(2) ** binary_exponent(common)
    estimates, expansions = np.zeros((1, len(weights), 2)), np.zeros((len(weights), PARTS))
    for kind, weight in enumerate(weights):
        rest, parts = weight * common, []
        estimates[0, kind] = round_to_nearest(rest), round_up(abs(rest - mpq(round_to_nearest(rest))))
        while part := round_to_nearest(rest):
            parts.append(part)
            rest -= mpq(part)
        expansions[kind, : len(parts)] = parts[::-1]
        if rest:
            expansions[kind, 0] = math.nan
    return estimates, expansions


def _indices(values: Indices) -> np.ndarray:
    return values.astype(np.intp) if isinstance(values, np.ndarray) else np.fromiter(values, np.intp, len(values))
