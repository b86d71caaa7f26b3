"""When the walk's scan in float32 may move, stop, or pass over an entry.

The site is the origin, the query is v and an entry is o, all times the lists' scale. Their stored forms are V and O.
L is |O|, or a length in the directory, and S is the scan's size: the computed |v| plus the query's margin.

On paper: the triangle inequality. A sum of d products is off by γ(d) of the sum of their sizes, and by d underflows.
Rounding is monotone, so a float32 that is less than a rounded double is less than the double. The grid's cells are
monotone in each coordinate. The nearest sites of a query are the corners of one cell of the Delaunay subdivision.
"""

import math
from typing import Any

from exactann.arithmetic import bounds
from exactann.clarkson import formulas, packed
from exactann.lemmas import Statement, equal, exact, lemma, norm2, within
from exactann.predicates.simplex import SPOKE_ERROR
from proofs.machine import Double, Machine, u, u32, η, η32

E = exact(packed.OFFSET_ERROR)
LEAST, GREATEST, FAR = map(exact, (packed.LEAST_LENGTH, packed.GREATEST_SIZE, packed.FAR))
ROOT_OF_AXES = 2**8
DOUBLE_ERROR = exact(bounds.gamma(packed.MAX_AXES + 8))  # of a length that is computed in doubles
MOST_SUM_ERROR = exact("1/250")


class Singles(Machine):
    """The same machine, in float32."""

    def rounded(self, value: Any, size: Any, underflow: Any) -> Double:
        result = self._fresh(value, False)
        self.p.given(within(result.value - value, u32 * size + η32), result.size <= (1 + u32) * size + η32)
        return result

    def sqrt(self, x: Double) -> Double:
        root = self._fresh(math.sqrt(self._nearest(x.value)), True)
        self.p.given((1 - u32) ** 2 * x.value <= root.value**2, root.value**2 <= (1 + u32) ** 2 * x.value)
        return root


@lemma()
def gain_decides_a_move(p: Statement) -> None:
    """The walk's own test is a positive multiple of the gain less `needed_share` of |v|²."""
    v, o = p.vectors(v=(1, 0), o=(1, 1))
    step = p.nonnegative(step=1)
    excess = v * o - norm2(o) / 2 - packed.needed_share(step) * norm2(v)
    p.show(equal(formulas.gain([v], [0 * v], [o], step), 2 * formulas.squared_ratio(step) * excess))


@lemma()
def offsets_are_accurate(p: Statement) -> None:
    """If an offset's length in doubles is ℓ ≥ LEAST_LENGTH, O is within OFFSET_ERROR·L of o, and so is L of |o|."""
    length, true, stored, in_doubles, in_singles = p.nonnegative(ℓ=1, true=1, L=1, in_doubles=0, in_singles=0)
    p.given(length >= LEAST, within(stored - length, (u32 + 2 * DOUBLE_ERROR) * length + ROOT_OF_AXES * η32))
    p.given(in_doubles <= ROOT_OF_AXES * (2 * SPOKE_ERROR * u * length + η))  # by `spokes_are_near`, on each axis
    p.given(in_singles <= u32 * (1 + DOUBLE_ERROR) * length + ROOT_OF_AXES * η32)
    p.given(within(true - length, DOUBLE_ERROR * length + in_doubles))
    p.show([in_doubles + in_singles <= E * stored, *within(true - stored, E * stored)])
    p.show(exact(ROOT_OF_AXES) ** 2 >= packed.MAX_AXES)


@lemma()
def distance_is_bracketed(p: Statement) -> None:
    """`distance_bounds` hold |v| with 4 roundings to spare, and V is within OFFSET_ERROR·S of v."""
    m = Machine(p)
    true, distance, margin, miss = p.nonnegative(true=1, distance=1, margin=LEAST, miss=0)
    # By `input_error_covers_high_parts`, for inexact clouds. The last term is for squares that underflow.
    p.given(margin >= LEAST, miss <= DOUBLE_ERROR * distance + u32 * margin * 19 / 20 + exact(2) ** -500)
    p.given(within(true - distance, miss))
    size = m.load(distance) + m.load(margin)
    below, above = m.run(packed.distance_bounds, m.load(distance), size, greater=lambda x, _zero: x)
    p.show([below.value <= (1 - 4 * u) * true, above.value >= (1 + 4 * u) * true, above.value >= u32 * LEAST / 2])
    p.show(miss + u32 * (1 + DOUBLE_ERROR) * distance + ROOT_OF_AXES * η32 <= E * size.value)
    p.show([true <= (1 + E) * size.value, size.value >= (1 - u) * LEAST])


