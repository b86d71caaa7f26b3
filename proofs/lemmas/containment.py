"""The compiled containment: when an estimate gives a vertex's side of a row, and which sites a vertex can violate.

On paper: the induction over a formula's operations; that a cut keeps each basis's orientation, and that moving each new
row out by a hair keeps the polytope simple. That the cofactors are a determinant's, and Shewchuk's compression of an
expansion, are tested against rationals and not proved. The checker relies on none of these.
"""

from types import SimpleNamespace
from typing import Any

from exactann.arithmetic import filter
from exactann.arithmetic.unsure import UNSURE
from exactann.clarkson import formulas
from exactann.clarkson.containment import cutting_planes
from exactann.clarkson.containment.polytope import H
from exactann.lemmas import Statement, lemma, norm2, within
from proofs.lemmas.predicates import operand
from proofs.machine import Machine


@lemma(cases=[("add", 1), ("subtract", -1)])
def approximations_add(p: Statement, case: tuple[str, int]) -> None:
    """The sum or difference of two estimates is an estimate of the true sum or difference."""
    m = Machine(p, branches=False)
    (x, *a), (y, *b) = operand(m, "a", 1), operand(m, "b", 3)
    value, error = m.run(getattr(filter, case[0]), a, b)
    p.show(within(x + case[1] * y - value.value, error.value))


@lemma()
def approximations_multiply(p: Statement) -> None:
    """The product of two estimates is an estimate of the true product."""
    m = Machine(p, branches=False)
    (x, a, a_error), (y, b, b_error) = operand(m, "a", 1), operand(m, "b", 3)
    p.have_product(x - a.value, a_error.value, y, b.size + b_error.value)
    p.have_product(y - b.value, b_error.value, a.value, a.size)
    value, error = m.run(filter.multiply, (a, a_error), (b, b_error))
    p.show(within(x * y - value.value, error.value))


@lemma()
def approximations_have_upper_bounds(p: Statement) -> None:
    """`upper` is at least the true value's magnitude."""
    m = Machine(p, branches=False)
    x, *a = operand(m, "a", 1)
    p.show(within(x, m.run(filter.upper, a).value))


@lemma(cases=[1, -1])
def approximations_have_signs(p: Statement, value: int) -> None:
    """A sign that an estimate gives is that of the true value."""
    m = Machine(p)
    x, *a = operand(m, "a", value)
    sign = m.run(filter.sign, a)
    m.assume(sign != UNSURE)
    p.show(sign * x > 0)


@lemma(cases=[True, False])
def violators_lie_in_a_ball(p: Statement, covers: bool) -> None:
    """With the true numbers in place of their estimates, `enclosing_ball` finds a centre and a squared radius that hold
    every site whose H the vertex (q, y, w) violates, even for w = 0."""
    q, b, s = p.vectors(q=(2, 0), b=(1, 0), s=(5, 5))
    y, w, weight, diameter_squared = p.nonnegative(y=1, w=1, weight="1/2", diameter_squared=4)
    k = p.positive(k=2)
    p.given(norm2(b) <= diameter_squared, [k * w > 1] if covers else [])
    *normal, height, constant = formulas.halfspace([b], weight)
    p.given(normal[0] * q + height * y + constant * w < 0)

    signs = iter([1 if covers else UNSURE, UNSURE])  # of k·w − 1, and of the squared radius
    true_numbers = SimpleNamespace(
        add=lambda a, b: (a[0] + b[0], 0),
        subtract=lambda a, b: (a[0] - b[0], 0),
        multiply=lambda a, b: (a[0] * b[0], 0),
        from_double_double=lambda a: (a[0], 0),
        sign=lambda _: next(signs),
        upper=lambda a: a[0],
    )
    polytope = SimpleNamespace(vertices=[[q, y, w]], weights=[{H: weight}])
    coordinates = {(0, 0, 0): s, (0, 0, 1): 0, (0, 0, 2): 0}
    rivals: Any = SimpleNamespace(
        coordinates=coordinates, diameter_squared=diameter_squared, query=[0], centre=[0], inexact=False, slack=1
    )
    models = {"entry": lambda table, i, j: (table[i][j], 0), "pruning_threshold": lambda square, *_: square}
    square = Machine(p).run(
        cutting_planes.enclosing_ball,
        polytope,
        rivals,
        0,
        0,
        k,
        filter=true_numbers,
        ZERO=(0, 0),
        ONE=(1, 0),
        **models,
    )
    p.lengths(b)
    violation = -(weight * y - 2 * (q * b) + norm2(b) * w)
    p.show(norm2(s + b - rivals.centre[0]) < square, k * violation, (k * w - 1 if covers else k * w) * norm2(b))
