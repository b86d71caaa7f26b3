"""The slides' loop: sample by weight, test the containment, and double the weights of what a violating point calls for.

Those sites meet every valid list. So if a list of c sites exists, its weight outgrows the total unless the loop ends.
"""

import math
from typing import NamedTuple

import numpy as np

from exactann.arithmetic.numbers import root_up
from exactann.clarkson.containment.prover import ListProof, Prover
from exactann.clarkson.containment.sites import FailingQuery, Site
from exactann.clarkson.formulas import doubling_bound, guard, sample_size, slack, vertex_square
from exactann.predicates.formulas import squared_norm
from exactann.runtime.threads import checkpoint

_PATIENCE = 4  # rounds for each doubling allowed; a round passes the guard more often than not


class Guess(NamedTuple):
    """The work spent on one guess c at the shortest list."""

    c: int
    sample: int
    rounds: int
    doublings: int
    bound: int
    """If a list of c sites exists, the doublings cannot pass this."""


def reweight(prover: Prover, index: int, random: np.random.Generator) -> tuple[ListProof, list[Guess]]:
    """A list of O(c·d·log 2c) sites, or of all others where a sample would be that large; and the guesses at c.

    Both the list and c are for the convex test.
    """
    search = _Search(Prover(prover.sites, prover.eps, prover.step, convex=True), index, random)
    guesses, c = [], 1
    while (size := sample_size(c, prover.sites.d, c.bit_length())) < len(search.others):
        proof, guess = search.attempt(c, size)
        guesses.append(guess)
        if proof is not None:
            return proof, guesses
        c *= 2
    return ListProof(search.others.tolist()), guesses


class _Search:
    def __init__(self, prover: Prover, index: int, random: np.random.Generator) -> None:
        self.prover, self.index, self.random = prover, index, random
        self.others = np.delete(np.arange(len(prover.sites)), index)
        self.called_for: list[np.ndarray] = []  # by each violating point so far: it refutes a sample that has none

    def attempt(self, c: int, size: int) -> tuple[ListProof | None, Guess]:
        """Draw samples of this size until one is right, or the doublings show that c is too small."""
        bound = math.floor(doubling_bound(c, math.log(len(self.others))))
        log_weights, total_weight = np.zeros(len(self.prover.sites), int), len(self.others)
        rounds = doublings = 0
        while doublings <= bound and rounds <= _PATIENCE * bound:
            checkpoint()
            rounds += 1
            found = self._test(self._sample(log_weights, size))
            if isinstance(found, ListProof):
                return found, Guess(c, size, rounds, doublings, bound)
            weight = sum(1 << k for k in log_weights[found].tolist())
            if guard(weight, total_weight, c) >= 0:
                log_weights[found] += 1
                total_weight += weight
                doublings += 1
        return None, Guess(c, size, rounds, doublings, bound)

    def _sample(self, log_weights: np.ndarray, size: int) -> np.ndarray:
        """A mask of the sites that are drawn."""
        chances = np.exp2(log_weights[self.others] - log_weights.max())
        sampled = np.zeros(len(log_weights), bool)
        sampled[self.random.choice(self.others, size, p=chances / chances.sum())] = True
        return sampled

    def _test(self, sampled: np.ndarray) -> ListProof | np.ndarray:
        """The proof that a sample is right, or else some sites that it lacks, of which every right list has one."""
        for needed in self.called_for:
            if not sampled[needed].any():
                return needed
        found = self.prover.decide(self.index, np.flatnonzero(sampled).tolist())
        if isinstance(found, ListProof):
            return found
        self.called_for.append(_cutting(self.prover.site(self.index), found))
        return self.called_for[-1]


def _cutting(site: Site, failure: FailingQuery) -> np.ndarray:
    """The sites t whose G(t) does not hold at a violating point."""
    q, y = failure.q, squared_norm(failure.q) + failure.height
    radius = root_up(vertex_square(q, y, site.step_weight))
    inside = site.sites.search.query_ball_point(np.array(q, object) + site.place, radius)
    return np.array([t for t in inside if slack(site.g(t), q, y) < 0], np.intp)
