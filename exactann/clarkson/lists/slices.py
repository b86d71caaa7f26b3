"""Clarkson's size bound as a construction: slices of height, with Dudley's approximation of a cross-section in each.

Each centre of a grid on a cube keeps at most d sites, whoever projects it, so the bound holds for every proposal.
A slice with no more sites than the bound keeps them all. The union is pruned, which can only shorten it.
"""

import bisect
import functools
from collections.abc import Iterator
from itertools import product
from typing import NamedTuple

import numpy as np
from gmpy2 import isqrt, mpq

from exactann.arithmetic.numbers import binary_exponent, round_to_nearest
from exactann.clarkson import formulas
from exactann.clarkson.containment import single_rival
from exactann.clarkson.containment.prover import ListProof, Prover
from exactann.clarkson.containment.single_rival import onto_polyhedron
from exactann.clarkson.containment.sites import Site
from exactann.predicates.formulas import squared_norm
from exactann.runtime.threads import checkpoint


class Slice(NamedTuple):
    """Of the sites that matter for queries with bottom ≤ |q − s|² ≤ top, `kept` are enough."""

    bottom: mpq
    top: mpq
    candidates: int
    kept: set[int]
    bound: int


def sliced(prover: Prover, index: int) -> ListProof:
    """The union of the slices' lists, pruned. Floats project first; if the exact test refutes them, rationals do."""
    for exactly in (False, True):
        union = sorted({t for part in slices(prover.site(index), exactly) for t in part.kept})
        found = prover.decide(index, prover.pruned(index, union))
        if isinstance(found, ListProof):
            return found
    raise AssertionError("the slices' lists fail, against the lemma")


def slices(site: Site, exactly: bool) -> Iterator[Slice]:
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
            yield _dudley(site, members, bottom, top, exactly)
        bottom = top


def cells(d: int, radius: mpq, gap: mpq) -> int:
    """The least m ≥ 1 that `formulas.cells_squared` allows."""
    return int(isqrt(max(-(-formulas.cells_squared(d, radius, gap) // 1) - 1, 0))) + 1


def _dudley(site: Site, members: list[int], bottom: mpq, top: mpq, exactly: bool) -> Slice:
    """Project each centre onto the cross-section of ∩G at the top, and keep the sites that carry the projection."""
    last_place = mpq(2) ** (binary_exponent(top) // 2 - 8)
    radius = (isqrt(top // last_place**2) + 1) * last_place
    m = cells(site.d, radius, formulas.slice_gap(bottom, top, site.weight, site.step_weight))
    bound = formulas.slice_size_bound(site.d, m)
    if len(members) <= bound:
        return Slice(bottom, top, len(members), set(members), bound)
    rows = [([-x / radius for x in g[:-2]], (g[-2] * top + g[-1]) / radius**2) for g in map(site.g, members)]
    rounded = np.array([[*map(round_to_nearest, normal), round_to_nearest(offset)] for normal, offset in rows])
    kept: set[int] = set()
    for centre in _centres(site.d, m):
        checkpoint()
        carriers = None if exactly else single_rival.supports(rounded[:, :-1], rounded[:, -1], centre / m)
        if carriers is None:
            carriers = list(onto_polyhedron(list(rows), [mpq(x, m) for x in centre.tolist()])[0])
        kept.update(members[i] for i in carriers)
    assert len(kept) <= bound
    return Slice(bottom, top, len(members), kept, bound)


@functools.lru_cache(maxsize=4)
def _centres(d: int, m: int) -> np.ndarray:
    """m times the centres of the m^(d−1) cells on each face of the cube [−2, 2]^d."""
    face = product(range(2 - 2 * m, 2 * m, 4), repeat=d - 1)
    return np.array([(*x[:axis], side, *x[axis:]) for x in face for axis in range(d) for side in (-2 * m, 2 * m)])
