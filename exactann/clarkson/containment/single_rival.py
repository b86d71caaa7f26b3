"""Decide ∩G ∩ Ψ ⊆ H(b) for one rival b, in any dimension. The result is a proof or a failing query.

The set X = ∩G ∖ H(b) is convex, so it misses Ψ only if it lies wholly under Ψ or wholly over it. *Multipliers* prove
the first: they weight some of the G so that their sum implies H(b) on and over Ψ (`formulas.multiplier_terms`). HiGHS
proposes them and rationals check them. If they fail, an exact projection finds either multipliers or a point of X. A
fan whose vertices are all over Ψ proves the second case. Otherwise X crosses Ψ, and bisection finds a failing query.

References: Lawson and Hanson, "Solving Least Squares Problems" (1974), chapter 23.
"""

import functools
import math
from collections.abc import Callable
from typing import ParamSpec, TypeVar

import numpy as np
from gmpy2 import mpq
from scipy.optimize import linprog, nnls

from exactann.arithmetic.numbers import rational, round_to_nearest
from exactann.clarkson.containment.rational import RationalPolytope
from exactann.clarkson.containment.sites import FailingQuery, NormalFan, Site
from exactann.clarkson.formulas import (
    apollonius,
    boundary_height,
    boundary_row,
    cap_height,
    halfspace,
    multiplier_terms,
)
from exactann.predicates.formulas import Matrix, Vector, difference, dot, squared_distance, squared_norm

P = ParamSpec("P")
R = TypeVar("R")

Multipliers = dict[int, mpq]  # a weight for each of some listed sites
Lifted = list[mpq]  # (q, y)

_TANGENT_ROUNDS = 10  # linear programs for one proposal of multipliers
_HARD_QUERY_ROUNDS = 8
_INSIDE = 1 - 1e-6  # a hard query keeps clear of the boundary, where rounding could carry it over
_LEAST_RATIO = 1.01


def decide_one(site: Site, kept: list[int], b: int) -> Multipliers | NormalFan | FailingQuery:
    """A proof that the list `kept` is right against the rival b, or else a query that fails."""
    found = find_multipliers(site, kept, b)
    if isinstance(found, dict):
        return found
    outside, above = found
    if above is None:  # eps = 0: far enough out, no step is an improvement, or else the query fails as it stands
        q = outside[:-1]
        while not site.fails_at(q, kept, b):
            q = [2 * x for x in q]
        return FailingQuery(q, b)
    if _height(outside) <= 0:
        return _crossing(site, kept, b, above, outside)
    if site.convex:
        return FailingQuery(outside[:-1], b, _height(outside))
    if site.fails_at(outside[:-1], kept, b):  # always so at step 0, where no G depends on y
        return FailingQuery(outside[:-1], b)
    return _decide_over_surface(site, kept, b, outside)


def find_multipliers(site: Site, kept: list[int], b: int) -> Multipliers | tuple[Lifted, Lifted | None]:
    """Multipliers, if there are any. If not, a point of X and, for eps > 0, a point of its closure strictly over Ψ."""
    proposed = multipliers(site, kept, b)
    if proposed is not None and len(proposed) <= site.d + 2 and proves(site, proposed, b):
        return proposed
    zeros, row = [0] * site.d, site.h(b)
    weights, residual = onto_cone([*map(site.g, kept), [*zeros, 1, 0], [*zeros, 0, 1]], row)
    if not any(residual):
        return {kept[i]: x for i, x in weights.items() if i < len(kept)}
    *outside, w = (-x for x in residual)
    w = w or -dot(row[:-1], outside) / (2 * row[-1])  # along a ray, go twice as far as H(b)'s boundary
    outside = [x / w for x in outside]
    if not site.eps:
        return outside, None
    offset = site.offset(b)
    centre, square = apollonius(offset, site.weight)
    rows = [boundary_row(site.offset(t), offset, site.weight, site.step_weight) for t in kept]
    weights, scale, q = onto_polyhedron(list(rows), centre)
    if q is not None and squared_distance(q, centre) < square:
        return outside, [*q, boundary_height(q, offset, site.weight)]
    scale += site.step_weight * sum(weights.values())
    return {kept[i]: site.weight * x / scale for i, x in weights.items()}


