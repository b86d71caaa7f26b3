"""Decide ∩G ∩ Ψ ⊆ H(b) for one site b, on the surface itself. It ends with a proof or a failing query.

X = ∩G ∖ H(b) is convex, so it misses Ψ only by lying under it, which multipliers prove, or over it, which a fan proves.
"""

from dataclasses import dataclass

from gmpy2 import mpq

from exactann.clarkson import proposals
from exactann.clarkson.fans import Fan, RationalPolytope
from exactann.clarkson.formulas import apollonius, boundary_height, boundary_row, multiplier_terms
from exactann.clarkson.projection import onto_cone, onto_polyhedron
from exactann.clarkson.sites import Site
from exactann.predicates.formulas import Vector, dot, squared_distance, squared_norm

Multipliers = dict[int, mpq]
Lifted = list[mpq]  # (q, y)

_ON_SURFACE = mpq(0)


@dataclass
class Failure:
    """At the query q, measured from the site, the walk is stuck although `better` is nearer by more than 1 + eps."""

    q: Vector
    better: int
    height: mpq = _ON_SURFACE
    """For the convex test only: how far over Ψ the failing point is."""


def decide_one(site: Site, kept: list[int], b: int) -> Multipliers | Fan | Failure:
    found = under(site, kept, b)
    if isinstance(found, dict):
        return found
    outside, above = found
    if above is None:  # eps = 0: far enough out, no step is an improvement, or else the query fails as it stands
        q = outside[:-1]
        while not site.fails_at(q, kept, b):
            q = [2 * x for x in q]
        return Failure(q, b)
    if _height(outside) <= 0:
        return _crossing(site, kept, b, above, outside)
    if site.convex:
        return Failure(outside[:-1], b, _height(outside))
    if site.fails_at(outside[:-1], kept, b):  # always so at step 0, where no G depends on y
        return Failure(outside[:-1], b)
    return _over(site, kept, b, outside)


def under(site: Site, kept: list[int], b: int) -> Multipliers | tuple[Lifted, Lifted | None]:
    """Multipliers, if there are any. If not, a point of X and, for eps > 0, a point of its closure strictly over Ψ."""
    proposed = proposals.multipliers(site, kept, b)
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
    kept, values = [site.offset(t) for t in multipliers], list(multipliers.values())
    return min(*multiplier_terms(site.offset(b), kept, values, site.weight, site.step_weight), *values) >= 0


def _over(site: Site, kept: list[int], b: int, above: Lifted) -> Fan | Failure:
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


def _crossing(site: Site, kept: list[int], b: int, above: Lifted, below: Lifted) -> Failure:
    """Bisect a segment of ∩G that crosses Ψ strictly outside H(b).

    A point under Ψ stays in ∩G when raised to Ψ, and close to the crossing it stays outside H(b) too.
    """
    while not site.fails_at(below[:-1], kept, b):
        middle = [(x + z) / 2 for x, z in zip(above, below, strict=True)]
        above, below = (middle, below) if _height(middle) > 0 else (above, middle)
    return Failure(below[:-1], b)


def _height(point: Lifted) -> mpq:
    """How far a point is over Ψ."""
    return point[-1] - squared_norm(point[:-1])
