"""Comparing two distances in double-doubles, and rounding a distance, an inner product or a cosine up.

A double-double (high, low, error) stands for a number within `error` of high + low, where |low| ≤ u·|high|.

On paper: `multiply` omits FLOOR only for plain doubles that do not underflow, or a zero. Expansions are exact.
Scaling by a power of two is exact in the normal range. Newton's step stays positive. A compensated
sum's bound follows by induction, and its tally is 0 only if no step was rounded. Two steps are tested against
rationals, not proved: spelling a distance in CSV, and rounding input to a narrower float.
"""

import math
from typing import Any

from exactann.arithmetic import double_double, elementary, roots
from exactann.arithmetic.double_double import DoubleDouble
from exactann.lemmas import Statement, equal, exact, lemma, within
from exactann.metrics import angular
from proofs.lemmas.rounding import MAX_AXES
from proofs.machine import Double, Machine, u, η

LOW, ERROR = 2.0**-60, 2.0**-100
BY_FLOOR = "the two lemmas on `multiply` divide its paths by whether FLOOR is added"


def show_wide(p: Statement, truth: Any, result: tuple[Double, ...]) -> None:
    high, low, error = result
    p.show(low.size <= u * high.size)
    p.show(within(truth - high.value - low.value, error.value))


class Subnormal(Machine):
    """Where a sum of sizes is subnormal: each addition is exact, and rounding a product does not pass a double."""

    def add(self, a: Double, b: Double) -> Double:
        return Double(self, a.value + b.value, a.size + b.size)

    def multiply(self, a: Double, b: Double) -> Double:
        self.p.have(b.value >= 1)
        product = self.p.nonnegative(product=a.value)
        self.p.given(product >= a.value)
        return self.load(product)


@lemma(cases=["normal tally", "subnormal tally"])
def double_double_add(p: Statement, tally: str) -> None:
    """`wide.add` gives a double-double for the sum."""
    m = Machine(p, underflow=0) if tally == "normal tally" else Subnormal(p)
    (x, a), (y, b) = m.wide("a", 1, LOW, ERROR), m.wide("b", 3, LOW, ERROR)
    show_wide(p, x + y, m.run(double_double.add, a, b))


@lemma(cases=[(LOW, 0), (0, ERROR)])
def double_double_multiply(p: Statement, rest: tuple[float, float]) -> None:
    """`wide.multiply` gives a double-double for the product, if a low part or an error is not 0. Any step may
    underflow."""
    m = Machine(p, branches=False, paths_unchecked=BY_FLOOR)
    (x, a), (y, b) = m.wide("a", 1, *rest), m.wide("b", 3, 0, 0)
    x_miss, y_miss = x - a[0].value - a[1].value, y - b[0].value - b[1].value
    p.have_product(a[1].value, a[1].size, b[1].value, b[1].size)
    p.have_product(x_miss, a[2].value, y, (1 + u) * b[0].size + b[2].value)
    p.have_product(y_miss, b[2].value, x - x_miss, (1 + u) * a[0].size)
    show_wide(p, x * y, m.run(double_double.multiply, a, b))


@lemma(cases=["no underflow", "underflow", "zero"])
def double_double_multiply_doubles(p: Statement, case: str) -> None:
    """It does so too for two plain doubles, and for a factor that is exactly 0."""
    m = Machine(p, underflow=0 if case == "no underflow" else η, branches=False, paths_unchecked=BY_FLOOR)
    x, a = (
        (0, DoubleDouble(*[m.load(0)] * 3))
        if case == "zero"
        else m.wide("a", 2.0**-990 if case == "underflow" else 1, None, None)
    )
    y, b = m.wide("b", 3, LOW, ERROR) if case == "zero" else m.wide("b", 3, None, None)
    show_wide(p, x * y, m.run(double_double.multiply, a, b))


@lemma()
def compensated_step(p: Statement) -> None:
    """One more product moves a compensated sum from the truth by an underflow, and by u times what the exact tally
    gains. The computed tally loses at most two roundings."""
    m = Machine(p)
    before = angular.CompensatedSum(m.double("high", 1), m.double("low", LOW), m.load(p.nonnegative(tally=LOW)))
    x, y = m.double("x", 3), m.double("y", 5)
    high, low, tally = m.run(angular.plus_product, before, x, y)
    gain = m.results[3].size + low.size
    moved = high.value + low.value - (before.high.value + before.low.value + x.value * y.value)
    p.show([within(moved, u * gain + η), tally.value >= (1 - 2 * u) * (before.tally.value + gain)])


@lemma()
def compensated_sum_is_enclosed(p: Statement) -> None:
    """`closed` gives a double-double for such a sum, whose tally has lost two roundings on each axis."""
    m = Machine(p)
    total = angular.CompensatedSum(m.double("high", 1), m.double("low", LOW), m.load(p.nonnegative(tally=LOW)))
    truth, gains = p.real(truth=1 + exact(LOW)), p.nonnegative(gains=LOW)
    p.given(total.tally.value >= (1 - 2 * u * MAX_AXES) * gains)
    p.given(within(truth - total.high.value - total.low.value, u * gains + MAX_AXES * η))
    show_wide(p, truth, m.run(angular.closed, total, True))