def proves(site: Site, multipliers: Multipliers, b: int) -> bool:
    """Whether the multipliers prove the containment, in rationals."""
    kept, values = [site.offset(t) for t in multipliers], list(multipliers.values())
    return min(*multiplier_terms(site.offset(b), kept, values, site.weight, site.step_weight), *values) >= 0


def _decide_over_surface(site: Site, kept: list[int], b: int, above: Lifted) -> NormalFan | FailingQuery:
    """X has a point over Ψ. Either all its vertices are over Ψ too, or an edge to one of them crosses."""
    polytope = RationalPolytope(site)
    polytope.cut([-x for x in site.h(b)])
    for t in kept:
        polytope.add_site(t)
    for *point, w in polytope.vertices.tolist():
        vertex = [mpq(x, w) for x in point]
        if _height(vertex) < 0 or (_height(vertex) == 0 and site.beats(b, vertex[:-1], site.eps)):
            return _crossing(site, kept, b, above, vertex)
    return polytope.fan()


def _crossing(site: Site, kept: list[int], b: int, above: Lifted, below: Lifted) -> FailingQuery:
    """Bisect a segment of ∩G that crosses Ψ strictly outside H(b).

    A point under Ψ stays in ∩G when raised to Ψ, and close to the crossing it stays outside H(b) too.
    """
    while not site.fails_at(below[:-1], kept, b):
        middle = [(x + z) / 2 for x, z in zip(above, below, strict=True)]
        above, below = (middle, below) if _height(middle) > 0 else (above, middle)
    return FailingQuery(below[:-1], b)


def _height(point: Lifted) -> mpq:
    """How far a point is over Ψ."""
    return point[-1] - squared_norm(point[:-1])


# The exact solver. Every number is rational.


def onto_cone(generators: Matrix, target: Vector) -> tuple[dict[int, mpq], list[mpq]]:
    """The positive weights of the cone's point nearest to the target, and the target less that point.

    No generator has a positive product with that residual, and the weighted ones are independent. This is Lawson and
    Hanson's active-set method. It ends on any input, because the residual shrinks strictly and so no set returns.
    """
    weights: dict[int, mpq] = {}
    while True:
        used = [generators[i] for i in weights]
        residual = [mpq(x) - dot(list(weights.values()), [g[k] for g in used]) for k, x in enumerate(target)]
        pull, entering = max(((dot(g, residual), i) for i, g in enumerate(generators)), default=(0, 0))
        if pull <= 0:
            return weights, residual
        weights[entering] = mpq(0)
        while True:
            aim = dict(zip(weights, _least_squares([generators[i] for i in weights], target), strict=True))
            share = min((weights[i] / (weights[i] - x) for i, x in aim.items() if x < 0), default=1)
            weights = {i: moved for i, x in weights.items() if (moved := x + share * (aim[i] - x))}
            if share == 1:
                break


def onto_polyhedron(rows: list[tuple[Vector, mpq]], x: Vector) -> tuple[dict[int, mpq], mpq, list[mpq] | None]:
    """(u, κ, z): the point of {⟨a,z⟩ ≤ c for each (a, c)} nearest to x is z = x − Σ(u/κ)·a.

    If there is no such point, κ is 0, z is None, and u combines the rows into 0 ≤ −1.
    """
    weights, (*away, last) = onto_cone([[*a, c - dot(a, x)] for a, c in rows], [0] * len(x) + [-1])
    return weights, -last, difference(x, [v / last for v in away]) if last else None


def _least_squares(columns: Matrix, target: Vector) -> list[mpq]:
    """Gauss–Jordan on the normal equations. The columns are independent, so no pivot is 0."""
    system = [[mpq(dot(a, b)) for b in (*columns, target)] for a in columns]
    for k in range(len(system)):
        pivot = [x / system[k][k] for x in system[k]]
        system = [[x - row[k] * p for x, p in zip(row, pivot, strict=True)] for row in system]
        system[k] = pivot
    return [row[-1] for row in system]


