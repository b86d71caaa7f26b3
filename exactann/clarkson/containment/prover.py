"""Prove one site's list right for every query, or find a query at which it fails, or grow it until it is right.

In a few dimensions one fan covers all the rivals. The compiled `Clipper` finds it, or `RationalClipper` does where
doubles are unsure. In more dimensions, and for any rival that a fan leaves open, `decide_one` takes one at a time.
"""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import TypeVar, cast

import numpy as np
from gmpy2 import mpq

from exactann.arithmetic.unsure import UNSURE
from exactann.clarkson.containment.cutting_planes import Clipper, Growth
from exactann.clarkson.containment.rational import RationalClipper
from exactann.clarkson.containment.single_rival import Multipliers, decide_one, find_multipliers
from exactann.clarkson.containment.sites import MAX_DIMENSION, FailingQuery, NormalFan, Site, Sites
from exactann.runtime.threads import checkpoint

T = TypeVar("T")
AnyClipper = Clipper | RationalClipper

FAN_DIMENSIONS = 4
"""In more dimensions than this, a fan with tangents has too many bases."""

_FEW = 2  # so few rivals are quicker to decide one at a time

# Values of `Growth.gap`. A large gap saves tangents, and so bases, and hardly lengthens a new list. A small one adds
# fewer sites to a list that is being repaired.
_NEW_LIST_GAP, _REPAIR_GAP = 0.45, 0.1


@dataclass
class ListProof:
    """A list, with the proof that it is right.

    Each rival has a proof of its own in `singles`, or is covered by the fan. With no fan, the rest are on the list.
    """

    kept: list[int]
    fan: NormalFan | None = None
    singles: dict[int, Multipliers | NormalFan] = field(default_factory=dict)


def has_fans(d: int, eps: mpq) -> bool:
    """Whether a site's work is one polytope, and not a linear program for each rival. eps = 0 needs no tangents."""
    return d <= (FAN_DIMENSIONS if eps else MAX_DIMENSION)


def pair_seconds(pairs: float, d: int) -> float:
    """About the time for pairs of sites that each need a linear program. It needs no sample to be timed."""
    return pairs * (2e-3 + 1e-5 * d * d)


