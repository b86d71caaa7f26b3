"""When a predicate's filter gives a sign, one step of a program at a time, and what its polynomials mean.

On paper: the induction over a program's steps, for the static filter too. That a traced program has its
formula's sign is tested, not proved.
"""

import inspect
from typing import Any

import numpy as np

from exactann.arithmetic.unsure import UNSURE
from exactann.lemmas import Statement, equal, lemma, norm2, within
from exactann.predicates import formulas, simplex
from exactann.predicates import signs as interpreters
from exactann.predicates.program import ADD, LOAD_ROUNDED, MULTIPLY, SUBTRACT
from proofs.machine import Double, Machine, u, η


def operand(m: Machine, name: str, value: int) -> tuple[Any, Double, Double]:
    """A true value, the computed one, and a bound on the difference."""
    computed, bound = m.double(name, value), m.load(m.p.nonnegative(**{f"{name}_error": 0}))
    miss = m.p.variable(f"{name}_miss", 0)
    m.p.given(within(miss, bound.value))
    return computed.value + miss, computed, bound


def one_step(m: Machine, operation: int, a: tuple[Any, ...], b: tuple[Any, ...]) -> tuple[Any, Any, int]:
    """The value, the error and the sign that the interpreter gives to one operation."""
    values: Any = [[a[1]], [b[1]], [None]]
    errors: Any = [[a[2]], [b[2]], [None]]
    steps, sources, signs = np.array([[operation, 2, 0, 1]]), [np.array([[None, a[1]]])], [0]
    m.run(interpreters._filter_block, steps, sources, 0, values, errors, signs)
    return values[2][0].value, errors[2][0].value, signs[0]


@lemma()
def filter_loads(p: Statement) -> None:
    """The filter's bound holds of a number that was rounded to a double."""
    m = Machine(p, branches=False)
    x, near = p.real(x="1/3"), m.double("near", 1 / 3)
    p.given(within(near.value - x, u * near.size + η))
    value, error, _ = one_step(m, LOAD_ROUNDED, (x, near, None), (None,) * 3)
    p.show(within(x - value, error))


@lemma(cases=[(ADD, 1), (SUBTRACT, -1)])
def filter_adds(p: Statement, case: tuple[int, int]) -> None:
    """If the filter's bound holds of two values, it holds of their sum and difference."""
    m = Machine(p, branches=False)
    a, b = operand(m, "a", 1), operand(m, "b", 3)
    value, error, _ = one_step(m, case[0], a, b)
    p.show(within(a[0] + case[1] * b[0] - value, error))


@lemma()
def filter_multiplies(p: Statement) -> None:
    """If the filter's bound holds of two values, it holds of their product."""
    m = Machine(p, branches=False)
    (x, a, a_error), (y, b, b_error) = operands = operand(m, "a", 1), operand(m, "b", 3)
    p.have_product(x - a.value, a_error.value, y, b.size + b_error.value)
    p.have_product(y - b.value, b_error.value, a.value, a.size)
    value, error, _ = one_step(m, MULTIPLY, *operands)
    p.show(within(x * y - value, error))


@lemma(cases=[1, 5])
def filter_sign_is_right(p: Statement, first: int) -> None:
    """A sign that the filter gives is that of the true value."""
    m = Machine(p)
    a, b = operand(m, "a", first), operand(m, "b", 3)
    _, _, sign = one_step(m, SUBTRACT, a, b)
    m.assume(sign != UNSURE)
    p.show(sign * (a[0] - b[0]) > 0)


@lemma()
def spokes_are_near(p: Statement) -> None:
    """The static filter's difference of two double-doubles is off by at most SPOKE_ERROR·u·M."""
    m = Machine(p)
    M, low, error = p.nonnegative(M=2, low=0, error=0)
    a, b, a_low, b_low = m.double("a", 3), m.double("b", 1), m.double("a₁", 0), m.double("b₁", 0)
    a_miss, b_miss = p.real(aₑ=0, bₑ=0)
    p.given(within(a_low.value, low), within(b_low.value, low), within(a_miss, error), within(b_miss, error))
    spoke = m.run(simplex.spoke, a, a_low, b, b_low)
    p.given(spoke.size <= M, simplex.least_size_for(low, error, u) <= M)
    highs, lows, _ = m.results
    # The machine only knows a size to be at least the value's. Here each is the absolute value.
    p.given(highs.size <= (1 + u) * spoke.size + lows.size, (1 - u) * lows.size <= 2 * low)
    true = (a.value + a_low.value + a_miss) - (b.value + b_low.value + b_miss)
    p.show(within(spoke.value - true, simplex.SPOKE_ERROR * u * M))


def bounded(p: Statement, name: str, scale: Any) -> tuple[Any, Any, simplex.StaticBound]:
    """A true value, a computed one, and a static bound that holds of them where M^degree is `scale`."""
    size, error = p.nonnegative(**{f"{name}_size": 1, f"{name}_error": 0})
    computed, miss = p.real(**{name: 1, f"{name}_miss": 0})
    p.given(within(computed, size * scale), within(miss, error * scale))
    return computed + miss, computed, simplex.StaticBound(size, error, 1, u)


