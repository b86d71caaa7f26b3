"""Cones and planes on inputs where the hint alone breaks the contract, so that only the structure can meet it."""

from fractions import Fraction

import numpy as np
import pytest

import exactann as ea
from exactann.chan.cones import Cylinders
from exactann.chan.planes import Slabs

CASES = [
    ("ConeIndex", 2, Fraction(1, 100), 3000),
    ("ConeIndex", 3, Fraction(1, 8), 1000),
    ("ConeIndex", 4, Fraction(1, 3), 300),
    ("PlaneIndex", 2, Fraction(1, 100), 1000),
    ("PlaneIndex", 3, Fraction(1, 8), 300),
    ("PlaneIndex", 4, Fraction(1, 3), 100),
]
FORMS = {
    "integers": lambda rows: rows,
    "offset doubles": lambda rows: rows * 2.0**-20 + 2**30,
    "thirds": lambda rows: [[Fraction(x, 3) for x in row] for row in rows.tolist()],
}
MISLED = 60  # queries in each case


class Case:
    """Whole numbers under 2²⁰, so that NumPy's squares are exact."""

    def __init__(self, d, eps, n):
        rng = np.random.default_rng(d)
        self.eps = eps
        self.points = rng.integers(2**20, size=(n, d))
        queries = rng.integers(2**20, size=(6000, d))
        misled = self.too_far(queries, ea.BBDTree(self.points, 1).query(queries)[1])
        self.queries = queries[misled][:MISLED]

    def too_far(self, queries, found):
        least = np.array([((self.points - q) ** 2).sum(axis=1).min() for q in queries])
        squares = ((self.points[found] - queries) ** 2).sum(axis=1)
        factor = (1 + self.eps) ** 2
        return squares * factor.denominator > least * factor.numerator

    def failures(self, index, form=FORMS["integers"]):
        return np.count_nonzero(self.too_far(self.queries, index.query(form(self.queries))[1]))


@pytest.mark.parametrize(("kind", "d", "eps", "n"), CASES)
@pytest.mark.parametrize("form", FORMS)
def test_the_contract_holds_where_the_hint_breaks_it(kind, d, eps, n, form, monkeypatch):
    case = Case(d, eps, n)
    index = getattr(ea, kind)(FORMS[form](case.points), eps)
    assert case.failures(index, FORMS[form]) == 0
    monkeypatch.setattr(Cylinders, "improve", lambda *_: 0)
    monkeypatch.setattr(Slabs, "candidates", lambda *_: ())
    assert case.failures(index, FORMS[form]) >= 10


@pytest.mark.parametrize(("kind", "parts", "d"), [("ConeIndex", "_compiled", 2), ("PlaneIndex", "_planes", 3)])
def test_the_contract_needs_more_than_half_of_the_directions(kind, parts, d):
    case = Case(d, Fraction(1, 20), 300)
    index = getattr(ea, kind)(case.points, case.eps)
    half = len(index.axes) // 2
    getattr(index, parts)[half:] = getattr(index, parts)[:half]
    assert case.failures(index) > 0
