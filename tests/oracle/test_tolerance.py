"""A miss, or a distance that came with an answer, is forgiven exactly if rounding could have given it."""

import itertools
import math
from typing import NamedTuple

import numpy as np
import pytest
from gmpy2 import mpq

from exactann.arithmetic.numbers import round_up
from exactann.metrics.base import Enclosure, EvaluationError, Precision
from exactann.oracle import tolerance
from exactann.oracle.task import Task
from exactann.oracle.tolerance import (
    EXACT,
    FLOAT32,
    FLOAT64,
    SIZES,
    Allowance,
    GivenDistances,
    MeasuredPairs,
    Misses,
    Side,
)
from tests.metrics.truth import mp
from tests.support.reals import real

UNSEEN = mpq(1, 2**300)  # the first enclosures cannot see it
SUBNORMAL = mpq(1, 2**1074)
COARSE = Precision(mpq(1, 64), mpq(1, 16))
NO_EPS = mpq(0)

U = 2.0**-24
ROUNDING = FLOAT32._replace(eta=mpq(0))
FIRST = np.zeros(1, np.intp)


class Costs(NamedTuple):
    """A metric whose key is the cost itself."""

    power: int = 1
    sense: int = 1
    roundings: int = 0
    underflows: int = 0
    shift: float = 0.0
    is_blurred: bool = False  # its enclosures never close, as those of an irrational number

    def evaluation_error(self, d, precision):
        return EvaluationError(self.roundings, self.underflows * precision.eta, self.shift)

    def enclose(self, key, bits):
        blur = mpq(1, 2**bits) if self.is_blurred and key else 0
        return Enclosure(key**self.power - blur, key**self.power + blur)

    def side(self, keys):
        costs = np.array([self.sense * round_up(self.sense * key) for key in keys])
        return Side(costs, lambda chosen: [keys[i] for i in chosen], lambda e, chosen: np.full(len(chosen), e.shift))

    def misses(self, fars, nears):
        return Misses(self, 1, self.side(fars), self.side(nears))

    def exceed(self, fars, near, eps, precision):
        return self.misses(fars, [near] * len(fars)).exceed(eps, precision, np.arange(len(fars))).tolist()

    def limit(self, near, eps, precision):
        """The greatest cost that a search may take for one within 1 + eps, to far more bits than UNSEEN needs."""
        share = real(self.roundings * precision.u / (1 - self.roundings * precision.u))
        lost = real(self.underflows * precision.eta)
        most_near = (real(near) + self.shift) ** self.power * (1 + share) + lost
        most_far = (most_near * real(1 + eps) ** self.power + lost) / (1 - share)
        return mpq(int((mp.root(most_far, self.power) + self.shift) * 2**500), 2**500)


def metrics():
    errors = itertools.product((1, 2), (0, 3), (0, 1), (0.0, 0.125), (False, True))
    return [Costs(power, 1, *error) for power, *error in errors]


@pytest.mark.interpreted
def test_the_limit_of_a_miss_is_exact():
    for metric, eps in itertools.product(metrics(), (NO_EPS, mpq(1))):
        for near in (mpq(1, 3), mpq(1000, 7)):
            limit = metric.limit(near, eps, COARSE)
            within = [far for far in (near, (near + limit) / 2, limit - UNSEEN) if far >= near]
            beyond = [limit + UNSEEN, limit * (1 + mpq(1, 2**50)), 2 * limit]
            assert metric.exceed(within + beyond, near, eps, COARSE) == [False] * len(within) + [True] * 3


@pytest.mark.interpreted
def test_a_miss_at_the_very_limit_is_forgiven():
    for is_blurred in (False, True):
        metric = Costs(is_blurred=is_blurred)
        assert metric.exceed([mpq(2, 3)], mpq(1, 3), mpq(1), EXACT) == [False]
        assert metric.exceed([mpq(1, 3)], mpq(1, 3), NO_EPS, EXACT) == [False]
    assert Costs(power=2).exceed([mpq(0), UNSEEN], mpq(0), mpq(1), EXACT) == [False, True]