@lemma()
def static_bound_adds(p: Statement) -> None:
    """If static bounds hold of two values of one degree, their sum's holds of the rounded sum."""
    scale, δ = p.positive(scale=1), p.real(δ=0)
    (x, a, a_bound), (y, b, b_bound) = bounded(p, "a", scale), bounded(p, "b", scale)
    p.given(within(δ, u))
    p.have_product(a + b, (a_bound.size + b_bound.size) * scale, δ, u)
    rounded, bound = (a + b) * (1 + δ), a_bound.plus(b_bound)
    p.show([within(rounded, bound.size * scale), within(rounded - (x + y), bound.error * scale)])


@lemma()
def static_bound_multiplies(p: Statement) -> None:
    """The same for a product, if underflow is at most u·M^degree."""
    (s, t), (δ, lost) = p.positive(s=1, t=1), p.real(δ=0, lost=0)
    (x, a, a_bound), (y, b, b_bound) = bounded(p, "a", s), bounded(p, "b", t)
    p.given(within(δ, u), within(lost, u * s * t))
    p.have_product(a, a_bound.size * s, b, b_bound.size * t)
    p.have_product(a * b, a_bound.size * s * b_bound.size * t, δ, u)
    p.have_product(x - a, a_bound.error * s, y, (b_bound.size + b_bound.error) * t)
    p.have_product(y - b, b_bound.error * t, a, a_bound.size * s)
    rounded, bound = a * b * (1 + δ) + lost, a_bound.times(b_bound)
    p.show([within(rounded, bound.size * s * t), within(rounded - x * y, bound.error * s * t)])


@lemma(cases=[2, 3, 4, 5])
def static_error_is_ample(p: Statement, degree: int) -> None:
    """`static_slack` makes up for the roundings of C·M^k, each of which loses a share of at most u."""
    C, M = p.positive(C=1, M=1)
    computed = inspect.unwrap(simplex.static_error)(C * simplex.static_slack(degree, u), M * (1 - u), degree)
    p.show(computed >= C * M**degree, C * M**degree)


@lemma()
def bisector_is_linear(p: Statement) -> None:
    """`bisector` is 2⟨q − (a+b)/2, b − a⟩, so it is negative on a's side of the plane midway between a and b."""
    q, a, b = p.vectors(q=(0, 1), a=(1, 0), b=(2, 2))
    p.show(equal(formulas.bisector([q], [a], [b]), 2 * ((q - (a + b) / 2) * (b - a))))


@lemma()
def cone_margin_is_the_angle(p: Statement) -> None:
    """`cone_margin` has the sign of sin²·|v|² − |v′|², where v runs from the apex and v′ is its part across the
    axis."""
    x, apex, axis = p.vectors(x=(1, 3), apex=(0, 1), axis=(0, 2))
    sin2, v = p.real(sin2="1/2"), x - apex
    p.given(norm2(axis) > 0)
    across = v - axis * (v * axis / norm2(axis))
    p.show(equal(formulas.cone_margin([x], [apex], [axis], sin2), norm2(axis) * (sin2 * norm2(v) - norm2(across))))


def matrix(p: Statement, rows: int, columns: int) -> list[list[Any]]:
    return [[p.variable(f"x{i}{j}", int(i == j + 1)) for j in range(columns)] for i in range(rows)]


def laplace(rows: list[list[Any]]) -> Any:
    """The determinant, expanded along its first row."""
    if not rows:
        return 1
    minors = ([row[:j] + row[j + 1 :] for row in rows[1:]] for j in range(len(rows)))
    return sum((-1) ** j * rows[0][j] * laplace(minor) for j, minor in enumerate(minors))


@lemma(cases=[1, 2, 3, 4], scope="d ≤ 4")
def determinant_is_laplace(p: Statement, d: int) -> None:
    """Berkowitz's recurrence gives the determinant, and so does the expansion with shared minors."""
    entries = matrix(p, d, d)
    p.show([equal(method(entries), laplace(entries)) for method in (formulas.by_berkowitz, formulas.by_minors)])


@lemma(cases=[1, 2, 3], scope="d ≤ 3")
def sphere_is_the_power(p: Statement, d: int) -> None:
    """For any centre c, `sphere` sums |vᵢ − c|² − |p − c|² times the volume with p in place of vᵢ. For the
    circumcentre that is `volume` times radius² − |p − c|²."""
    *simplex, x = matrix(p, d + 2, d)
    centre = [0] * d  # both sides are unchanged by a translation
    powers = [formulas.squared_distance(v, centre) - formulas.squared_distance(x, centre) for v in simplex]
    parts = [formulas.volume([*simplex[:i], x, *simplex[i + 1 :]]) for i in range(d + 1)]
    p.show(
        [equal(formulas.sphere(simplex, x), formulas.dot(powers, parts)), equal(sum(parts), formulas.volume(simplex))]
    )