@lemma(cases=["below", "above"])
def needed_gain_is_bracketed(p: Statement, side: str) -> None:
    """`needed_gain` errs to the wrong side by less than 2η, which is the least gap in a strict comparison."""
    m = Machine(p)
    true, share, rounded = p.nonnegative(true=2, share="1/4", rounded="1/4")
    bound = p.nonnegative(bound=1 if side == "below" else 3)
    p.given(2 * rounded <= 1)
    needed = m.run(packed.needed_gain, m.load(rounded), m.load(bound)).value
    square = m.results[0].value
    if side == "below":
        p.given(rounded <= share, bound <= (1 - 4 * u) * true)
        p.have(bound**2 <= (1 - 4 * u) ** 2 * true**2, ((1 - 4 * u) * true - bound) * ((1 - 4 * u) * true + bound))
        p.have((1 + u) * square <= true**2 + 3 * η / 2)
        p.show(needed < share * true**2 + 2 * η, rounded * (true**2 + 3 * η / 2 - (1 + u) * square))
    else:
        p.given(rounded >= share, bound >= (1 + 4 * u) * true)
        p.have(bound**2 >= (1 + 4 * u) ** 2 * true**2, (bound - (1 + 4 * u) * true) * ((1 + 4 * u) * true + bound))
        p.have((1 - u) * square >= true**2 - η)
        p.show(needed > share * true**2 - 2 * η, rounded * ((1 - u) * square - true**2 + η))


@lemma(cases=[1, -1])
def product_is_near(p: Statement, sign: int) -> None:
    """⟨V, O⟩ − ⟨v, o⟩ is the sum of two products of a vector and an error, each at most OFFSET_ERROR·(1 + 2E)·S·L."""
    vector, error = p.vectors(vector=(1, 0), error=(0, 0))
    a, b = p.nonnegative(a=1, b=1)  # S and L, in either order
    p.given(norm2(vector) <= ((1 + 2 * E) * a) ** 2, norm2(error) <= (E * b) ** 2)
    p.lengths(vector, error)
    p.cauchy_schwarz(vector, error)
    product, most = sign * (vector * error), E * (1 + 2 * E) * a * b
    p.have(norm2(vector) * norm2(error) <= most**2)
    p.have(product**2 <= most**2)
    p.have_roots(product, most)
    p.show(2 * product <= 9 * u32 * a * b / 2)


@lemma()
def gain_error_is_ample(p: Statement) -> None:
    """`gain_error` is twice the error of a sum of d products, which is small, and 10 roundings more."""
    d = p.nonnegative(d=3)
    p.given(d <= packed.MAX_AXES)
    p.show([packed.gain_error(d, u32) >= 2 * bounds.gamma(d, u32) + 10 * u32, bounds.gamma(d, u32) <= MOST_SUM_ERROR])
    p.show(MOST_SUM_ERROR * ((1 + 2 * E) ** 2 - 1) + packed.MAX_AXES * 2 * η32 / (LEAST / 2) ** 2 <= u32 / 2)


