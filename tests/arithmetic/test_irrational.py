"""Sums of powers and of cosines are put in exact order, with their ties, as mpmath sees them."""

import itertools

import numpy as np
import pytest
from gmpy2 import mpq

from exactann.arithmetic import elementary, irrational
from exactann.arithmetic.irrational import FIRST_BITS, Angle, CosineSum, PowerSum
from tests.metrics.truth import mp
from tests.support.enclosures import is_rounded_up
from tests.support.reals import real

SLIGHT = mpq(1, 2**300)  # far less than the first bounds can see
TIES = [
    (mpq(2), [2], [1, -1, 1, 1]),  # even the bounds are exact
    (mpq(3), [6], [3, 4, 5, 0]),
    (mpq(1, 2), [18], [2, 8]),
    (mpq(1, 2), [9], [1, 4]),
    (mpq(3, 2), [4], [1] * 8),
    (mpq(3, 2), [8, 12], [2] * 8 + [3] * 8),  # two classes, each of which cancels
    (mpq(4, 3), [8], [1] * 16),
    (mpq(5, 2), [1, 2], [2, -1]),
]


def power_sum(numbers, p):
    return PowerSum(map(mpq, numbers), p)


def assert_order(first, second, sign):
    assert first.compare(second) == sign == -second.compare(first)
    assert (first == second) == (second == first) == (sign == 0)
    assert (first < second, second < first) == (sign < 0, sign > 0)


@pytest.mark.interpreted
def test_bounds_closely_enclose_the_root_of_the_sum():
    for p, top in itertools.product((mpq(2), mpq(4, 3), mpq(22, 7), mpq(1, 3)), range(3, 15)):
        for numbers in ([1, top], [top] * top, [mpq(1, 2**200), *[top] * 2]):
            low, high = power_sum(numbers, p).bounds(64)
            root = sum(real(mpq(x)) ** real(p) for x in numbers) ** real(1 / p)
            assert real(low) <= root * (1 + real(SLIGHT))
            assert root * (1 - real(SLIGHT)) <= real(high)
            assert high - low < low / 2**55


@pytest.mark.interpreted
def test_the_root_of_a_single_power_is_exact():
    assert power_sum([0, mpq(-1, 3)], mpq(3, 2)).bounds(64) == (mpq(1, 3), mpq(1, 3))
    assert power_sum([0], mpq(3, 2)).bounds(64) == (0, 0)


@pytest.mark.interpreted
def test_ties_are_found():
    for p, left, right in TIES:
        assert_order(power_sum(left, p), power_sum(right, p), 0)


@pytest.mark.interpreted
def test_no_rounding_of_many_terms_breaks_a_tie():
    for first, last in itertools.combinations(range(1, 12), 2):
        roots = range(first, last + 1)
        assert_order(power_sum([sum(roots) ** 2], mpq(1, 2)), power_sum([x**2 for x in roots], mpq(1, 2)), 0)


@pytest.mark.interpreted
def test_a_tie_is_found_where_one_side_has_exact_bounds():
    for n in (2**bits for bits in range(2, 40)):
        assert_order(power_sum([n**2], mpq(1, 2)), power_sum([(n - 1) ** 2, 1], mpq(1, 2)), 0)


@pytest.mark.interpreted
def test_a_tie_is_broken_by_the_least_change():
    for p, (first, *others), right in TIES:
        tied = power_sum(right, p)
        assert_order(power_sum([first + SLIGHT, *others], p), tied, 1)
        assert_order(power_sum([first - SLIGHT, *others], p), tied, -1)
        assert_order(power_sum([*right, SLIGHT], p), tied, 1)
        assert_order(power_sum([first + 1, *others], p), tied, 1)


@pytest.mark.interpreted
def test_a_near_root_is_not_taken_for_a_root():
    """√(n² + 1) is within 2^-300 of n. Of a ratio, only the top or only the bottom is then a square."""
    n = 2**300
    for order in itertools.permutations([mpq(n**2 + 1), mpq((n + 1) ** 2), mpq(1)]):
        counts = {x: -1 if x == (n + 1) ** 2 else 1 for x in order}
        assert power_sum([], mpq(1, 2)).sign_of(counts) == 1