class Prover:
    """Decides and builds the list of any of the sites, at one eps and step. Each thread needs its own.

    Sites are named by their positions in `sites`. `convex` asks for the containment on all of y ≥ |q|², and not just Ψ.
    """

    def __init__(self, sites: Sites, eps: mpq, step: mpq, convex: bool = False) -> None:
        self.sites, self.eps, self.step, self.convex = sites, eps, step, convex
        self._has_fans = has_fans(sites.d, eps) and len(sites) > 1

    def site(self, index: int) -> Site:
        return Site(self.sites, index, self.eps, self.step, self.convex)

    @cached_property
    def convex_variant(self) -> "Prover":
        return Prover(self.sites, self.eps, self.step, convex=True)

    def decide(self, index: int, kept: list[int], exempt: Collection[int] = ()) -> ListProof | FailingQuery:
        """The verdict on a list of distinct other sites. Nothing is claimed about those that are `exempt`."""
        settled = {index, *exempt, *(kept if self.step <= self.eps else ())}  # then G(t) ⊆ H(t)
        if self._has_fans and len(self.sites) - len(settled) > _FEW:
            return self._filter_then_exact(lambda clipper: self._decide_by_fan(clipper, index, kept, exempt))
        rivals = [b for b in self.site(index).neighbours(len(self.sites)) if b not in settled]
        return self.decide_singly(index, kept, rivals)

    def decide_singly(self, index: int, kept: list[int], rivals: list[int]) -> ListProof | FailingQuery:
        """The verdict on just these rivals, each with a proof of its own."""
        proof = ListProof(kept)
        return _add_singles(self.site(index), proof, rivals) or proof

    def grow(self, index: int) -> ListProof:
        """A short list that is right. For this and the methods below, the step must not exceed eps."""
        if not self._has_fans:
            return self._grow_by_singles(index, [])
        return self._filter_then_exact(lambda clipper: _grown(clipper, index, [], _NEW_LIST_GAP))

    def facets(self, index: int) -> ListProof:
        """For eps = 0: the list of just those sites whose Voronoi cells share a facet with this one's."""
        if not self._has_fans:
            return ListProof([])

        def without_diagonals(clipper: AnyClipper) -> ListProof | int:
            proof = _grown(clipper, index, [], _NEW_LIST_GAP)
            if not isinstance(proof, ListProof) or not isinstance(facets := clipper.facets(), list):
                return UNSURE
            return proof if len(facets) == len(proof.kept) else _grown(clipper, index, facets, _NEW_LIST_GAP)

        return self._filter_then_exact(without_diagonals)

    def additions(self, index: int, kept: list[int]) -> list[int]:
        """A few more sites, with which a list is right."""
        if not self._has_fans:
            return self._grow_by_singles(index, kept).kept[len(kept) :]
        grown: ListProof = self._filter_then_exact(lambda clipper: _grown(clipper, index, kept, _REPAIR_GAP))
        return self.pruned(index, sorted(set(grown.kept).difference(kept)), kept, _REPAIR_GAP)

    def pruned(self, index: int, pool: list[int], kept: Sequence[int] = (), gap: float = _NEW_LIST_GAP) -> list[int]:
        """A part of `pool` that is enough, with `kept`; or all of it, if no part is found to be."""

        def prune(clipper: AnyClipper) -> list[int] | int:
            needed = pool
            for half in (slice(0), slice(0, None, 2), slice(1, None, 2)):  # start from none, and then from each half
                if not needed:
                    break
                outcome = clipper.clip(index, [*kept, *needed[half]], Growth(gap, needed))
                if outcome == UNSURE:
                    return UNSURE
                if outcome is None and not clipper.violators():
                    needed = np.setdiff1d(clipper.listed(), kept).tolist()
            return needed

        return self._filter_then_exact(prune) if self._has_fans else pool

    def _filter_then_exact(self, work: Callable[[AnyClipper], T | int]) -> T:
        """Do some work with the compiled clipper, and again in rationals if it returns UNSURE."""
        checkpoint()
        found = work(self._compiled)
        return cast(T, work(self._rational) if found == UNSURE else found)

    @cached_property
    def _compiled(self) -> Clipper:
        return Clipper(self.sites, self.eps, self.step, self.convex)

    @cached_property
    def _rational(self) -> RationalClipper:
        return RationalClipper(self.sites, self.eps, self.step)

    def _decide_by_fan(
        self, clipper: AnyClipper, index: int, kept: list[int], exempt: Collection[int]
    ) -> ListProof | FailingQuery | int:
        """Rivals that the polytope cannot settle are decided singly, and are then exempt from it."""
        proof, failure = ListProof(kept), clipper.clip(index, kept, exempt=exempt)
        while failure is None and (violators := clipper.violators()):
            failure = _add_singles(self.site(index), proof, violators)
            failure = failure or clipper.recheck_without([*exempt, *proof.singles])
        return failure or ListProof(kept, clipper.fan(), proof.singles)

    def _grow_by_singles(self, index: int, kept: list[int]) -> ListProof:
        """Take the rivals from the nearest outwards, and list each one that no multipliers cover."""
        site, proof = self.site(index), ListProof(list(kept))
        for b in site.neighbours(len(self.sites)):
            checkpoint()
            if b in kept:
                continue
            found = find_multipliers(site, proof.kept, b)
            if isinstance(found, dict):
                proof.singles[b] = found
            else:
                proof.kept.append(b)
        return proof


def _grown(clipper: AnyClipper, index: int, given: list[int], gap: float) -> ListProof | int:
    """A right list of some of the `given` sites and whichever others they need; or UNSURE."""
    if clipper.clip(index, given, Growth(gap)) == UNSURE:
        return UNSURE
    fan = clipper.fan()
    return ListProof(fan.sites, fan)


def _add_singles(site: Site, proof: ListProof, rivals: list[int]) -> FailingQuery | None:
    """Add a proof for each of these rivals, or return the first failing query."""
    for b in rivals:
        checkpoint()
        found = decide_one(site, proof.kept, b)
        if isinstance(found, FailingQuery):
            return found
        proof.singles[b] = found
    return None