@lemma()
def gain_is_bracketed(p: Statement) -> None:
    """`gain_bounds` hold the true gain. By the last two lemmas, the computed product is off by (γ(d) + 5u)·S·L."""
    m = Singles(p)
    S, L, size, rate, γ, square, true_square = p.nonnegative(S=1, L=1, size=1, rate="1/1000", γ=0, Q=1, square=1)
    true_product, product = p.real(product=1), m.double("P", 1)
    p.given(S >= LEAST / 2, L >= LEAST / 2, within(size - S, u32 * S))
    p.given(within(square - L**2, (γ + u32) * L**2), within(true_square - L**2, 5 * u32 * L**2))
    p.given(within(product.value - true_product, (γ + 5 * u32) * S * L), product.size <= S * L * 101 / 100)
    p.given(γ <= MOST_SUM_ERROR, rate >= (1 - u32) * (2 * γ + 10 * u32), 100 * rate <= 1)
    p.have([S * L >= LEAST**2 / 4, L**2 >= LEAST**2 / 4])
    p.have([γ * S * L >= 0, γ * L**2 >= 0, γ * S * L <= MOST_SUM_ERROR * S * L, γ * L**2 <= MOST_SUM_ERROR * L**2])
    lower, upper = m.run(packed.gain_bounds, product, m.load(square), m.load(size), m.load(rate))
    _, gain, root, cross, total, error, _, _ = m.results
    true, whole = true_product - true_square / 2, L * (S + L)
    p.have([*within(gain.value - true, (γ + 13 * u32 / 2) * whole), gain.size <= whole * 102 / 100])
    p.have_roots(L * 99 / 100, root.value)
    p.have_roots(root.value, L * 101 / 100)
    p.have([root.value * size >= S * L * 98 / 100, root.value * size <= S * L * 102 / 100])
    p.have([cross.value >= S * L * 97 / 100, cross.size <= S * L * 103 / 100])
    p.have([total.value >= whole * 96 / 100, total.size <= whole * 104 / 100])
    p.have([rate * whole >= (1 - u32) * (2 * γ + 10 * u32) * whole, 100 * rate * whole <= whole])
    p.have([error.value >= rate * whole * 95 / 100 - η32, error.size <= whole / 50])
    p.have(error.value >= (γ + 9 * u32) * whole)
    p.show([lower.value <= true, true <= upper.value])


@lemma(cases=["short", "long"])
def only_some_lengths_gain(p: Statement, side: str) -> None:
    """Outside `length_ratios`, an entry's gain is less than a move needs. It is at most |o|·|v| − |o|²/2."""
    m = Machine(p)
    step, distance = p.nonnegative(step=1, distance=1)
    is_short = side == "short"
    length, L = p.nonnegative(length="1/8" if is_short else 8, L="1/8" if is_short else 8)
    ratio, bound = p.nonnegative(ratio="1/4" if is_short else 2, bound=1)
    shrink = p.positive(shrink="1/2")
    p.given(equal(shrink * (1 + step), 1), L >= LEAST)
    p.have(shrink <= 1)
    limit = (m.load(ratio) * m.load(bound)).value
    if is_short:
        p.given(ratio <= packed.length_ratios(step, u32)[0], bound <= distance, limit > L, length <= (1 + E) * L)
        p.have(equal(packed.length_ratios(step, u32)[0], (1 - shrink) * (1 - 4 * u32)))
        p.have(ratio * bound <= (1 - shrink) * (1 - 4 * u32) * distance)
        gap = distance - length
    else:
        p.given(ratio >= packed.length_ratios(step, u32)[1], bound >= distance, limit < L, length >= (1 - E) * L)
        p.have(equal(packed.length_ratios(step, u32)[1], (1 + shrink) * (1 + 4 * u32)))
        p.have(ratio * bound >= (1 + shrink) * (1 + 4 * u32) * distance)
        gap = length - distance
    p.have(gap > shrink * distance)
    p.have(gap**2 > (shrink * distance) ** 2, (gap - shrink * distance) * (gap + shrink * distance))
    p.have(equal(packed.needed_share(step), (1 - shrink**2) / 2))
    share = p.let(share=packed.needed_share(step))
    p.have(equal(2 * share, 1 - shrink**2))
    p.show(length * distance - length**2 / 2 < share * distance**2)


@lemma()
def far_entries_never_gain(p: Statement) -> None:
    """In range, an entry that is stored as FAR has a negative gain, and so has its upper bound."""
    length, distance = p.nonnegative(length=FAR, distance=1)
    p.given(length >= (1 - E) * FAR, distance <= (1 + E) * GREATEST)
    p.show(distance - length / 2 < 0)
    error = 2 * FAR * (GREATEST + FAR) * exact(packed.gain_error(packed.MAX_AXES))
    p.show((1 + E) * GREATEST * FAR - FAR**2 / 2 + 2 * error < 0)


@lemma()
def scans_stay_in_range(p: Statement) -> None:
    """No value of a scan in range overflows in float32, and the least error bound dwarfs any underflow."""
    size, length = p.nonnegative(size=1, length=1)
    p.given(size <= GREATEST, length <= (1 + E) * FAR)
    p.show(2 * length * (size + length) < 2**127)
    p.show(u32 * LEAST**2 / 4 >= 2**20 * η32)