@pytest.mark.interpreted
def test_a_huge_p_is_ordered_by_the_greatest_term_that_differs():
    for p in (mpq(10**30), mpq(10**30, 7), mpq(10**60)):
        assert_order(power_sum([5, 3, 1], p), power_sum([5, 2, 2, 2], p), 1)


@pytest.mark.interpreted
def test_a_near_tie_under_a_huge_p_is_parted_with_no_exact_power():
    p = mpq(10**30)
    mantissa, exponent = (real(2) ** real(-1 / p)).man_exp  # twice its power is 1, to hundreds of bits
    assert_order(power_sum([1], p), power_sum([mantissa * mpq(2) ** exponent - SLIGHT] * 2, p), 1)


@pytest.mark.interpreted
def test_a_number_is_rounded_up_from_bounds_that_close_in_slowly():
    for number in (mpq(1), 1 + SLIGHT, 1 - SLIGHT, mpq(1, 3), mpq(2**1025)):

        def bounds(bits, number=number):
            return number - mpq(1, 2 ** (bits // 8)), number + mpq(1, 2 ** (bits // 8))

        assert is_rounded_up(irrational.rounded_up(bounds, number.__le__), number)


TINY = mpq(1, 2**200)  # the first bounds cannot see it
NO_ANGLE = Angle(mpq(0), True)
ZERO = CosineSum([])


def true_cosine(angle):
    return mp.cospi(2 * real(angle.size)) if angle.in_turns else mp.cos(real(angle.size))


def in_turns(*terms):
    return [(Angle(mpq(turn), True), mpq(weight)) for turn, weight in terms]


def polygon(corners, start, weight=1):
    """The cosines of a regular polygon's corners add up to 0."""
    return in_turns(*((start + mpq(corner, corners), weight) for corner in range(corners)))


@pytest.mark.interpreted
def test_a_cosine_is_within_its_bits():
    sizes = [mpq(n, 97) for n in range(-96, 200, 7)] + [mpq(10**30, 7)]
    for size, is_in_turns, bits in itertools.product(sizes, (True, False), (5, 64)):
        angle = Angle(size, is_in_turns)
        assert abs(real(angle.cosine(bits)) - true_cosine(angle)) <= 2.0**-bits


@pytest.mark.interpreted
def test_angles_are_reduced_alike_just_if_their_cosines_are_equal():
    angles = [Angle(mpq(n, 3), is_in_turns) for n in range(-4, 8) for is_in_turns in (True, False)]
    cosines = {angle: true_cosine(angle) for angle in angles}
    for a, b in itertools.combinations(angles, 2):
        assert (a.reduced() == b.reduced()) == (abs(cosines[a] - cosines[b]) < 2.0**-500)


@pytest.mark.interpreted
def test_bounds_close_in_on_the_sum():
    terms = [(Angle(mpq(1, 7), True), mpq(1, 300)), (Angle(mpq(5, 3), False), mpq(-1, 200))]
    truth = sum(real(weight) * true_cosine(angle) for angle, weight in terms)
    for bits in (4, 64, 200):
        low, high = map(real, CosineSum(terms).bounds(bits))
        assert low <= truth <= high < low + 2.0**-bits


@pytest.mark.interpreted
def test_sums_of_regular_polygons_vanish_and_nothing_near_them_does():
    starts = (mpq(0), mpq(1, 4), mpq(1, 9), mpq(3, 35))
    sums = [polygon(corners, start) for corners in (2, 3, 5, 7) for start in starts]
    sums.append(polygon(5, mpq(0)) + polygon(3, mpq(1, 5), -1) + polygon(2, mpq(1, 15), 3))
    for terms in sums:
        assert CosineSum(terms).compare(ZERO) == 0
        (angle, weight), *others = terms
        for sign in (1, -1):
            assert CosineSum([*terms, (NO_ANGLE, sign * TINY)]).compare(ZERO) == sign
        assert CosineSum([(Angle(angle.size + TINY, True), weight), *others]).compare(ZERO) != 0


@pytest.mark.interpreted
def test_the_sign_of_a_sum_in_turns():
    rng = np.random.default_rng(0)
    for parts in (4, 6, 10, 12, 30) * 20:
        terms = in_turns(*((mpq(int(n), parts), rng.choice([-2, -1, 1, 2]).item()) for n in rng.integers(0, parts, 3)))
        truth = mp.chop(sum(real(weight) * true_cosine(angle) for angle, weight in terms), 2.0**-500)
        nearly_one = CosineSum([(NO_ANGLE, mpq(1)), *((angle, weight * TINY) for angle, weight in terms)])
        assert nearly_one.compare(CosineSum([(NO_ANGLE, mpq(1))])) == mp.sign(truth)


@pytest.mark.interpreted
def test_radians_never_cancel_as_turns_do():
    as_radians = [(Angle(angle.size, False), weight) for angle, weight in polygon(3, mpq(0))]
    assert ZERO.sign_of(CosineSum(as_radians).terms) == 1


@pytest.mark.interpreted
def test_a_sum_at_the_very_end_of_its_bounds_has_no_sign_yet():
    """The cosine of 0 is computed exactly, and that of a tiny angle is computed as 1."""
    tiny = Angle(TINY, False)
    for sign in (1, -1):  # the computed sum is ±2, and so is its error at the first precision
        terms = {NO_ANGLE: sign * mpq(2**FIRST_BITS + 1), tiny: -sign * mpq(2**FIRST_BITS - 1)}
        assert ZERO.sign_of(terms) == sign


def test_tiny_angles_are_ordered_by_their_first_bounds(monkeypatch):
    monkeypatch.setattr(CosineSum, "sign_of", None)
    assert turns(mpq(2, 2**1074)) < turns(mpq(1, 2**1074) + mpq(1, 2**1100))


def turns(*sizes):
    return CosineSum((Angle(mpq(size), True), mpq(1)) for size in sizes)


def assert_ordered_as(keys, values):
    ranked = sorted(range(len(keys)), key=values.__getitem__)
    ties = 0
    for i, j in itertools.pairwise(ranked):
        is_tie = values[j] - values[i] < 1e-100
        assert (keys[i] == keys[j], keys[i] < keys[j], keys[j] < keys[i]) == (is_tie, not is_tie, False)
        ties += is_tie
    return ties


@pytest.mark.parametrize("order", [24, 30, 42])
def test_sums_of_three_cosines(order):
    triples = list(itertools.combinations_with_replacement([mpq(i, order) for i in range(order // 2 + 1)], 3))
    values = [sum(mp.cospi(mp.mpf(int(2 * order * x)) / order) for x in triple) for triple in triples]
    assert assert_ordered_as([turns(*triple) for triple in triples], values) > 50


@pytest.mark.parametrize("prime", [2, 3, 5, 7, 11])
def test_a_polygon_vanishes_at_any_offset_and_a_bent_one_does_not(prime):
    corners = [mpq(i, prime) + mpq(0.1) + mpq(1, 1_000_003) for i in range(prime)]
    assert turns(*corners) == turns()
    assert turns(corners[0] + mpq(1, 10**200), *corners[1:]) < turns()


def test_radians_are_not_turns():
    third = CosineSum([(Angle(elementary.PI / 3, False), mpq(1))])
    assert third != turns("1/6") and CosineSum([(Angle(mpq(0), False), mpq(1))]) == turns(1)


@pytest.mark.parametrize(("p", "numbers"), [("3/2", [2 * i * i for i in range(13)] + [1, 3, 4]), ("3", range(17))])
def test_sums_of_three_powers(p, numbers):
    triples = list(itertools.combinations_with_replacement(numbers, 3))
    values = [sum(mp.mpf(x) ** float(mpq(p)) for x in triple) for triple in triples]
    assert assert_ordered_as([PowerSum(map(mpq, triple), mpq(p)) for triple in triples], values) > 10


def test_powers_that_differ_past_any_fixed_precision():
    tiny = mpq(1, 10**300)
    assert PowerSum([mpq(1), mpq(1)], mpq(1.1)) < PowerSum([1 + tiny, 1 - tiny], mpq(1.1))