@pytest.mark.interpreted
def test_costs_that_were_rounded_towards_each_other_or_apart_decide_nothing():
    """One is a double and the other is very near one, so that its rounding is nearly a whole ulp."""
    for sense, near, tiny in itertools.product((1, -1), (mpq(1), mpq(-1), mpq(3, 4)), (UNSEEN, -UNSEEN)):
        for shift in (0.0, 2.0**-54, 2.0**-53, 2.0**-52, 2.0**-50):
            metric, limit = Costs(sense=sense, shift=shift), near + tiny + 2 * mpq(shift)
            assert metric.exceed([limit, limit + UNSEEN], near + tiny, NO_EPS, COARSE) == [False, True]
            assert metric.exceed([limit + 2 * UNSEEN], near + tiny, NO_EPS, COARSE) == [True]


@pytest.mark.interpreted
def test_floors_and_ceilings_bracket_the_true_costs():
    keys = [1 - UNSEEN, mpq(1), 1 + UNSEEN]
    for sense in (1, -1):
        misses = Costs(sense=sense).misses(keys, keys)
        floors, ceilings = misses._floor(misses.far.costs), misses._ceiling(misses.far.costs)
        assert all(floor <= key <= ceiling for floor, key, ceiling in zip(floors, keys, ceilings, strict=True))


@pytest.mark.interpreted
def test_without_a_tolerance_no_error_is_forgiven():
    metric = Costs(power=2, roundings=3, underflows=1, shift=0.125)
    assert metric.exceed([2 - UNSEEN, 2 + UNSEEN], mpq(1), mpq(1), EXACT) == [False, True]
    assert Allowance.of(metric, 1, NO_EPS, EXACT).line()[1] < 1e-300


@pytest.mark.interpreted
def test_irrational_values_are_told_from_a_limit_to_16384_bits_and_from_each_other_to_any():
    metric = Costs(is_blurred=True)
    told, untold = mpq(1, 2**16_380), mpq(1, 2**16_390)
    assert metric.exceed([2 + told, 2 + untold], mpq(1), mpq(1), EXACT) == [True, False]
    assert metric.exceed([1 + untold], mpq(1), NO_EPS, EXACT) == [True]


@pytest.mark.interpreted
def test_a_shift_on_one_side_is_allowed_for():
    allowance = Allowance.of(Costs(is_blurred=True), 1, NO_EPS, COARSE)
    for shifts in ((0.5, 0.0), (0.0, 0.5)):
        assert not allowance.is_exceeded(mpq(3, 2) - UNSEEN, mpq(1), *shifts)
        assert allowance.is_exceeded(mpq(3, 2) + UNSEEN, mpq(1), *shifts)


@pytest.mark.interpreted
def test_a_cost_that_is_shifted_below_zero_is_forgiven():
    assert not Allowance.of(Costs(power=2), 1, NO_EPS, COARSE).is_exceeded(mpq(1), mpq(1, 2), 4.0, 0.0)


@pytest.mark.interpreted
def test_nothing_beyond_the_line_is_forgiven():
    for metric, near in itertools.product(metrics(), (mpq(0), mpq(1, 3), mpq(1000))):
        factor, slack = map(mpq, Allowance.of(metric, 1, mpq(1, 10), COARSE).line())
        assert factor * near + slack >= metric.limit(near, mpq(1, 10), COARSE)


class PairShifted(Costs):
    def evaluation_error(self, d, precision):
        return EvaluationError(pair_shift=lambda sites, queries, values: values)


@pytest.mark.interpreted
def test_no_line_serves_negative_costs_or_shifts_that_vary():
    for metric in (Costs(sense=-1), PairShifted(power=3)):
        assert np.isnan(Allowance.of(metric, 1, NO_EPS, COARSE).line()).all()


def sizes_of(metric, fars, near):
    return [SIZES[size] for size in metric.misses(fars, [near] * len(fars)).sizes(NO_EPS, np.arange(len(fars)))]


@pytest.mark.interpreted
def test_a_size_is_the_finest_precision_whose_rounding_explains_the_miss():
    metric = Costs(roundings=1, underflows=1)
    limits = [metric.limit(1, NO_EPS, Precision(mpq(1, 2**bits), 0)) for bits in (53, 24)]
    fars = [limit + tiny for limit in limits for tiny in (-UNSEEN, UNSEEN)]
    assert sizes_of(metric, fars, mpq(1)) == ["float64 last bit", "float32 last bit", "float32 last bit", "gross"]
    assert sizes_of(metric, [FLOAT32.eta], mpq(0)) == ["gross"]  # underflow is not rounding


def true_ratio(far, near):
    return max(far / near, near / far) if far * near > 0 else math.inf


