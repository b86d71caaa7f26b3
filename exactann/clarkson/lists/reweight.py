"""Clarkson's iterative reweighting, which finds a list within a logarithmic factor of the shortest.

Guess the size c of the shortest list. In each round, draw a sample of the sites by weight, and test it as a list. If it
fails at some point, the sites whose G cut that point off are a *demand*: every right list has one of them, and the
sample has none. If they weigh little (the *guard*), double their weights. Were there a list of c sites, its weight
would soon outgrow the total. So after too many doublings the guess is too small, and is doubled.

A demand refutes every sample that misses it. So a kernel plays the rounds against the demands found so far, and only a
sample that meets them all goes to the containment test. The weights are 1 unless they have been doubled, and only the
excess is stored. A demand's sites lie in a ball, which the kd-tree searches.

References: Clarkson, "Algorithms for polytope covering and approximation" (1993).
"""

import math
from typing import NamedTuple

import numpy as np
from gmpy2 import mpq

from exactann.arithmetic import filter
from exactann.arithmetic.bounds import gamma, input_error_at, pruning_slack, pruning_threshold, separation
from exactann.arithmetic.double_double import DoubleDouble, as_double_double
from exactann.arithmetic.numbers import round_up
from exactann.arithmetic.unsure import UNSURE
from exactann.clarkson.containment.cutting_planes import BallSearch, ball_search, find_sites, found_site
from exactann.clarkson.containment.prover import ListProof, Prover
from exactann.clarkson.containment.sites import FailingQuery, Site
from exactann.clarkson.formulas import doubling_bound, guard, sample_size, slack, vertex_square
from exactann.predicates.formulas import squared_norm
from exactann.runtime.jit import inline, kernel, unsigned
from exactann.runtime.simd import first_lane
from exactann.runtime.threads import checkpoint

_ROUNDS_PER_DOUBLING = 4  # the most that are allowed; a round passes the guard more often than not
_ROUNDS_AT_ONCE = 256  # between two checks for Ctrl-C
_WORD = 32  # demands to each word of `_Demands.bits`

# The weights are powers of two, and a sum of them is rounded fewer than 2^40 times. So a doubling that passes the guard
# by this factor passes it exactly. Lemma: separation_orders.
_GUARD_MARGIN = round_up(separation(gamma(2**40)))

_ROUNDS, _DOUBLINGS, _TOTAL = range(3)  # the entries of `_Weights.tallies`
_UNREFUTED, _PAUSED, _TOO_SMALL = range(3)  # how `_play` can end

_guard = inline(guard)


class Guess(NamedTuple):
    """The work spent on one guess c at the shortest list."""

    c: int
    sample: int
    rounds: int
    doublings: int
    bound: int
    """If a list of c sites exists, the doublings cannot pass this."""


class _Weights(NamedTuple):
    doubled: np.ndarray  # (n,): how often each site's weight has been doubled
    sums: np.ndarray  # (n + 1,): the Fenwick tree of the weights less 1, by which a site is drawn in O(log n) steps
    tallies: np.ndarray  # the rounds and the doublings so far, and the total weight


class _Demands(NamedTuple):
    """Demand k is the sites members[starts[k]:starts[k + 1]]."""

    starts: np.ndarray
    members: np.ndarray
    bits: np.ndarray  # (n, words): for each site, a bit for each demand that it meets

    def extended(self, sites: np.ndarray) -> "_Demands":
        """With one more demand. It takes over the array of bits."""
        word, bit = divmod(len(self.starts) - 1, _WORD)
        bits = self.bits if bit else np.column_stack([self.bits, np.zeros(len(self.bits), np.uint32)])
        bits[sites, word] |= 1 << bit
        return _Demands(np.append(self.starts, self.starts[-1] + len(sites)), np.append(self.members, sites), bits)


def reweight(prover: Prover, index: int, random: np.random.Generator) -> tuple[ListProof, list[Guess]]:
    """A list of O(c·d·log 2c) sites, or of all others where a sample would be that large; and the guesses at c.

    Both the list and c are for the convex test, which asks for the containment on all of y ≥ |q|².
    """
    prover, n = prover.convex_variant, len(prover.sites)
    site, search = prover.site(index), ball_search(prover.sites.tree, np.empty(prover.sites.d))
    demands = _Demands(np.zeros(1, np.intp), np.empty(0, np.intp), np.empty((n, 0), np.uint32))
    guesses, proof, c = [], None, 1
    while proof is None and (size := sample_size(c, site.d, c.bit_length())) < n - 1:
        bound = math.floor(doubling_bound(c, math.log(n)))
        weights = _Weights(np.zeros(n, np.int64), np.zeros(n + 1), np.array([0.0, 0.0, n]))
        sample, status = np.empty(size, np.intp), _PAUSED
        while proof is None:
            checkpoint()
            status = _play(weights, demands, sample, status == _UNREFUTED, c, bound, random)
            if status == _TOO_SMALL:
                break
            if status == _UNREFUTED:
                found = prover.decide(index, _nearest_first(site, sample))
                if isinstance(found, FailingQuery):
                    demands = demands.extended(_demand(site, search, found))
                else:
                    proof = found if found.fan is None or found.singles else ListProof(found.fan.sites, found.fan)
        guesses.append(Guess(c, size, int(weights.tallies[_ROUNDS]), int(weights.tallies[_DOUBLINGS]), bound))
        c *= 2
    return proof or ListProof([t for t in range(n) if t != index]), guesses


