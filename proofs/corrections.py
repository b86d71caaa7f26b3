"""Exact counterexamples to claims of the lecture slides. Each yields comparisons of rationals, and all must hold.

They are slips in the slides or in their transcription, and say nothing against the papers.
"""

import itertools
from collections.abc import Callable, Iterator, Sequence
from fractions import Fraction as F
from math import comb
from typing import Any, NamedTuple

from exactann.chan.formulas import cylinder_stretch2, widest_sine2
from exactann.clarkson import formulas
from exactann.predicates.formulas import alpha, bisector, cone_margin, lifted, squared_norm

Point = tuple[Any, ...]
Comparisons = Iterator[bool]

ONE, HALF, QUARTER = F(1), F(1, 2), F(1, 4)


class Counterexample(NamedTuple):
    """A function that yields exact comparisons, all of which must hold."""

    comparisons: Callable[[], Comparisons]


def _in_cone(site: Point, sine: F) -> bool:
    """About the vertical axis, from the origin."""
    return cone_margin(site, (0, 0), (0, 1), sine**2) >= 0


def _lowest(sites: Sequence[Point], width: F) -> Point | None:
    """What a cone answers, if its range query reports the sites within this width of the axis."""
    return min((site for site in sites if abs(site[0]) <= width), key=lambda site: abs(site[1]), default=None)


def _misses(found: Point | None, site: Point, eps: F) -> bool:
    return found is None or squared_norm(found) > (1 + eps) ** 2 * squared_norm(site)


def _walk(lists: dict[int, Any], site: int, q: Any, step: Any) -> list[int]:
    """The sites of a line at which the strict walk scans a list. It takes the best move."""
    best = min(lists[site], key=lambda t: abs(q - t), default=site)
    return [site, *(_walk(lists, best, q, step) if formulas.gain([q], [site], [best], step) > 0 else [])]


def _beats(b: int, eps: F) -> tuple[F, F]:
    """On a line, the open interval of queries at which b > 0 beats 0 by more than 1 + eps."""
    return b * (1 + eps) / (2 + eps), b * (1 + eps) / eps


@Counterexample
def wide_cone() -> Comparisons:
    """With sin δ = 4/5 and ε = 1/2, the lowest site (4, 3) is more than 1 + ε times as far as (0, 31/10)."""
    sites = [(4, 3), (0, F(31, 10))]
    yield all(_in_cone(site, F(4, 5)) for site in sites)
    yield _misses(_lowest(sites, F(4)), sites[1], HALF)


@Counterexample
def cells_are_not_balls() -> Comparisons:
    """A tree of one site has the one cell [0, 1]². For q = 0 and r = 1/2 it neither holds B(q, r) nor lies in B(q,
    2r)."""
    outside, corner = (-QUARTER, 0), (1, 1)
    yield squared_norm(outside) <= HALF**2 and outside[0] < 0
    yield squared_norm(corner) > (2 * HALF) ** 2


@Counterexample
def hint_too_small() -> Comparisons:
    """ε = 1, δ = 1/4, sites (9, 40) and (0, 100). With r = D/2 = 41/2 the cylinder omits the first, and 100 > 2·41."""
    sites, r = [(9, 40), (0, 100)], F(41, 2)
    yield _in_cone(sites[0], QUARTER) and squared_norm(sites[0]) == (2 * r) ** 2
    yield _misses(_lowest(sites, QUARTER * r), sites[0], ONE)


@Counterexample
def hint_too_large() -> Comparisons:
    """ε = 1, δ = 1/4, sites (0, 1) and (2, 1/2). With r = 8D the cone answers the second, which is beyond 2D."""
    sites = [(0, 1), (2, HALF)]
    yield _misses(_lowest(sites, QUARTER * 8), sites[0], ONE)


@Counterexample
def other_cones_miss() -> Comparisons:
    """ε = 1, δ = 1/4, sites (1, 0), (1, 5) and (0, 11), r = D = 1. The vertical cone's nearest site is (1, 5), yet
    every legal range query leads to (0, 11), and 121 > 4·26. Without (0, 11) the answer is empty."""
    sites = [(1, 0), (1, 5), (0, 11)]
    yield [_in_cone(site, QUARTER) for site in sites] == [False, True, True]
    yield _lowest(sites, QUARTER) == _lowest(sites, 2 * QUARTER) == (0, 11) and _misses((0, 11), (1, 5), ONE)
    yield _lowest(sites[:2], 2 * QUARTER) is None


@Counterexample
def root_is_not_linear() -> Comparisons:
    """At ε = 1 and δ² = ε/16, √(1 + 16δ²) is √2, not 2. The widest δ is tight: at ε = 1/4 it is 3/16, and with r = 2
    the cone may answer (3/4, 1) for (0, 1)."""
    yield cylinder_stretch2(ONE / 16) == 2 != (1 + ONE) ** 2
    yield widest_sine2(QUARTER) == F(3, 16) ** 2
    yield _lowest([(F(3, 4), 1), (0, 1)], 2 * F(3, 16) * 2) == (F(3, 4), 1)
    yield squared_norm((F(3, 4), 1)) == (1 + QUARTER) ** 2


