"""Prove one site's list right for every query, or find a query at which it fails, or grow it until it is right.

A proposal counts only once it passes the exact test. Otherwise the polytope is cut again in integers.
"""

from collections.abc import Collection
from dataclasses import dataclass, field

import numpy as np
from gmpy2 import isqrt, mpq

from exactann.arithmetic.numbers import binary_exponent
from exactann.clarkson import proposals
from exactann.clarkson.fans import Fan, Polytope, covering_vertices
from exactann.clarkson.single import Failure, Multipliers, decide_one, under
from exactann.clarkson.sites import Site
from exactann.predicates.formulas import Vector, dot, squared_norm

FAN_DIMENSIONS = 4
"""In more dimensions than this, a fan has too many bases, and each other site gets a proof of its own."""

_FEW = 2  # sites that are quicker to take one by one
_EXCEPTIONS = 8  # to a proposed fan, before it is quicker to cut a new one


@dataclass
class Proof:
    """Each other site has a proof of its own or is covered by the fan; with no fan, it is on the list."""

    kept: list[int]
    fan: Fan | None = None
    singles: dict[int, Multipliers | Fan] = field(default_factory=dict)


def decide(site: Site, kept: list[int], exempt: Collection[int] = ()) -> Proof | Failure:
    """The verdict on a list of distinct other sites. Nothing is claimed about those that are `exempt`."""
    settled = {site.index, *exempt, *(kept if site.step <= site.eps else ())}  # then G(t) ⊆ H(t)
    if site.d <= FAN_DIMENSIONS and len(site.sites) - len(settled) > _FEW:
        return by_fan(site, kept, False, exempt)[0]
    proof = Proof(kept)
    for b in site.neighbours(len(site.sites)):
        if b not in settled:
            found = decide_one(site, kept, b)
            if isinstance(found, Failure):
                return found
            proof.singles[b] = found
    return proof


def greedy(site: Site) -> Proof:
    """A short list: add what violates, then prune. The step must not exceed eps."""
    if site.d <= FAN_DIMENSIONS and len(site.sites) > 1:
        proof = by_fan(site, site.neighbours(site.d + 1), True)[0]
        assert isinstance(proof, Proof)
        return proof
    proof = Proof([])
    for b in site.neighbours(len(site.sites)):
        found = under(site, proof.kept, b)
        if isinstance(found, dict):
            proof.singles[b] = found
        else:
            proof.kept.append(b)
    return proof


def by_fan(site: Site, kept: list[int], grow: bool, exempt: Collection[int] = ()) -> tuple[Proof | Failure, np.ndarray]:
    """The verdict on all other sites at once, and the vertices that it rests on."""
    proposal = proposals.fan(site, kept, grow)
    tangents: list[Vector] = []
    if isinstance(proposal, Fan):
        vertices = covering_vertices(proposal, site)
        if vertices is not None:
            kept, tangents = proposal.sites if grow else kept, proposal.tangents
            violators = site.violators(vertices, exempt)
            if not violators:
                return Proof(kept, proposal), vertices
            if not grow and (site.convex or len({b for _, b in violators}) <= _EXCEPTIONS):
                return _except(site, Proof(kept, proposal), vertices[[i for i, _ in violators]], exempt), vertices
    elif proposal is not None:
        (b,) = site.sites.nearest(np.array([proposal], object) + site.place, exempt)
        if b is not None and site.fails_at(proposal, kept, b):
            return Failure(proposal, b), np.empty(0)
    polytope = Polytope(site)
    for t in kept:
        polytope.add_site(t)
    for z in tangents:
        polytope.add_tangent(z)
    return _refine(polytope, kept, grow, set(exempt)), polytope.vertices


def _except(site: Site, proof: Proof, vertices: np.ndarray, exempt: Collection[int]) -> Proof | Failure:
    """Decide, one by one, each site whose H some of these vertices violate."""
    while violators := site.violators(vertices, {*exempt, *proof.singles}):
        for b in sorted({b for _, b in violators}):
            found = decide_one(site, proof.kept, b)
            if isinstance(found, Failure):
                return found
            proof.singles[b] = found
    return proof


def _refine(polytope: Polytope, kept: list[int], grow: bool, exempt: set[int]) -> Proof | Failure:
    """Deal with each violating vertex, by a tangent, a new site on the list, or a proof for that one site.

    It ends: tangents are spaced apart on a bounded part of Ψ, and each other move uses up a site.
    """
    site, singles = polytope.site, {}
    low = 1 - proposals.closeness(site, grow)
    while polytope.fresh.any():
        vertices, cuts = polytope.vertices[polytope.fresh], list[list[int]]()
        polytope.fresh[:] = False
        decided = set(exempt)
        for i, b in site.violators(vertices, exempt):
            *q, y, w = vertex = vertices[i].tolist()
            if any(dot(row, vertex) < 0 for row in cuts):
                continue
            if site.eps and y * w < low * squared_norm(q):
                query = [mpq(x, w) for x in q]
                if not grow and site.fails_at(query, kept, b):
                    return Failure(query, b)
                cuts.append(polytope.add_tangent(_touching(query, max(mpq(y, w), (site.near / 4) ** 2))))
            elif grow:
                cuts.append(polytope.add_site(b))
            elif b not in exempt:
                found = decide_one(site, kept, b)
                if isinstance(found, Failure):
                    return found
                singles[b] = found
                exempt.add(b)
        if exempt != decided:  # a vertex that stays may violate a second site
            polytope.fresh[:] = True
    fan = polytope.fan()
    return Proof(fan.sites if grow else kept, fan, singles)


def _touching(q: Vector, y: mpq) -> Vector:
    """A short point towards q, at about the height y. Its tangent cuts off (q, y), which is well under Ψ."""
    last_place = mpq(2) ** (binary_exponent(y) // 2 - proposals.TANGENT_BITS)
    scale = y / (squared_norm(q) * last_place**2)
    return [isqrt(scale * x * x // 1) * last_place * (1 if x > 0 else -1) for x in q]