@lemma(cases=[(1, ERROR), (-1, ERROR), (1, None), (-1, None), (0, None)])
def double_double_sign(p: Statement, case: tuple[int, Any]) -> None:
    """A sign that `wide.sign` gives is the number's."""
    m = Machine(p)
    x, a = m.wide("a", case[0], 0, case[1])
    high, size = a[0].value, a[0].size
    p.given(equal(size**2, high**2))
    sign = m.run(double_double.sign, a)
    m.assume(sign != double_double.UNSURE)
    p.have_roots(size, case[0] * high)
    p.show(sign * x > 0 if sign else equal(x, 0))


@lemma()
def clearly_less_is_less(p: Statement) -> None:
    """If `clearly_less` holds of two double-doubles, the first number is less."""
    m = Machine(p)
    (x, a), (y, b) = m.wide("a", 1, LOW, ERROR), m.wide("b", 3, LOW, ERROR)
    m.assume(m.run(double_double.clearly_less, a, b))
    m.have_sign(m.results[0])
    p.show(x < y)


@lemma(cases=[(LOW, ERROR), (-LOW, ERROR), (LOW, None), (-LOW, None), (0, None)])
def root_is_rounded_up(p: Statement, rest: tuple[float, Any]) -> None:
    """A positive root that `_root_up` gives is the least double whose square is at least the number."""
    m = Machine(p)
    x, square = m.wide("s", 4, *rest)
    p.given(equal(square[0].value, square[0].size))
    ends = []

    def remainder(a: Double, b: Double, c: Double) -> Double:  # that of a rounded root is a double
        return Double(m, a.value * b.value + c.value, a.size * b.size + c.size)

    def neighbour(root: Double, steps: int) -> Double:
        gap = p.positive(gap=abs(math.nextafter(2, 2 + steps) - 2))
        p.given(u * root.value <= gap, gap <= 2 * u * root.value)
        ends.extend([root.value, root.value + steps * gap][::steps])
        return m.load(root.value + steps * gap)

    result = m.run(roots._root_up, (abs(square[0]), *square[1:]), fma=remainder, neighbour=neighbour)
    m.assume(isinstance(result, Double))
    below, above = ends
    root, excess, *_, scaled, step, limit = m.results
    area = root.value * (above - below)
    m.have_sign(excess)
    m.have_sign(step)
    p.have([step.size <= (1 + 2 * u) * (above - below), area >= exact(2.0**-960)])
    p.have(scaled.value <= (2 - 32 * u) * root.value)
    p.have(scaled.value * step.size <= (2 - 24 * u) * area, ((2 - 32 * u) * root.value - scaled.value) * step.size)
    p.have(limit.value <= (2 - 16 * u) * area)
    p.have((above - below) ** 2 <= 2 * u * area)
    p.show([equal(result.value, above), below**2 < x, x <= above**2])


@lemma()
def lattice_root_is_exact(p: Statement) -> None:
    """If steps = guess/unit, and steps² is the square in a frame of that unit, then guess is the distance."""
    unit, inverse, steps, square, guess = p.positive(unit="1/10", inverse=10, steps=5, square=25, guess="1/2")
    p.given(equal(unit * inverse, 1), equal(steps, guess * inverse), equal(steps**2, square))
    p.have(equal(steps * unit, guess))
    p.show(equal(guess**2, square * unit**2))


@lemma(cases=[(high, *rest) for high in (1, -1) for rest in [(LOW, ERROR), (-LOW, ERROR), (LOW, None), (0, None)]])
def double_double_is_rounded_up(p: Statement, parts: tuple[float, float, Any]) -> None:
    """A value that `wide.rounded_up` gives is the least double that is at least the number."""
    m = Machine(p)
    x, (high, low, error) = m.wide("x", *parts)
    before, after = p.positive(before=u, after=2 * u)  # the gaps on each side of the high part
    p.given(-before <= 2 * low.value, 2 * low.value <= after)
    result = m.run(
        double_double.rounded_up,
        DoubleDouble(high, low, error),
        neighbour=lambda *_: Double(m, high.value + after, None),
    )
    m.assume(result is not math.nan)
    m.have_sign(low)
    p.show([x <= result.value, x > (high.value - before if result is high else high.value)])


@lemma()
def inverse_root_is_enclosed(p: Statement) -> None:
    """Whatever positive r Newton's step proposes, `inverse_root` gives a double-double for 1/√s."""
    m = Machine(p)
    high = m.load(p.positive(high=1))
    low = m.double("low", 0)
    e, excess = m.wide("e", 0, 0, 0)
    r, truth = high.value + low.value, p.positive(truth=1)
    p.given(low.size <= u * high.value, equal(r**2, (1 + e) * truth**2))  # r²·s = 1 + e, and truth²·s = 1
    models: Any = {"two_sum": lambda *_: (high, low), "_excess": lambda *_: excess}
    error = m.run(elementary.inverse_root, DoubleDouble(1.0, 0.0, 0.0), **models, math=math)[2]
    m.assume(error is not math.inf)
    bound = (1 + 3 * u) * m.results[-2].value
    p.have([within(e, bound), 3 * bound <= 1])
    p.have(truth <= 3 * r / 2, (2 * truth - 3 * r) * (2 * truth + 3 * r))
    p.have(r - truth <= bound * truth, (r - truth - bound * truth) * (r + truth))
    p.have(truth - r <= bound * truth, (truth - r - bound * truth) * (r + truth))
    p.show(within(truth - r, error.value))