@Counterexample
def sorting_at_each_node() -> Comparisons:
    """Sorting every node of a balanced tree of 2ᴸ sites, at k·log₂ k for k sites, costs (L+1)/2 times n·log₂ n."""
    for levels in (4, 16, 64):
        cost = sum(2**depth * 2 ** (levels - depth) * (levels - depth) for depth in range(levels))
        yield F(cost, 2**levels * levels) == F(levels + 1, 2)


@Counterexample
def diagonal_is_not_needed() -> Comparisons:
    """On the unit square, the row of (1, 1) is the sum of those of (1, 0) and (0, 1). So the list of (0, 0) can omit
    it, though a Delaunay triangulation may use that diagonal."""
    rows = zip(formulas.halfspace((1, 0), 0), formulas.halfspace((0, 1), 0), strict=True)
    yield [a + b for a, b in rows] == formulas.halfspace((1, 1), 0)


@Counterexample
def long_walks_need_short_lists() -> Comparisons:
    """On the sites 0, …, 8 with q = 8, the walk visits all nine if each lists its neighbours, and two if each lists
    all."""
    yield len(_walk({s: {max(s - 1, 0), min(s + 1, 8)} for s in range(9)}, 0, 8, 0)) == 9
    yield len(_walk({s: range(9) for s in range(9)}, 0, 8, 0)) == 2


@Counterexample
def copies_never_stop() -> Comparisons:
    """For two copies of 0 and q = 0, the test with ≤ holds in both directions for ever. The strict test stops."""
    yield formulas.gain([0], [0], [0], HALF) == 0
    yield _walk({0: [0]}, 0, 0, HALF) == [0]


@Counterexample
def strictness_must_agree() -> Comparisons:
    """ε = 1, sites 0, 1, 3, 5. The list {1, 5} of 0 is right for the test with ≤, but at q = 3 the strict walk
    stays."""
    (start, middle), (again, end) = _beats(1, HALF), _beats(5, HALF)
    yield middle == again == 3 and all(start <= _beats(b, ONE)[0] and _beats(b, ONE)[1] <= end for b in (1, 3, 5))
    yield _walk({0: [1, 5]}, 0, 3, HALF) == [0]


@Counterexample
def levels_need_their_own_lists() -> Comparisons:
    """Take the sites 0, …, 8 under the level {0, 8}, and q = 8. With the bottom lists cut down to that level, the walk
    cannot leave 0 there, and scans 10 lists in all, where the bound is 6."""
    bottom = {s: {max(s - 1, 0), min(s + 1, 8)} - {s} for s in range(9)}
    above = _walk({s: bottom[s] & {0, 8} for s in (0, 8)}, 0, 8, 0)
    yield len(above) + len(_walk(bottom, above[-1], 8, 0)) == 10 > formulas.scan_bound(2, [0, 2]) == 6


@Counterexample
def constants_differ() -> Comparisons:
    """With fair coins, some site rises log₂ n levels with probability 1 − (1 − 1/n)ⁿ > 0.63, which is not O(1/n)."""
    for n in (16, 256, 4096):
        yield 1 - (1 - F(1, n)) ** n > F(63, 100)


@Counterexample
def cells_are_not_vertices() -> Comparisons:
    """The bisectors of (0, 0), (2, 0) and (0, 2) make 6 cells, where the formula gives 3."""
    pairs = list(itertools.combinations([(0, 0), (2, 0), (0, 2)], 2))
    sides = [[bisector(q, a, b) for a, b in pairs] for q in itertools.product(range(-3, 6), repeat=2)]
    yield len({tuple(x > 0 for x in side) for side in sides if all(side)}) == 6 > comb(comb(3, 2), 2)


@Counterexample
def event_is_reversed() -> Comparisons:
    """For n = 1024 and h = 3·log₂ n, a query is short, at most 6h scans, with probability over 0.999."""
    n, h = 1024, 30
    yield 1 - F(n, 2**h) - F(sum(comb(5 * h, heads) for heads in range(h + 1)), 2 ** (5 * h)) > F(999, 1000)


@Counterexample
def near_sites_can_improve() -> Comparisons:
    """ε = 1, sites 0 and 1. The list of 0 must hold 1. At q = 5/8, 0 is within 1 + ε and yet 1 is an improvement."""
    yield formulas.gain([1], [0], [1], ONE) > 0
    yield formulas.gain([F(5, 8)], [0], [1], ONE) <= 0 < formulas.gain([F(5, 8)], [0], [1], HALF)


@Counterexample
def site_must_be_the_origin() -> Comparisons:
    """ε = 1, s = q = 5/2, b = 2. Nothing beats s, yet the lifted inequality fails unless s is moved to the origin."""
    q = [F(5, 2)]
    yield formulas.gain(q, q, [2], ONE) <= 0 and lifted(q, squared_norm(q), [2], alpha(ONE)) < 0