def unequal_pairs(costs):
    return [(far, near) for near, far in itertools.combinations(sorted(costs), 2)]


@pytest.mark.interpreted
def test_ratios_are_right_to_a_few_ulps_at_any_size():
    sizes = [
        SUBNORMAL / 3,
        SUBNORMAL / 2,
        5 * SUBNORMAL / 3,
        7 * SUBNORMAL / 3,
        SUBNORMAL * 2**60,
        mpq(1, 3),
        1,
        1 + UNSEEN,
        3,
    ]
    sizes += [mpq(2) ** 1023, mpq(2) ** 1025, mpq(2) ** 1026]
    positive = [mpq(0), *map(mpq, sizes)]
    for sense, costs in ((1, positive), (-1, positive + [-size for size in positive[1:]])):
        pairs = unequal_pairs(costs)
        ratios = Costs(sense=sense).misses(*zip(*pairs, strict=True)).ratios()
        for ratio, (far, near) in zip(ratios, pairs, strict=True):
            truth = true_ratio(far, near)
            assert ratio > 1
            assert math.isclose(ratio, float(truth) if truth < 2**1024 else math.inf, rel_tol=2.0**-50)


@pytest.mark.interpreted
def test_an_exact_ratio_is_rounded_up_and_its_excess_has_digits_of_its_own():
    sizes = [UNSEEN / 3, UNSEEN, mpq(1, 3), mpq(1), mpq(7, 3), mpq(2) ** 1100]
    sizes += [1 + mpq(1, 3 * 2**bits) for bits in (50, 70, 76, 90, 126, 300)]
    for power, is_blurred in itertools.product((1, 2), (False, True)):
        costs = [mpq(0), *sizes] + ([-size for size in sizes] if power == 1 else [])
        for far, near in unequal_pairs(costs):
            ratio, excess = tolerance.exact_ratio(Costs(power, is_blurred=is_blurred), far, near)
            truth = true_ratio(far, near)
            if truth < 2**1024:
                assert truth <= ratio <= math.nextafter(round_up(truth), math.inf)
                assert math.isclose(excess, float(truth - 1), rel_tol=2.0**-52)
            else:
                assert ratio == excess == math.inf
    assert tolerance.exact_ratio(Costs(), mpq(3), mpq(3)) == (1, 0)


@pytest.mark.interpreted
def test_values_too_small_for_the_limit_on_bits_have_their_ratio():
    tiny = mpq(1, 2**20_000)
    assert tolerance.exact_ratio(Costs(is_blurred=True), mpq(1), tiny).ratio == math.inf
    assert math.isclose(tolerance.exact_ratio(Costs(is_blurred=True), 3 * tiny, tiny).ratio, 3)


class Unresolved(Costs):
    """As under a huge p, its keys differ by less than any enclosure that fits in memory can show."""

    def enclose(self, key, bits):
        assert bits <= tolerance.MAX_BITS
        return Enclosure(1 - mpq(1, 2**bits), 1 + mpq(1, 2**bits))


@pytest.mark.interpreted
def test_an_excess_below_the_doubles_is_not_pursued():
    assert tolerance.exact_ratio(Unresolved(), "worse", "better") == (math.nextafter(1, 2), 0)


def task_of(sites, queries=None, metric=None, p=None):
    return Task.of(sites, queries, metric, p, None)


def agrees(task, true, given, precision=ROUNDING, squared=False):
    with np.errstate(all="ignore"):
        return MeasuredPairs(task, FIRST, FIRST, np.array([true])).agree(np.array([given]), precision, squared).item()


def assert_worst_case(task, true, error, precision=ROUNDING):
    """That error is forgiven either way. A bound may be generous, but not by much more than a factor of two."""
    for sign in (1, -1):
        assert agrees(task, true, true + sign * error, precision)
        assert not agrees(task, true, true + sign * error * 2.2, precision)


@pytest.mark.interpreted
def test_each_rounding_of_a_sum_and_its_root_is_forgiven():
    task = task_of(np.zeros((0, 98)))
    for true in (0.25, 3.0):
        assert_worst_case(task, true, true * (math.sqrt((1 + U) ** 100) * (1 + U) - 1))
        for sign in (1, -1):
            assert agrees(task, true, true**2 * (1 + sign * U) ** 100, squared=True)
            assert not agrees(task, true, true**2 * (1 + sign * U) ** 120, squared=True)


