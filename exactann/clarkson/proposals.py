"""What floating point suggests: HiGHS's multipliers for one site, and Qhull's fan for all at once.

Nothing here is trusted. A solver may fail or lie, and that costs time only.
"""

import functools
import math
from collections.abc import Callable
from typing import ParamSpec, TypeVar

import numpy as np
from gmpy2 import mpq
from scipy.optimize import linprog, nnls
from scipy.spatial import ConvexHull, Delaunay

from exactann.arithmetic.numbers import binary_exponent, nearest, rational
from exactann.clarkson.fans import Fan, first_tangents
from exactann.clarkson.formulas import cap_height, halfspace, vertex_square
from exactann.clarkson.sites import Site, Sites
from exactann.predicates.formulas import Vector, squared_norm

P = ParamSpec("P")
R = TypeVar("R")

TANGENT_BITS = 12
"""Any point gives a true tangent, so a short one will do."""

_WIDEST_SPAN = 2**52  # of heights; beyond it, doubles cannot tell the lowest facets apart
_ROUNDS = 40
_MOST_ROWS = 20_000
_PRUNING_PASSES = 4
_TRIED = 16
_NOISE = 1e-6
_JOGGLE = 1 + 1e-10 * np.random.default_rng(0).random((_MOST_ROWS, 1))  # parts the rows that meet in one point


def untrusted(function: Callable[P, R | None]) -> Callable[P, R | None]:
    """A failure of any kind becomes None: no proposal."""

    @functools.wraps(function)
    def attempt(*args: P.args, **kwargs: P.kwargs) -> R | None:
        try:
            with np.errstate(all="ignore"):
                return function(*args, **kwargs)
        except Exception:
            return None

    return attempt


def closeness(site: Site, growing: bool) -> mpq:
    """A violating vertex with y ≥ (1 − this)·|q|² counts as on Ψ. A lower one is cut off by a short tangent."""
    return max(site.weight, mpq(1, 8)) / (4 if growing else 128)