@Counterexample
def alpha_is_not_two_eps() -> Comparisons:
    """ε = 1/4, b = 1, q = 4/7. The lifted query passes with α = 2ε, yet b beats s by 4/3 > 5/4."""
    q = [F(4, 7)]
    yield lifted(q, squared_norm(q), [1], 2 * QUARTER) >= 0 and formulas.gain(q, [0], [1], QUARTER) > 0
    yield lifted(q, squared_norm(q), [1], alpha(QUARTER)) < 0


@Counterexample
def convex_test_is_stronger() -> Comparisons:
    """ε = 1, sites 0, 1, 2, 4. The list {1, 4} of 0 is right on Ψ, yet (5/2, 36/5), above Ψ, is in ∩G and not in
    H(2)."""
    (start, middle), (again, end), q, y = _beats(1, HALF), _beats(4, HALF), [F(5, 2)], F(36, 5)
    yield again < middle and all(start <= _beats(b, ONE)[0] and _beats(b, ONE)[1] <= end for b in (1, 2, 4))
    yield y > squared_norm(q) and all(lifted(q, y, [t], alpha(HALF)) >= 0 for t in (1, 4))
    yield lifted(q, y, [2], alpha(ONE)) < 0


@Counterexample
def sample_of_nothing() -> Comparisons:
    """For the sites 0 and 1 the shortest list has c = 1. Then c·d·log c is 0, and the empty list is wrong at q = 1."""
    yield formulas.sample_size(1, 1, 0) == 0 < formulas.sample_size(1, 1, 1)
    yield _walk({0: []}, 0, 1, HALF) == [0] and _walk({0: [1], 1: [0]}, 0, 1, HALF) == [0, 1]


@Counterexample
def no_vertex() -> Comparisons:
    """d = 2, ε = 1, the list {(1, 0)} and b = (−1, 0). One half-space has no vertex, yet H(b) is violated at q = b."""
    b = (-1, 0)
    yield lifted(b, 1, (1, 0), alpha(HALF)) >= 0 > lifted(b, 1, b, alpha(ONE))


@Counterexample
def unguarded_doubling() -> Comparisons:
    """ε = 1, sites 0, 10, 11, 12, so c = 1. At q = 11 all three are violators, and the total weight doubles, where the
    count of rounds allows it the factor 3/2."""
    start, end = _beats(11, HALF)
    yield all(start <= _beats(b, ONE)[0] and _beats(b, ONE)[1] <= end for b in (10, 11, 12))
    violators = sum(lifted([11], 121, [t], alpha(HALF)) < 0 for t in (10, 11, 12))
    yield violators == 3 and formulas.guard(violators, 3, 1) < 0


@Counterexample
def exponent_is_negative() -> Comparisons:
    """A polygon within ε of the unit disc needs more than 22 sides at ε = 1/100, and more than 222 at ε = 1/10000."""
    for sides, eps in ((22, F(1, 100)), (222, F(1, 10000))):
        angle = F(31415, 10000) / sides  # below π/sides, so this Taylor sum is above cos(π/sides)
        yield (1 - angle**2 / 2 + angle**4 / 24) * (1 + eps) < 1


@Counterexample
def copy_of_the_site() -> Comparisons:
    """If b = s is allowed, the first height is 0, and no number of slices reaches the heights that matter."""
    yield formulas.first_height(F(0)) * F(3, 2) ** 1000 == 0 < formulas.matters_between(ONE, ONE)[0]


@Counterexample
def factor_is_smaller() -> Comparisons:
    """d = 1, b = 1, ε = 1/2, the slice [3/8, 9/16]. The boundaries of H and G differ by the factor 1.065 at its bottom,
    and by 1450/1443 across it, where 3/2 is claimed."""
    outer, inner, top = ((alpha(e) * y + 1) / 2 for e, y in ((HALF, F(3, 8)), (QUARTER, F(3, 8)), (QUARTER, F(9, 16))))
    yield lifted([outer], F(3, 8), [1], alpha(HALF)) == 0 == lifted([top], F(9, 16), [1], alpha(QUARTER))
    yield (outer, inner, outer / top) == (F(29, 48), F(227, 400), F(1450, 1443)) and outer / inner < 1 + HALF


@Counterexample
def three_halves_has_no_gap() -> Comparisons:
    """ε = 1, b = 1, the slice [9/16, 27/32]. The point 47/64 is in G at the top and not in H at the bottom. The gap is
    already negative at ε = 3/5."""
    q = [F(47, 64)]
    yield lifted(q, F(27, 32), [1], alpha(HALF)) == 0 > lifted(q, F(9, 16), [1], alpha(ONE))
    yield formulas.slice_gap(1, F(3, 2), alpha(F(3, 5)), alpha(F(3, 10))) < 0
