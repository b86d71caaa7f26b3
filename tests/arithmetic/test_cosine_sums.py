"""Sums of cosines are put in exact order, with their ties, as mpmath sees them at a far higher precision."""

import itertools

import numpy as np
import pytest
from gmpy2 import mpq

from exactann.arithmetic.irrational import FIRST_BITS, Angle, CosineSum
from tests.metrics.truth import mp
from tests.support.reals import real

HAIR = mpq(1, 2**200)  # the first bounds cannot see it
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
            assert CosineSum([*terms, (NO_ANGLE, sign * HAIR)]).compare(ZERO) == sign
        assert CosineSum([(Angle(angle.size + HAIR, True), weight), *others]).compare(ZERO) != 0


@pytest.mark.interpreted
def test_the_sign_of_a_sum_in_turns():
    rng = np.random.default_rng(0)
    for parts in (4, 6, 10, 12, 30) * 20:
        terms = in_turns(*((mpq(int(n), parts), rng.choice([-2, -1, 1, 2]).item()) for n in rng.integers(0, parts, 3)))
        truth = mp.chop(sum(real(weight) * true_cosine(angle) for angle, weight in terms), 2.0**-500)
        nearly_one = CosineSum([(NO_ANGLE, mpq(1)), *((angle, weight * HAIR) for angle, weight in terms)])
        assert nearly_one.compare(CosineSum([(NO_ANGLE, mpq(1))])) == mp.sign(truth)


@pytest.mark.interpreted
def test_radians_never_cancel_as_turns_do():
    as_radians = [(Angle(angle.size, False), weight) for angle, weight in polygon(3, mpq(0))]
    assert ZERO.sign_of(CosineSum(as_radians).terms) == 1


@pytest.mark.interpreted
def test_a_sum_at_the_very_end_of_its_bounds_has_no_sign_yet():
    """The cosine of 0 is computed exactly, and that of a tiny angle is computed as 1."""
    tiny = Angle(HAIR, False)
    for sign in (1, -1):  # the computed sum is ±2, and so is its error at the first precision
        terms = {NO_ANGLE: sign * mpq(2**FIRST_BITS + 1), tiny: -sign * mpq(2**FIRST_BITS - 1)}
        assert ZERO.sign_of(terms) == sign