@pytest.mark.interpreted
def test_underflow_is_forgiven_under_its_root():
    task = task_of(np.zeros((0, 2)))
    lost = math.sqrt(2 * float(FLOAT32.eta)) * (1 + U) ** 4
    assert_worst_case(task, 0.0, lost, FLOAT32)
    assert agrees(task, 0.0, 0.0, FLOAT32, squared=True)
    assert not agrees(task, 0.0, -1e-50, FLOAT32, squared=True)
    assert agrees(task, 0.0, 0.0)
    assert not agrees(task, 0.0, lost)


@pytest.mark.interpreted
def test_a_root_taken_with_a_rounded_exponent_is_forgiven():
    task = task_of(np.zeros((0, 1)), p=3)
    for true in (1e100, 1e-100):
        assert_worst_case(task, true, abs(true ** (1 + U) * (1 + U) ** 3 - true) + 3 * U * true)
    assert agrees(task, 0.0, 0.0)
    assert not agrees(task, 1e308, 1.0)  # the bound overflows
    assert not agrees(task_of(np.zeros((0, 1)), metric="manhattan"), 1e100, 1e100 ** (1 + U))


@pytest.mark.interpreted
def test_a_rounded_exponent_magnifies_the_roundings_before_it():
    task, true = task_of(np.zeros((0, 2**21), np.int8), p=1.5), 1e25
    roundings = task.metric.evaluation_error(task.sites.d, ROUNDING).roundings
    assert agrees(task, true, (true / (1 - roundings * U)) ** (1 + U) * (1 + U))


@pytest.mark.interpreted
def test_a_product_of_either_sign_is_forgiven_its_share():
    for sign in (1, -1):
        task = task_of(np.full((1, 64), sign / 128), np.ones((1, 64)), "inner_product")
        assert_worst_case(task, sign / 2, 64 * U / 2)
    for true in (-3.0, -0.5, 0.5, 3.0):  # with no share, the value may still be rounded once
        task = task_of(np.zeros((1, 1)), np.ones((1, 1)), "inner_product")
        assert agrees(task, true, true * (1 + U))
        assert agrees(task, true, true * (1 - U))


def precision_of(values, sites, queries=None, asked=EXACT):
    return GivenDistances.of(values, task_of(sites, queries), (1, 1), False, asked).precision


@pytest.mark.interpreted
def test_distances_are_judged_in_their_own_type_or_a_coarser_one():
    narrow, double = np.ones((1, 1), np.float32), np.ones((1, 1))
    for values in (narrow, narrow.astype(np.float16)):
        assert precision_of(values, double) == (FLOAT32.u, 0)
    for values in (double, narrow.astype(np.int32), double.astype(np.longdouble)):
        assert precision_of(values, double) == (FLOAT64.u, 0)
    assert precision_of(double, double, asked=FLOAT32) == FLOAT32
    assert precision_of(narrow, double, asked=FLOAT64) == (FLOAT32.u, FLOAT64.eta)


@pytest.mark.interpreted
def test_doubles_count_as_float32_only_if_they_and_all_the_points_are():
    narrow, double = np.ones((1, 1), np.float32), np.ones((1, 1))
    scaled = task_of(narrow).sites.copy()
    scaled.scale = mpq(1, 10)
    assert precision_of([0.5], narrow).u == precision_of([math.nan], narrow).u == FLOAT32.u
    for values, sites, queries in (([0.1], narrow, narrow), ([0.5], narrow, double), ([0.5], scaled, narrow)):
        assert precision_of(values, sites, queries).u == FLOAT64.u


@pytest.mark.parametrize(("given", "shape"), [((3,), (3, 1)), ((3, 2), (3, 2)), ((3, 1, 2), (3, 2))])
def test_distances_take_the_shape_of_the_indices(given, shape):
    assert GivenDistances.of(np.ones(given), task_of([[1]]), shape, False, EXACT).values.shape == shape


@pytest.mark.parametrize(("values", "shape"), [(np.ones((2, 3)), (3, 2)), (np.ones((2, 2)), (3, 2)), ([["1"]], (1, 1))])
def test_distances_must_be_numbers_shaped_as_the_indices(values, shape):
    with pytest.raises(ValueError, match="shaped as the indices"):
        GivenDistances.of(values, task_of([[1]]), shape, False, EXACT)
