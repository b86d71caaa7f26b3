"""Searching by a p-norm other than the Euclidean: the estimates, when a site may be dropped, and double-double keys.

On paper: the induction over the axes, which multiplies the factors of the steps. Hölder's inequality and convexity give
a polygon's `over` and `under`. Rounding keeps order. `input_error_at` is for the 1-norm, which no other exceeds. Gaps
under a share r of the greatest raise a p-norm by at most d·r^p of it. The intervals of `PowerExcess`, which rest
on outward rounding and on the convexity of a power.
"""

from types import SimpleNamespace
from typing import Any

import numpy as np

from exactann.arithmetic import bounds
from exactann.lemmas import Statement, equal, exact, lemma, within
from exactann.metrics import base, minkowski
from exactann.metrics.base import LengthKeys
from exactann.metrics.minkowski import Steps
from proofs.lemmas.pruning import FLOOR, UNDERFLOWS
from proofs.machine import Double, Machine, u, η

LOW, ERROR = 2.0**-60, 2.0**-100


@lemma(cases=[(1, 2), (1, 0), (0, 2), (0, 0)])
def rectilinear_step(p: Statement, case: tuple[int, int]) -> None:
    """`Steps.add` gives the sum, or the greater, of the estimate and the gap's size, with at most one rounding."""
    m, (carry, size) = Machine(p), case
    estimate, gap = p.nonnegative(estimate=1, gap=size)
    result = m.run(Steps.add, SimpleNamespace(carry=carry), m.load(estimate), -m.load(gap)).value
    if carry:
        p.show(within(result - estimate - gap, u * (estimate + gap) + η))
        return
    most = p.nonnegative(most=2)
    p.given(most >= estimate, most >= gap)
    p.show([result >= estimate, result >= (1 - u) * gap - η, result <= (1 + u) * most + η])


@lemma(cases=[(estimate, gap, b) for estimate, gap in [(2, 1), (1, 2), (1, 1)] for b in (1, 0)])
def polygon_step(p: Statement, point: tuple[int, int, int]) -> None:
    """With one side of a polygon, `Powers.add` gives the greater of x and a·x + b·y, with at most two roundings."""
    m = Machine(p)
    estimate, gap, a, b, most = p.nonnegative(estimate=point[0], gap=point[1], a=1, b=point[2], most=9)
    metric = SimpleNamespace(sides=np.array([[m.load(a), m.load(b)]], object))
    result = m.run(minkowski.Powers.add, metric, m.load(estimate), -m.load(gap)).value
    x, y = (estimate, gap) if p.holds(estimate > gap) else (gap, estimate) if p.holds(estimate < gap) else (gap, gap)
    p.show(x >= y)
    p.given(most >= x, most >= a * x + b * y)
    p.have([a * x >= 0, b * y >= 0])
    p.show([result >= x, result >= (1 - 2 * u) * (a * x + b * y) - 3 * η, result <= (1 + u) ** 2 * most + 3 * η])


@lemma()
def threshold_of_length_is_safe(p: Statement) -> None:
    """If estimates are between `low` and `high` times the distance, and the slack exceeds that ratio by 26 roundings,
    then a site whose estimate is beyond the `pruning_threshold` of another's is truly farther."""
    m = Machine(p)
    low, high = p.positive(low=1, high=1)
    slack, A, B, near, far, error, a, b = p.nonnegative(slack=2, A=1, B=9, near=1, far=9, error=0, a=1, b=9)
    p.given(low <= 1, high >= 1, slack * low * (1 - 26 * u) >= high)
    p.given(near >= low * A - UNDERFLOWS, far <= high * B + UNDERFLOWS)  # A and B are between high parts
    p.given(a <= (1 + 2 * u) * A + error + η, b >= (1 - 2 * u) * B - error - η)
    p.given(
        far
        > m.run(LengthKeys.pruning_threshold, SimpleNamespace(slack=m.load(slack)), m.load(near), m.load(error)).value
    )
    padded, most = m.results[1].value, A + 2 * error + 3 * η
    p.have(slack >= 1, slack * (1 - low))
    p.have((1 + 3 * u) * padded >= low * most + FLOOR / 2, (1 - low) * error)
    p.have(low * most >= 0)
    p.have(far > slack * low * (1 - 5 * u) * most + UNDERFLOWS, slack * ((1 + 3 * u) * padded - low * most - FLOOR / 2))
    p.have(high * B > high * (1 + 20 * u) * most, most * (slack * low * (1 - 26 * u) - high), high * most)
    p.have((1 + 20 * u) * most < B, high * ((1 + 20 * u) * most - B))
    p.show(b > a)


@lemma()
def length_eps_factor_is_safe(p: Statement) -> None:
    """An estimate of a length, times `length_eps_factor`, passes for that of a site 1 + ε times nearer."""
    m = Machine(p)
    near, nearer = p.nonnegative(near=2, nearer=1)
    ε, factor = p.positive(ε=1, factor=1)
    p.given(equal(nearer * (1 + ε), near), factor >= base.length_eps_factor(ε, u))
    p.have((1 - u) * factor * (1 + ε) >= 1)
    p.have((1 - u) * factor * near >= nearer, nearer * ((1 - u) * factor * (1 + ε) - 1))
    p.show((m.load(near) * m.load(factor)).value >= nearer - η)


class Ordered(Machine):
    """Rounding keeps order, so a sum of two sizes is no less than either."""

    def add(self, a: Double, b: Double) -> Double:
        total = super().add(a, b)
        if a.is_nonnegative and b.is_nonnegative:
            self.p.given(total.value >= a.value, total.value >= b.value)
        return total


@lemma(cases=[(3, 0), (1, 0), (2, LOW), (2, -LOW)])
def double_double_larger(p: Statement, first: tuple[float, float]) -> None:
    """`larger` gives a double-double for the greater of two numbers."""
    m = Ordered(p)
    (x, a), (y, b) = m.wide("a", *first, ERROR), m.wide("b", 2, 0, ERROR)
    high, low, error = m.run(base.larger, a, b)
    lead: Any = a.high.value + a.low.value - b.high.value - b.low.value
    if first[0] != 2:  # high parts are the sums rounded, so unequal ones are in the order of the sums
        p.given(lead >= 0 if first[0] > 2 else lead <= 0)
    middle = high.value + low.value
    p.show([x <= middle + error.value, y <= middle + error.value, (x if high is a.high else y) >= middle - error.value])


@lemma()
def negligible_gaps_are_small(p: Statement) -> None:
    """A gap whose high part is within the computed limit is at most the intended share of the greatest gap."""
    m = Machine(p)
    share, negligible, high, greatest_high = p.nonnegative(share="1/2", negligible="1/4", high=0, greatest_high=1)
    gap, greatest = p.nonnegative(gap=0, greatest=1)
    p.given(negligible <= share * minkowski.negligible_margin(u))
    p.given(gap <= (1 + u) * high, greatest >= (1 - u) * greatest_high)
    limit = (m.load(negligible) * m.load(greatest_high)).value
    p.given(high <= limit, limit >= exact(bounds.FLOOR))
    p.have(share * greatest_high * (1 - 4 * u) >= negligible * greatest_high)
    p.show(gap <= share * greatest, share * (greatest - (1 - u) * greatest_high))


@lemma()
def lattice_length_is_exact(p: Statement) -> None:
    """If guess/unit is the length in a frame of that unit, then guess is the distance."""
    unit, inverse, length, guess = p.positive(unit="1/10", inverse=10, length=5, guess="1/2")
    p.given(equal(unit * inverse, 1), equal(length, guess * inverse))
    p.show(equal(guess, length * unit))
