"""Sums of powers in exact order, and the rounding of an irrational number, against mpmath and known ties."""

import itertools

import pytest
from gmpy2 import mpq

from exactann.arithmetic import irrational
from exactann.arithmetic.irrational import PowerSum
from tests.support.enclosures import is_rounded_up
from tests.support.reals import real

HAIR = mpq(1, 2**300)  # far less than the first bounds can see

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
            assert real(low) <= root * (1 + real(HAIR))
            assert root * (1 - real(HAIR)) <= real(high)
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
def test_a_tie_is_broken_by_the_least_change():
    for p, (first, *others), right in TIES:
        tied = power_sum(right, p)
        assert_order(power_sum([first + HAIR, *others], p), tied, 1)
        assert_order(power_sum([first - HAIR, *others], p), tied, -1)
        assert_order(power_sum([*right, HAIR], p), tied, 1)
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
    for p in (mpq(10**30), mpq(10**30, 7)):
        assert_order(power_sum([5, 3, 1], p), power_sum([5, 2, 2, 2], p), 1)


@pytest.mark.interpreted
def test_a_near_tie_under_a_huge_p_is_parted_with_no_exact_power():
    p = mpq(10**30)
    mantissa, exponent = (real(2) ** real(-1 / p)).man_exp  # twice its power is 1, to hundreds of bits
    assert_order(power_sum([1], p), power_sum([mantissa * mpq(2) ** exponent - HAIR] * 2, p), 1)


@pytest.mark.interpreted
def test_a_number_is_rounded_up_from_bounds_that_close_in_slowly():
    for number in (mpq(1), 1 + HAIR, 1 - HAIR, mpq(1, 3), mpq(2**1025)):

        def bounds(bits, number=number):
            return number - mpq(1, 2 ** (bits // 8)), number + mpq(1, 2 ** (bits // 8))

        assert is_rounded_up(irrational.rounded_up(bounds, number.__le__), number)