def _nearest_first(site: Site, sample: np.ndarray) -> list[int]:
    """The distinct other sites of a sample. In this order, few of them cut the polytope."""
    others, places = np.unique(sample[sample != site.index]), site.sites.coordinates[:, :, 0]
    return others[abs(places[others] - places[site.index]).max(axis=1).argsort(kind="stable")].tolist()


@kernel
def _play(
    weights: _Weights,
    demands: _Demands,
    sample: np.ndarray,
    is_drawn: bool,
    c: int,
    bound: int,
    random: np.random.Generator,
) -> int:
    """Play rounds until `sample` meets every demand. If `is_drawn`, first finish the round of the sample it holds."""
    tallies = weights.tallies
    for _ in range(_ROUNDS_AT_ONCE):
        if not is_drawn:
            if tallies[_DOUBLINGS] > bound or tallies[_ROUNDS] > _ROUNDS_PER_DOUBLING * bound:
                return _TOO_SMALL
            tallies[_ROUNDS] += 1
            for i in range(len(sample)):
                sample[i] = _site_at(weights.sums, random.random() * tallies[_TOTAL])
        is_drawn = False
        missed = _first_missed(demands, sample)
        if missed == len(demands.starts) - 1:
            return _UNREFUTED
        _double_if_light(weights, demands.members[demands.starts[missed] : demands.starts[missed + 1]], c)
    return _PAUSED


@inline
def _site_at(sums: np.ndarray, weight: float) -> int:
    """The site at which the running total of the weights passes `weight`."""
    n, site = len(sums) - 1, 0
    span = 1 << (math.frexp(n)[1] - 1)
    while span:
        covered = span + sums[unsigned(min(site + span, n))]  # the weight of the next `span` sites
        is_before = (site + span < n) & (covered <= weight)
        site += span * is_before
        weight -= covered * is_before
        span >>= 1
    return site


@inline
def _first_missed(demands: _Demands, sample: np.ndarray) -> int:
    """The first demand of which the sample has no site; or else the number of demands."""
    for word in range(demands.bits.shape[1]):
        met = 0
        for site in sample:
            met |= int(demands.bits[unsigned(site), word])
        if met != (1 << _WORD) - 1:
            return word * _WORD + int(first_lane(~met))
    return len(demands.starts) - 1


@inline
def _weight(weights: _Weights, site: int) -> float:
    return math.ldexp(1.0, int(weights.doubled[unsigned(site)]))


@inline
def _double_if_light(weights: _Weights, sites: np.ndarray, c: int) -> None:
    weight = 0.0
    for site in sites:
        weight += _weight(weights, site)
    if _guard(weight * _GUARD_MARGIN, weights.tallies[_TOTAL], c) < 0:
        return
    weights.tallies[_DOUBLINGS] += 1
    weights.tallies[_TOTAL] += weight
    for site in sites:
        added = _weight(weights, site)
        weights.doubled[site] += 1
        node = site + 1
        while node < len(weights.sums):
            weights.sums[unsigned(node)] += added
            node += node & -node


def _demand(site: Site, search: BallSearch, failure: FailingQuery) -> np.ndarray:
    """Exactly the sites t whose G(t) does not hold at a failing point. They are those in an open ball about it."""
    q, y = failure.q, squared_norm(failure.q) + failure.height
    centre = [x + s for x, s in zip(q, site.place, strict=True)]
    ball = np.array([as_double_double(mpq(x)) for x in (*centre, vertex_square(q, y, site.step_weight))])
    near, signs = _sides_of_ball(search, site.sites.coordinates, ball, pruning_slack(site.d))
    for i in np.flatnonzero(signs == UNSURE).tolist():
        signs[i] = -1 if slack(site.g(int(near[i])), q, y) < 0 else 1
    return near[signs < 0]


@kernel
def _sides_of_ball(
    search: BallSearch, coordinates: np.ndarray, ball: np.ndarray, slack: float
) -> tuple[np.ndarray, np.ndarray]:
    """All sites that may be inside a ball, and for each the filter's sign of its squared distance less the radius².

    `ball` holds double-doubles: the centre's coordinates, and then the squared radius.
    """
    n, d, _ = coordinates.shape
    for axis in range(d):
        search.probe.low[axis] = ball[axis, 0]
    squared_radius = _approximation(ball, d)
    bound = pruning_threshold(filter.upper(squared_radius), input_error_at(search.probe.low), slack)
    near = np.arange(find_sites(search, n + 1, bound) if bound < math.inf else n)
    signs = np.empty(len(near), np.int8)
    for i in range(len(near)):
        if bound < math.inf:
            near[i] = found_site(search, i)
        square = filter.ZERO
        for axis in range(d):
            gap = filter.subtract(_approximation(coordinates[near[i]], axis), _approximation(ball, axis))
            square = filter.add(square, filter.multiply(gap, gap))
        signs[i] = filter.sign(filter.subtract(square, squared_radius))
    return near, signs


@inline
def _approximation(double_doubles: np.ndarray, i: int) -> filter.Approximation:
    return filter.from_double_double(DoubleDouble(double_doubles[i, 0], double_doubles[i, 1], double_doubles[i, 2]))
