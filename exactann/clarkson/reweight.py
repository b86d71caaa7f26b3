"""The slides' loop: sample by weight, test the containment, and double the weights of what a violating point calls for.

Those sites meet every valid list. So if a list of c sites exists, its weight outgrows the total unless the loop ends.
"""

import math
from typing import NamedTuple

import numpy as np

from exactann.arithmetic.numbers import root_up
from exactann.clarkson.formulas import doubling_bound, guard, sample_size, slack, vertex_square
from exactann.clarkson.prover import Proof, Prover
from exactann.clarkson.single import Failure
from exactann.clarkson.sites import Site
from exactann.clarkson.workers import check_stop
from exactann.predicates.formulas import squared_norm

_PATIENCE = 4  # rounds for each doubling allowed; a round passes the guard more often than not


class Guess(NamedTuple):
    """The work spent on one guess c at the shortest list."""

    c: int
    sample: int
    rounds: int
    doublings: int
    bound: int
    """If a list of c sites exists, the doublings cannot pass this."""


def reweight(prover: Prover, index: int, random: np.random.Generator) -> tuple[Proof, list[Guess]]:
    """A list of O(c·d·log 2c) sites, or of all others where a sample would be that large; and the guesses at c.

    Both the list and c are for the convex test.
    """
    prover = Prover(prover.sites, prover.eps, prover.step, convex=True)
    site, others = prover.site(index), np.delete(np.arange(len(prover.sites)), index)
    called_for: list[np.ndarray] = []  # by each violating point so far, which serves any sample that misses them
    guesses, c = list[Guess](), 1
    while (size := sample_size(c, site.d, c.bit_length())) < len(others):
        bound = math.floor(doubling_bound(c, math.log(len(others))))
        doubled, total, rounds, doublings = np.zeros(len(site.sites), int), len(others), 0, 0
        while doublings <= bound and rounds <= _PATIENCE * bound:
            check_stop()
            rounds += 1
            chances = np.exp2(doubled[others] - doubled.max())
            sampled = np.zeros(len(site.sites), bool)
            sampled[random.choice(others, size, p=chances / chances.sum())] = True
            violators = next((members for members in called_for if not sampled[members].any()), None)
            if violators is None:
                found = prover.decide(index, np.flatnonzero(sampled).tolist())
                if isinstance(found, Proof):
                    return found, [*guesses, Guess(c, size, rounds, doublings, bound)]
                called_for.append(violators := _cutting(site, found))
            weight = sum(1 << k for k in doubled[violators].tolist())
            if guard(weight, total, c) >= 0:
                doubled[violators] += 1
                total, doublings = total + weight, doublings + 1
        guesses.append(Guess(c, size, rounds, doublings, bound))
        c *= 2
    return Proof(others.tolist()), guesses


def _cutting(site: Site, failure: Failure) -> np.ndarray:
    """The sites t whose G(t) does not hold at a violating point."""
    q, y = failure.q, squared_norm(failure.q) + failure.height
    radius = root_up(vertex_square(q, y, site.step_weight))
    inside = site.sites.search.query_ball_point(np.array(q, object) + site.place, radius)
    return np.array([t for t in inside if slack(site.g(t), q, y) < 0], np.intp)
