"""Exact ties among roots and cosines, and the error bounds of wide elementary functions, against mpmath."""

import itertools

import numpy as np
import pytest
from gmpy2 import mpq

from exactann.arithmetic import elementary
from exactann.arithmetic.double_double import DoubleDouble
from exactann.arithmetic.irrational import Angle, CosineSum, PowerSum
from tests.metrics.truth import mp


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


def assert_encloses(wide, truth, error):
    assert abs(mp.mpf(wide.high) + wide.low - truth) <= wide.error <= error


def arguments(values):
    for high in values.tolist():
        low = high * 2.0**-55
        yield DoubleDouble(high, low, 0.0), mp.mpf(high) + low


def test_elementary_functions_keep_their_bounds():
    rng = np.random.default_rng(0)
    for wide, x in arguments(np.append(rng.uniform(-550, 600, 300), rng.normal(size=300))):
        assert_encloses(elementary.exp(wide), mp.exp(x), 2.0**-78 * mp.exp(x))
    for wide, x in arguments(np.exp(rng.uniform(-500, 500, 600))):
        assert_encloses(elementary.log(wide), mp.log(x), 2.0**-78)
    for wide, x in arguments(np.append(rng.uniform(-9, 9, 600), np.arange(-8, 9) / 2)):
        for found, truth in zip(elementary.cosine_and_sine(wide), (mp.cospi(x / 2), mp.sinpi(x / 2)), strict=True):
            assert_encloses(found, truth, 2.0**-97)
    for wide, x in arguments(np.append(rng.uniform(0, 3.99, 300), 10 ** rng.uniform(-30, 0, 300))):
        assert_encloses(elementary.arc_squared(wide), (2 * mp.asin(mp.sqrt(x) / 2)) ** 2, 2.0**-78 * x)
    assert_encloses(elementary.exp(DoubleDouble(-600.1, 0.0, 0.5)), mp.exp(-599.6), 2.0**-800)
    assert not elementary.exp(DoubleDouble(700.0, 0.0, 0.0)).error < np.inf


def test_a_series_whose_terms_fall_too_slowly_is_refused():
    with pytest.raises(ValueError, match="half"):
        elementary.Series.of(lambda _: mpq(1), 0.6, 80)
