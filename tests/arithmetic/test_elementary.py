"""Each elementary function's double-double holds the true value, for every number that its argument may stand for."""

import contextlib
import math

import numpy as np
import pytest
from gmpy2 import mpq

from exactann.arithmetic import elementary
from exactann.arithmetic.double_double import DoubleDouble
from exactann.arithmetic.elementary import Series
from tests.metrics.truth import mp
from tests.support.reals import each_lane, extremes, from_parts, lanes_of, may_be, real

U = 2.0**-53


def assert_encloses(function, truth, arguments):
    """Give the results, which may say nothing."""
    results = each_lane(function(lanes_of(arguments)))
    for argument, result in zip(arguments, results, strict=True):
        assert all(may_be(result, truth(x)) for x in set(extremes(argument)))
    return results


def assert_close(function, truth, doubles, bits, least_size=0.0):
    for result in assert_encloses(function, truth, [from_parts(x) for x in doubles]):
        assert result.error <= 2.0**-bits * max(abs(result.high), least_size)


def blurred(doubles):
    return [from_parts(x, x * U / 4, abs(x) * share) for x in doubles for share in (U / 16, 2.0**-30, 0.1, 0.2, 0.45)]


@pytest.mark.interpreted
def test_a_multiple_of_pi_allows_for_the_error_of_pi():
    one = elementary.constant_double_double(mpq(1))  # as PI / PI is, where the first stands for π
    assert may_be(one, mp.pi / real(elementary.PI))
    assert 2.0**-200 <= one.error < 2.0**-150  # PI may be off by half an ulp of 200 bits
    assert elementary.constant_double_double(elementary.PI * 2**1100).error == math.inf


def is_taken(coefficient):
    with contextlib.suppress(ValueError):
        return bool(Series.of(coefficient, radius=1.0, bits=60))
    return False


@pytest.mark.interpreted
def test_a_series_must_halve_from_its_second_term_on():
    assert is_taken(lambda n: mpq(49, 100) ** n)
    assert is_taken(lambda n: mpq(1, 4) ** max(n - 1, 0))
    assert not is_taken(lambda n: mpq(1, 4) ** (n if n < 2 else n - 1))
    assert not is_taken(lambda n: mpq(1, 4) ** min(n, 31))  # it stalls among the omitted terms
    # A low part and an error take an argument at the radius to 1 + 2u, where these terms no longer halve.
    assert not is_taken(lambda n: (2 + 3 * mpq(U)) ** -n)


@pytest.mark.interpreted
def test_a_series_that_barely_halves_is_within_its_error():
    ratio = mpq(499, 1000)
    edges = [from_parts(1.0), from_parts(-1.0), from_parts(1.0, U, U), from_parts(0.3, 1e-18), from_parts(0.0)]
    beyond = [from_parts(1.5), from_parts(-1.9), from_parts(1.0, 0.0, 0.4)]
    for scale, bits in ((1, 40), (1, 70), (mpq(1, 2**71), 70)):  # the last is all omitted, but for its first term
        series = Series.of(lambda n, scale=scale: scale * ratio**n, 1.0, bits)
        results = assert_encloses(
            lambda x, series=series: elementary.summed(series, x),
            lambda x, scale=scale: real(scale) / (1 - real(ratio) * x),
            edges + beyond,
        )
        assert all(result.error < 2.0 ** (6 - min(bits, 50)) for result in results[: len(edges)])


@pytest.mark.interpreted
def test_a_series_may_have_no_constant_term():
    series = Series.of(lambda n: mpq(1, 4) ** n if n else mpq(0), 1.0, 60)
    assert may_be(elementary.summed(series, from_parts(1.0)), mp.mpf(1) / 3)


@pytest.mark.interpreted
def test_a_series_allows_for_underflow():
    series = Series.of(lambda n: mpq(1, 4) ** n / 2**1100, 1.0, 60)
    assert may_be(elementary.summed(series, from_parts(1.0)), mp.ldexp(mp.mpf(4) / 3, -1100))
    assert series.tail_error > 0


@pytest.mark.interpreted
def test_exponentials():
    halfway = (np.array([-800, -3, -1, 0, 2, 800]) + 0.5) * math.log(2)  # the farthest from a power of two
    assert_close(elementary.exp, mp.exp, [0, 1e-9, 1, -7, 599, *halfway[1:], *(halfway[1:] + 1e-9)], 75)
    assert_encloses(elementary.exp, mp.exp, blurred([-0.3, 2, -550, -601, -700]))
    assert_encloses(elementary.exp, mp.exp, [from_parts(x) for x in (halfway[0], -600, 600, 650, 709, 710, 1100, 1e4)])


