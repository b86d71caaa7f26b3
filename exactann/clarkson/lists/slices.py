"""Clarkson's bound on a list's size, as a construction: Dudley's approximation in each of a series of slices.

A *slice* is the part of Ψ between two heights, whose ratio is fixed by eps. At the top of a slice, the cross-section of
∩G is a convex body. Dudley's method projects onto it the centres of a grid on a cube around it, and keeps the at most d
sites whose G *carry* each projection. Those sites are enough for the whole slice. The union over the slices is pruned,
which can only shorten it.

A kernel projects in doubles, by a dual active-set method that asks the kd-tree for the most violated G. It keeps at
most d sites for each centre whatever it rounds, so the bound on the size holds. If the exact test refutes its list,
`exact_slices` projects in rationals.

References: Clarkson, "An algorithm for approximate closest-point queries" (1994). Dudley, "Metric entropy of some
classes of sets with differentiable boundaries" (1974). Goldfarb and Idnani, "A numerically stable dual method for
solving strictly convex quadratic programs" (1983).
"""

import bisect
import functools
import math
from collections.abc import Iterator
from itertools import product
from typing import NamedTuple

import numpy as np
from gmpy2 import isqrt, log2, mpq

from exactann.arithmetic.numbers import binary_exponent
from exactann.clarkson import formulas
from exactann.clarkson.containment.cutting_planes import BallSearch, ball_search, find_sites, found_site
from exactann.clarkson.containment.prover import ListProof, Prover
from exactann.clarkson.containment.single_rival import onto_polyhedron
from exactann.clarkson.containment.sites import Site
from exactann.predicates.formulas import squared_norm
from exactann.runtime.jit import inline, kernel, signed
from exactann.runtime.threads import checkpoint

_PROJECTIONS_AT_ONCE = 1 << 17  # between two checks for Ctrl-C
_MOST_STEPS = 64  # sites that may enter the active set of one projection; rounding could otherwise make it cycle
_NEGLIGIBLE = 2.0**-30  # a violation that is relatively smaller than this is ignored


class Slice(NamedTuple):
    """Of the sites that matter for queries with bottom ≤ |q − s|² ≤ top, `kept` are enough."""

    bottom: mpq
    top: mpq
    candidates: int
    kept: set[int]
    bound: int


def sliced(prover: Prover, index: int) -> ListProof:
    """The union of the slices' lists, pruned."""
    for union in (proposed_union, exact_union):
        found = prover.decide(index, prover.pruned(index, union(prover.site(index))))
        if isinstance(found, ListProof):
            return found
    raise AssertionError("the slices' lists fail, against the lemma")