@untrusted
def multipliers(site: Site, kept: list[int], b: int) -> dict[int, mpq] | None:
    """Maximise H(b)'s violation over ∩G, with a new tangent while the optimum is under Ψ, and read the duals."""
    unit = mpq(2) ** (binary_exponent(squared_norm(site.offset(b))) // 2)
    offsets = np.array([[nearest(x / unit) for x in site.offset(t)] for t in (b, *kept)])
    goal, rows = _rows(offsets[:1], float(site.weight))[0], _rows(offsets[1:], float(site.step_weight))
    cap = float(cap_height(mpq(4), site.weight)) if site.eps else math.inf
    bounds = [(-math.sqrt(cap), math.sqrt(cap))] * site.d + [(0, cap)]
    for _ in range(_ROUNDS // 4):
        result = linprog(goal[:-1], A_ub=-rows[:, :-1], b_ub=rows[:, -1], bounds=bounds, method="highs")
        if result.fun + goal[-1] >= 0:
            return {t: rational(-x) for t, x in zip(kept, result.ineqlin.marginals, strict=False) if x < 0}
        q, y = result.x[None, :-1], result.x[-1:]
        raised = _lift(q, np.maximum(y, (q * q).sum()))
        if raised @ goal < 0:
            break
        rows = np.vstack([rows, _rows(_touching(q, y, 1.0), 1.0)])
    return None


@untrusted
def fan(site: Site, kept: list[int], grow: bool) -> Fan | Vector | None:
    """A fan whose vertices seem to be in every H; or, for a fixed list, a query at which it seems to fail."""
    top = site.cap or site.farthest
    if top > _WIDEST_SPAN * site.near**2:
        return None
    sketch = _Sketch(site, kept, grow, mpq(2) ** (binary_exponent(top * site.near**2) // 4))
    failing = sketch.settle()
    if failing is not None:
        return [rational(x) * sketch.unit for x in failing]
    if grow and site.eps:
        sketch.prune()
    tangents: list[Vector] = [[mpq(x) * sketch.unit for x in z] for z in sketch.tangents.tolist()]
    proposal = Fan(sketch.kept.tolist(), tangents, site.cap, sketch.bases.astype(np.intp, casting="safe"))
    return proposal.trimmed() if proposal.bases.ndim == 2 and proposal.bases.min() >= 0 else None


@untrusted
def supports(normals: np.ndarray, offsets: np.ndarray, x: np.ndarray) -> list[int] | None:
    """The rows of {normals·z ≤ offsets} that carry the projection of x onto it: at most d of them."""
    weights, _ = nnls(np.vstack([normals.T, offsets - normals @ x]), np.append(np.zeros(len(x)), -1))
    return np.flatnonzero(weights)[: len(x)].tolist()


@untrusted
def delaunay_lists(sites: Sites) -> list[list[int]] | None:
    starts, members = Delaunay(
        sites.floats - sites.floats.mean(axis=0), qhull_options="QJ Qbb"
    ).vertex_neighbor_vertices
    return [part.tolist() for part in np.split(members, starts[1:-1])]


class _Sketch:
    """The polytope of a list and some tangents, in floats, with lengths in a unit midway through those that matter."""

    def __init__(self, site: Site, kept: list[int], grow: bool, unit: mpq) -> None:
        self.site, self.grow, self.unit, self.length = site, grow, unit, float(unit)
        self.weight, self.step_weight = float(site.weight), float(site.step_weight)
        self.low = 1 - float(closeness(site, grow))
        self.origin = site.sites.floats[site.index]
        self.kept = np.array(kept, np.intp)
        self.near = float(site.near / unit)
        self.tangents = first_tangents(site.d) * self.near
        self.cap = np.array([0] * site.d + ([0, 1] if site.cap is None else [-1, float(site.cap / unit**2)]), float)
        self.bases = np.empty((0, site.d + 1), np.intp)

    def settle(self) -> np.ndarray | None:
        """Cut off violating vertices until none is left that a cut can reach. Give a query that fails a fixed list."""
        for _ in range(_ROUNDS):
            q, y, b, depth = self._violations()
            offsets, under = self._offsets(b), y < self.low * (q * q).sum(axis=1)
            if not self.grow and (failing := self._failing(q, y, offsets)) is not None:
                return failing
            if not (len(q) if self.grow else under.any()):
                break
            touching = _touching(q, y, self.near)
            cuts = np.where(under[:, None], _rows(touching, 1.0), _rows(offsets, self.step_weight))
            chosen = _few(cuts, q, y, np.where(under | self.grow, depth, -np.inf))
            self._drop_unused()
            self.kept = np.append(self.kept, b[chosen & ~under])
            self.tangents = np.vstack([self.tangents, touching[chosen & under]])
        else:
            self._violations()
        return None

    def prune(self) -> None:
        """Take out one part of the list after another, and put back those that a violating vertex calls for."""
        self._drop_unused()
        whole = self.kept
        rows, present = _rows(self._offsets(whole), self.step_weight), np.ones(len(whole), bool)
        for turn in range(_PRUNING_PASSES + _ROUNDS):
            if turn < _PRUNING_PASSES:
                present[turn::_PRUNING_PASSES] = False
            self.kept = whole[present]
            q, y, _, depth = self._violations()
            if not len(q) and turn >= _PRUNING_PASSES - 1:
                return
            if len(q):
                deepest = (_lift(q, y) @ rows.T).argmin(axis=1)
                present[deepest[_few(rows[deepest], q, y, depth)]] = True

    def _failing(self, q: np.ndarray, y: np.ndarray, offsets: np.ndarray) -> np.ndarray | None:
        """Try each violating vertex that is under Ψ, and the way down from the others to the vertices that are.

        A point of ∩G under Ψ stays in ∩G when it is raised to Ψ.
        """
        over = np.flatnonzero(y > (q * q).sum(axis=1))[:_TRIED]
        low_q, low_y = self.vertices
        below = low_y < (low_q * low_q).sum(axis=1)
        ways, rises = low_q[below] - q[over, None], low_y[below] - y[over, None]
        a, b = (ways * ways).sum(axis=2), (ways * q[over, None]).sum(axis=2) - rises / 2
        c = ((q * q).sum(axis=1) - y)[over, None]
        past = np.minimum((np.sqrt(b * b - a * c) - b) / a * (1 + 1e-3), 1)  # just past the crossing
        under = y <= (q * q).sum(axis=1)
        queries = np.vstack([q[under], *(q[over, None] + past[:, :, None] * ways)])
        rivals = np.vstack([offsets[under], np.repeat(offsets[over], below.sum(), axis=0)])
        fails = ((queries - rivals) ** 2).sum(axis=1) < (1 - self.weight - _NOISE) * (queries * queries).sum(axis=1)
        return queries[fails.argmax()] if fails.any() else None

    def _offsets(self, members: np.ndarray) -> np.ndarray:
        return (self.site.sites.floats[members] - self.origin) / self.length

    def _drop_unused(self) -> None:
        used = np.zeros(len(self.kept) + len(self.tangents) + 1, bool)
        used[self.bases] = True
        count = len(self.kept)
        used[count : count + self.site.d + 2] = True  # the prism keeps the polytope bounded
        self.kept, self.tangents = self.kept[used[:count]], self.tangents[used[count:-1]]

    def _violations(self) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
        """Find the bases. Give the vertices (q, y) outside some H, the site nearest to each, and how far outside.

        Qhull sees the polar body about (0, 1), in the chart y + w = 2, where Ψ is a sphere.
        """
        rows = np.vstack([_rows(self._offsets(self.kept), self.step_weight), _rows(self.tangents, 1.0), self.cap])
        inside = rows[:, -2:-1] + rows[:, -1:]
        rows[:, -2] -= rows[:, -1]
        hull = ConvexHull(rows[:, :-1] / inside * _JOGGLE[: len(rows)], qhull_options="Q5")
        self.bases = hull.simplices
        normals, offset = hull.equations[:, :-1], hull.equations[:, -1]
        w = offset - normals[:, -1]
        q, y = normals[:, :-1] / w[:, None], (offset + normals[:, -1]) / w
        self.vertices = q, y
        squares = vertex_square(q.T, y, self.weight)
        tested = (squares > 0) & (self.weight > 0)
        q, y, squares = q[tested], np.maximum(y[tested], 0), squares[tested]
        distances, b = self.site.sites.tree.query(q * self.length + self.origin)
        depth = (squares - (distances / self.length) ** 2) / (q * q).sum(axis=1)
        outside = (depth > _NOISE) & (b != self.site.index) & (b[:, None] != self.kept).all(axis=1)
        return q[outside], y[outside], b[outside], depth[outside]


def _rows(points: np.ndarray, weight: float) -> np.ndarray:
    return np.array(halfspace(list(points.T), np.full(len(points), weight))).T


def _lift(q: np.ndarray, y: np.ndarray) -> np.ndarray:
    return np.column_stack([q, y, np.ones(len(y))])


def _touching(q: np.ndarray, y: np.ndarray, near: float) -> np.ndarray:
    """Where to put a tangent that cuts off (q, y): towards q, at about its height."""
    z = q * np.sqrt(np.maximum(y, (near / 4) ** 2) / (q * q).sum(axis=1))[:, None]
    last_place = np.ldexp(1.0, np.frexp(np.abs(z).max(axis=1))[1] - TANGENT_BITS)[:, None]
    return np.round(z / last_place) * last_place


def _few(cuts: np.ndarray, q: np.ndarray, y: np.ndarray, urgency: np.ndarray) -> np.ndarray:
    """Which vertices get their cut: the most urgent first, skipping those that an earlier cut removes."""
    chosen, lifted, urgency = np.zeros(len(q), bool), _lift(q, y), urgency.copy()
    while urgency[i := urgency.argmax()] > -np.inf:
        chosen[i] = True
        urgency[lifted @ cuts[i] < 0] = urgency[i] = -np.inf
    return chosen