# Proposals in floating point. Nothing here is trusted: a solver may fail or be wrong, and that costs only time.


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


@untrusted
def multipliers(site: Site, kept: list[int], b: int) -> dict[int, mpq] | None:
    """Maximise H(b)'s violation over ∩G, with a new tangent while the optimum is under Ψ, and read the duals."""
    offsets, _ = site.scaled_offsets([b, *kept])
    goal, rows = _rows(offsets[:1], float(site.weight))[0], _rows(offsets[1:], float(site.step_weight))
    cap = float(cap_height(mpq(4), site.weight)) if site.eps else math.inf
    bounds = [(-math.sqrt(cap), math.sqrt(cap))] * site.d + [(0, cap)]
    for _ in range(_TANGENT_ROUNDS):
        result = linprog(goal[:-1], A_ub=-rows[:, :-1], b_ub=rows[:, -1], bounds=bounds, method="highs")
        if result.fun + goal[-1] >= 0:
            return {t: rational(-x) for t, x in zip(kept, result.ineqlin.marginals, strict=False) if x < 0}
        q, y = result.x[:-1], result.x[-1]
        if goal @ [*q, max(y, q @ q), 1] < 0:  # it violates on Ψ or above, where no tangent reaches
            break
        rows = np.vstack([rows, _rows(_touching(q, y)[None], 1.0)])
    return None


def _rows(points: np.ndarray, weight: float) -> np.ndarray:
    return np.array(halfspace(list(points.T), np.full(len(points), weight))).T


def _touching(q: np.ndarray, y: float) -> np.ndarray:
    """Where to put a tangent that cuts off (q, y): towards q, at about its height."""
    return q * np.sqrt(max(y, 1 / 16) / (q @ q))


def hard_query(site: Site, kept: list[int], b: int) -> Vector:
    """A query at which the walk is stuck, and which is as near to the rival b as floats can find.

    The queries with |q| ≥ ratio·|q−b| form a ball. So the stuck query nearest to its centre has a ratio at least as
    large, if any has, and that projection is repeated. For a step above 0, the stuck region is replaced by a polyhedron
    inside it. The result is measured from the site, and is stuck in exact arithmetic: at worst, it is the site itself.
    """

    def is_stuck(q: Vector) -> bool:
        return not any(site.beats(t, q, site.step) for t in kept)

    if is_stuck(site.offset(b)):
        return site.offset(b)
    floats, unit = site.scaled_offsets([b, *kept])
    with np.errstate(all="ignore"):
        proposal = _proposal(floats[0], floats[1:], round_to_nearest(site.step_weight))
    query = [mpq(x) * unit for x in proposal.tolist()]
    return query if is_stuck(query) else [mpq(0)] * site.d


def _proposal(rival: np.ndarray, entries: np.ndarray, step_weight: float) -> np.ndarray:
    query, ratio = np.zeros_like(rival), 0.0
    for _ in range(_HARD_QUERY_ROUNDS):
        centre = rival / (1 - 1 / max(ratio, _LEAST_RATIO) ** 2) if ratio else rival
        normals = 2 * (entries - step_weight * query)  # G(t), with |q|² replaced by its tangent at the last query
        bounds = _INSIDE * np.square(entries).sum(axis=1) - step_weight * (query @ query)
        try:
            found = centre + _shortest(-normals, normals @ centre - bounds)
        except (ValueError, RuntimeError):  # an overflow, or no convergence
            break
        better = float(np.linalg.norm(found) / np.linalg.norm(found - rival))
        if not ratio < better < np.inf:
            break
        query, ratio = found, better
    return query


def _shortest(normals: np.ndarray, bounds: np.ndarray) -> np.ndarray:
    """The shortest x with normals·x ≥ bounds, by Lawson and Hanson's reduction to non-negative least squares."""
    matrix = np.vstack([normals.T, bounds])
    target = np.eye(1, len(matrix), len(matrix) - 1)[0]
    residual = matrix @ nnls(matrix, target)[0] - target
    return -residual[:-1] / residual[-1]
