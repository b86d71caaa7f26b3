"""A miss is forgiven just if the least that its cost can be computed as is within 1 + eps of the greatest true one."""

import itertools
import math
from typing import NamedTuple

import numpy as np
import pytest
from gmpy2 import mpq

from exactann.arithmetic.numbers import round_up
from exactann.metrics.base import Enclosure, EvaluationError, Precision
from exactann.oracle import tolerance
from exactann.oracle.kinds import SIZES
from exactann.oracle.task import EXACT, FLOAT32
from exactann.oracle.tolerance import Allowance, Misses, Side
from tests.metrics.truth import mp
from tests.support.reals import real

HAIR = mpq(1, 2**300)  # the first enclosures cannot see it
LEAST = mpq(1, 2**1074)
COARSE = Precision(mpq(1, 64), mpq(1, 16))
NO_EPS = mpq(0)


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
        """The greatest cost that a search may take for one within 1 + eps, to far more bits than a hair."""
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
            within = [far for far in (near, (near + limit) / 2, limit - HAIR) if far >= near]
            beyond = [limit + HAIR, limit * (1 + mpq(1, 2**50)), 2 * limit]
            assert metric.exceed(within + beyond, near, eps, COARSE) == [False] * len(within) + [True] * 3


@pytest.mark.interpreted
def test_a_miss_at_the_very_limit_is_forgiven():
    for is_blurred in (False, True):
        metric = Costs(is_blurred=is_blurred)
        assert metric.exceed([mpq(2, 3)], mpq(1, 3), mpq(1), EXACT) == [False]
        assert metric.exceed([mpq(1, 3)], mpq(1, 3), NO_EPS, EXACT) == [False]
    assert Costs(power=2).exceed([mpq(0), HAIR], mpq(0), mpq(1), EXACT) == [False, True]


@pytest.mark.interpreted
def test_costs_that_were_rounded_towards_each_other_or_apart_decide_nothing():
    """One is a double and the other is a hair from one, so that its rounding is nearly a whole last place."""
    for sense, near, hair in itertools.product((1, -1), (mpq(1), mpq(-1), mpq(3, 4)), (HAIR, -HAIR)):
        for shift in (0.0, 2.0**-54, 2.0**-53, 2.0**-52, 2.0**-50):
            metric, limit = Costs(sense=sense, shift=shift), near + hair + 2 * mpq(shift)
            assert metric.exceed([limit, limit + HAIR], near + hair, NO_EPS, COARSE) == [False, True]
            assert metric.exceed([limit + 2 * HAIR], near + hair, NO_EPS, COARSE) == [True]


@pytest.mark.interpreted
def test_floors_and_ceilings_bracket_the_true_costs():
    keys = [1 - HAIR, mpq(1), 1 + HAIR]
    for sense in (1, -1):
        misses = Costs(sense=sense).misses(keys, keys)
        floors, ceilings = misses._floor(misses.far.costs), misses._ceiling(misses.far.costs)
        assert all(floor <= key <= ceiling for floor, key, ceiling in zip(floors, keys, ceilings, strict=True))


@pytest.mark.interpreted
def test_without_a_tolerance_no_error_is_forgiven():
    metric = Costs(power=2, roundings=3, underflows=1, shift=0.125)
    assert metric.exceed([2 - HAIR, 2 + HAIR], mpq(1), mpq(1), EXACT) == [False, True]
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
        assert not allowance.is_exceeded(mpq(3, 2) - HAIR, mpq(1), *shifts)
        assert allowance.is_exceeded(mpq(3, 2) + HAIR, mpq(1), *shifts)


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
    fars = [limit + hair for limit in limits for hair in (-HAIR, HAIR)]
    assert sizes_of(metric, fars, mpq(1)) == ["float64 last bit", "float32 last bit", "float32 last bit", "gross"]
    assert sizes_of(metric, [FLOAT32.eta], mpq(0)) == ["gross"]  # underflow is not rounding


def true_ratio(far, near):
    return max(far / near, near / far) if far * near > 0 else math.inf


def unequal_pairs(costs):
    return [(far, near) for near, far in itertools.combinations(sorted(costs), 2)]


@pytest.mark.interpreted
def test_ratios_are_right_to_a_few_last_bits_at_any_size():
    sizes = [LEAST / 3, LEAST / 2, 5 * LEAST / 3, 7 * LEAST / 3, LEAST * 2**60, mpq(1, 3), 1, 1 + HAIR, 3]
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
    sizes = [HAIR / 3, HAIR, mpq(1, 3), mpq(1), mpq(7, 3), mpq(2) ** 1100]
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