@pytest.mark.interpreted
def test_an_exponential_below_the_range_is_known_to_be_tiny():
    edge = math.nextafter(-600, -601)
    arguments = [from_parts(edge), from_parts(-750), from_parts(-1e4), from_parts(-1e300, 0, 1e280)]
    assert all(result.error < 1e-250 for result in assert_encloses(elementary.exp, mp.exp, arguments))
    assert_encloses(elementary.exp, mp.exp, [from_parts(edge, 0, error) for error in np.geomspace(0.01, 600, 20)])


@pytest.mark.interpreted
def test_logarithms():
    doubles = [1, 1 + 2 * U, 1.4, 1.42, 0.7, 3, 10, 1e-5, 1e40, 1e-200, 1e200, *2.0 ** (1.3 ** np.arange(20))]
    assert_close(elementary.log, mp.log, doubles, 70, least_size=1)
    assert_encloses(elementary.log, mp.log, blurred([1, 0.7, 1e40]))
    assert_encloses(elementary.log, mp.log, [from_parts(1, 0, 0.99), from_parts(1e-310), from_parts(1e308)])


@pytest.mark.interpreted
def test_inverse_roots():
    def truth(x):
        return 1 / mp.sqrt(x)

    assert_close(elementary.inverse_root, truth, [1, 2, 3, 0.1, 1e100, 1e-100], 98)
    assert_encloses(
        elementary.inverse_root, truth, [*blurred([1, 3, 1e-100]), from_parts(1, 0, 0.99), from_parts(1e-310)]
    )


def cosine(quarter_turns):
    return elementary.cosine_and_sine(quarter_turns)[0]


def sine(quarter_turns):
    return elementary.cosine_and_sine(quarter_turns)[1]


@pytest.mark.interpreted
def test_cosines_and_sines():
    huge = [from_parts(sign * (2.0**bits + 1)) for bits in (39, 40, 41, 50, 51, 52) for sign in (1, -1)] + [
        from_parts(2.0**70)
    ]
    for function, truth in ((cosine, lambda x: mp.cospi(x / 2)), (sine, lambda x: mp.sinpi(x / 2))):
        assert_close(function, truth, [*np.arange(-9, 10) / 2, 0.1, 1.3, 2.2, -0.9, 1e6 + 0.3], 95, least_size=1)
        assert_encloses(function, truth, blurred([0.4, 2.7]) + huge)


def test_the_table_of_sines():
    for steps, (high, low, error) in enumerate(elementary._SINES.T.tolist()):
        assert abs(mp.mpf(high) + low - mp.sinpi(mp.mpf(steps) / 256)) <= error
        assert high + low == high
        assert (error == 0) == (steps % 128 == 0)


@pytest.mark.interpreted
def test_arcs():
    def truth(square):
        return (2 * mp.asin(mp.sqrt(square) / 2)) ** 2

    assert_close(elementary.arc_squared, truth, [1e-30, 2.0**-5, 0.04, 0.5, 1, 2, 3, 3.99], 75)
    assert_close(elementary.arc_squared, truth, [0, 0.01], 75)  # with no long arc in any lane
    assert_encloses(elementary.arc_squared, truth, [*blurred([0.01, 2]), from_parts(4 - 4 * U), from_parts(4)])


def assert_within(number, truth, error):
    assert abs(mp.mpf(number.high) + number.low - truth) <= number.error <= error


def with_low_parts(values):
    for high in values.tolist():
        low = high * 2.0**-55
        yield DoubleDouble(high, low, 0.0), mp.mpf(high) + low


def test_elementary_functions_keep_their_bounds():
    rng = np.random.default_rng(0)
    for number, x in with_low_parts(np.append(rng.uniform(-550, 600, 300), rng.normal(size=300))):
        assert_within(elementary.exp(number), mp.exp(x), 2.0**-78 * mp.exp(x))
    for number, x in with_low_parts(np.exp(rng.uniform(-500, 500, 600))):
        assert_within(elementary.log(number), mp.log(x), 2.0**-78)
    for number, x in with_low_parts(np.append(rng.uniform(-9, 9, 600), np.arange(-8, 9) / 2)):
        for found, truth in zip(elementary.cosine_and_sine(number), (mp.cospi(x / 2), mp.sinpi(x / 2)), strict=True):
            assert_within(found, truth, 2.0**-97)
    for number, x in with_low_parts(np.append(rng.uniform(0, 3.99, 300), 10 ** rng.uniform(-30, 0, 300))):
        assert_within(elementary.arc_squared(number), (2 * mp.asin(mp.sqrt(x) / 2)) ** 2, 2.0**-78 * x)
    assert_within(elementary.exp(DoubleDouble(-600.1, 0.0, 0.5)), mp.exp(-599.6), 2.0**-800)
    assert not elementary.exp(DoubleDouble(700.0, 0.0, 0.0)).error < np.inf


def test_a_series_whose_terms_fall_too_slowly_is_refused():
    with pytest.raises(ValueError, match="half"):
        elementary.Series.of(lambda _: mpq(1), 0.6, 80)