def cells(d: int, radius: mpq, gap: mpq) -> int:
    """The least m ≥ 1 that `formulas.cells_squared` allows."""
    return int(isqrt(max(-(-formulas.cells_squared(d, radius, gap) // 1) - 1, 0))) + 1


@functools.lru_cache(maxsize=4)
def _centres(d: int, m: int) -> np.ndarray:
    """m times the centres of the m^(d−1) cells on each face of the cube [−2, 2]^d."""
    face = list(product(range(2 - 2 * m, 2 * m, 4), repeat=d - 1))
    return np.array([(*x[:axis], side, *x[axis:]) for axis in range(d) for side in (-2 * m, 2 * m) for x in face])


# In rationals.


def exact_union(site: Site) -> list[int]:
    return sorted({t for part in exact_slices(site) for t in part.kept})


def exact_slices(site: Site) -> Iterator[Slice]:
    """The slices in which some site matters, from the lowest up."""
    others = site.neighbours(len(site.sites))
    if not others:
        return
    squares = [squared_norm(site.offset(b)) for b in others]
    starts, stops = zip(*(formulas.matters_between(square, site.eps) for square in squares), strict=True)
    ratio, bottom = formulas.slice_ratio(site.weight, site.step_weight), formulas.first_height(squares[0])
    while bottom < stops[-1]:
        checkpoint()
        top = ratio * bottom
        if members := others[bisect.bisect_right(stops, bottom) : bisect.bisect_left(starts, top)]:
            yield _dudley(site, members, bottom, top)
        bottom = top


def _dudley(site: Site, members: list[int], bottom: mpq, top: mpq) -> Slice:
    """Project each centre onto the cross-section of ∩G at the top, and keep the sites that carry the projection."""
    last_place = mpq(2) ** (binary_exponent(top) // 2 - 8)
    radius = (isqrt(top // last_place**2) + 1) * last_place
    m = cells(site.d, radius, formulas.slice_gap(bottom, top, site.weight, site.step_weight))
    bound = formulas.slice_size_bound(site.d, m)
    if len(members) <= bound:  # all of them fit in the bound
        return Slice(bottom, top, len(members), set(members), bound)
    rows = [([-x / radius for x in g[:-2]], (g[-2] * top + g[-1]) / radius**2) for g in map(site.g, members)]
    kept: set[int] = set()
    for centre in _centres(site.d, m):
        checkpoint()
        carriers, _, _ = onto_polyhedron(list(rows), [mpq(x, m) for x in centre.tolist()])
        kept.update(members[i] for i in carriers)
    assert len(kept) <= bound
    return Slice(bottom, top, len(members), kept, bound)


# In doubles.


class _Projection(NamedTuple):
    """The state of one projection. Points are measured from the site, and G(t) says 2⟨t,z⟩ ≤ |t|² + α′·top."""

    point: np.ndarray  # (d,): z, the projection onto the active G
    carriers: np.ndarray  # (d + 1,): the sites of the active G, and then the one that is entering
    offsets: np.ndarray  # (d + 1, d): their t
    multipliers: np.ndarray  # (d + 1,): z is the centre less the sum of these times the offsets
    system: np.ndarray  # (d, d + 1): room for the normal equations
    direction: np.ndarray  # (d,): the part of the entering offset that is normal to the others
    previous: np.ndarray  # (d,): the carriers of the last centre, which are likely to carry this one too

    @classmethod
    def start(cls, d: int, site: int) -> "_Projection":
        return cls(
            point=np.empty(d),
            carriers=np.empty(d + 1, np.intp),
            offsets=np.empty((d + 1, d)),
            multipliers=np.empty(d + 1),
            system=np.empty((d, d + 1)),
            direction=np.empty(d),
            previous=np.full(d, site),  # its own G always holds
        )


def proposed_union(site: Site) -> list[int]:
    """The sites that carry the projections in all the slices; or all the others, if one slice's bound allows that."""
    sites, d = site.sites, site.d
    ratio = formulas.slice_ratio(site.weight, site.step_weight)
    m = cells(d, mpq(1), formulas.slice_gap(1 / ratio, 1, site.weight, site.step_weight))  # the same at any height
    if len(sites) - 1 <= formulas.slice_size_bound(d, m):
        return [t for t in range(len(sites)) if t != site.index]
    lowest = formulas.first_height(squared_norm(site.offset(site.neighbours(1)[0])))
    _, highest = formulas.matters_between(sites.diameter_squared, site.eps)
    bottoms = np.exp2(np.arange(*(float(log2(x)) for x in (lowest, highest, ratio))))
    tops, centres = bottoms * float(ratio), _centres(d, m) / m
    projection = _Projection.start(d, site.index)
    search, is_kept = ball_search(sites.tree, np.empty(d)), np.zeros(len(sites), bool)
    at_once = _PROJECTIONS_AT_ONCE // len(centres) + 1
    for first in range(0, len(tops), at_once):
        checkpoint()
        some = tops[first : first + at_once]
        _mark_carriers(
            projection, search, sites.coordinates, site.index, centres, some, float(site.step_weight), is_kept
        )
    return np.flatnonzero(is_kept).tolist()


@kernel
def _mark_carriers(
    projection: _Projection,
    search: BallSearch,
    coordinates: np.ndarray,
    site: int,
    centres: np.ndarray,
    tops: np.ndarray,
    step_weight: float,
    is_kept: np.ndarray,
) -> None:
    """Project each centre, scaled to each slice, and mark the sites that carry it."""
    for top in tops:
        for centre in range(len(centres)):
            for axis in range(centres.shape[1]):
                projection.point[axis] = centres[centre, axis] * math.sqrt(top)
            for i in range(_project(projection, search, coordinates, site, step_weight * top)):
                is_kept[projection.carriers[i]] = True
                projection.previous[i] = projection.carriers[i]


@inline
def _project(projection: _Projection, search: BallSearch, coordinates: np.ndarray, site: int, lift: float) -> int:
    """Move `point` to its projection onto all the G, where α′·top is `lift`. Return the number of carriers."""
    count = 0
    for _ in range(_MOST_STEPS):
        violation = 0.0
        for other in projection.previous:
            if not violation:
                violation = _violation(projection, coordinates, site, other, count, lift)
        if not violation:
            other = _most_violated(projection.point, search, coordinates, site, lift)
            violation = _violation(projection, coordinates, site, other, count, lift)
        if not violation:
            break
        count = _activate(projection, count, violation)
    return count


@inline
def _most_violated(point: np.ndarray, search: BallSearch, coordinates: np.ndarray, site: int, lift: float) -> int:
    """G(t) is violated where |t − z|² < |z|² − lift, so this is the nearest site to z in that ball; or else `site`."""
    square = -lift
    for axis in range(len(point)):
        search.probe.low[axis] = coordinates[site, axis, 0] + point[axis]
        square += point[axis] * point[axis]
    if square > 0 and find_sites(search, signed(1), square * (1 - _NEGLIGIBLE)):
        return found_site(search, 0)
    return site


@inline
def _violation(
    projection: _Projection, coordinates: np.ndarray, site: int, other: int, place: int, lift: float
) -> float:
    """Put a site in the place of the entering one. Return by how much ⟨t,z⟩ exceeds its limit, or 0."""
    projection.carriers[place] = other
    product, limit = 0.0, lift / 2
    for axis in range(len(projection.point)):
        offset = coordinates[other, axis, 0] - coordinates[site, axis, 0]
        offset += coordinates[other, axis, 1] - coordinates[site, axis, 1]
        projection.offsets[place, axis] = offset
        product += offset * projection.point[axis]
        limit += offset * offset / 2
    return product - limit if product > limit * (1 + _NEGLIGIBLE) else 0.0


@inline
def _activate(projection: _Projection, count: int, violation: float) -> int:
    """Move the point onto the entering G, dropping each carrier whose multiplier reaches 0. Return the new count."""
    offsets, multipliers, d = projection.offsets, projection.multipliers, len(projection.point)
    multipliers[count] = 0.0
    while True:
        square = _split_entering(projection, count)
        step, leaving = violation / square if count < d else math.inf, count
        for i in range(count):
            share = projection.system[i, count]
            if share > 0 and multipliers[i] < step * share:
                step, leaving = multipliers[i] / share, i
        if not step < math.inf:  # only rounding can cause this, since the G have the origin in common
            return count
        for axis in range(d):
            projection.point[axis] -= step * projection.direction[axis]
        for i in range(count):
            multipliers[i] -= step * projection.system[i, count]
        multipliers[count] += step
        if leaving == count:
            return count + 1
        violation -= step * square
        for i in range(leaving, count):
            projection.carriers[i], multipliers[i] = projection.carriers[i + 1], multipliers[i + 1]
            for axis in range(d):
                offsets[i, axis] = offsets[i + 1, axis]
        count -= 1


@inline
def _split_entering(projection: _Projection, count: int) -> float:
    """Write the entering offset as the carriers' times `system[:, count]`, plus `direction`. Return |direction|²."""
    offsets, system, d = projection.offsets, projection.system, len(projection.point)
    for i in range(count):
        for j in range(count + 1):
            system[i, j] = 0.0
            for axis in range(d):
                system[i, j] += offsets[i, axis] * offsets[j, axis]
    for k in range(count):  # Gauss–Jordan elimination
        for j in range(count, k - 1, -1):
            system[k, j] /= system[k, k]
            for i in range(count):
                if i != k:
                    system[i, j] -= system[i, k] * system[k, j]
    square = 0.0
    for axis in range(d):
        part = offsets[count, axis]
        for i in range(count):
            part -= system[i, count] * offsets[i, axis]
        projection.direction[axis] = part
        square += part * part
    return square
