"""The directions cover the sphere, and the indexes that use them meet the factor where the hint alone does not."""

import itertools
import math
from fractions import Fraction

import numpy as np
import pytest
from gmpy2 import mpq

import exactann as ea
from exactann.chan import directions
from exactann.chan.cones import Cylinders
from exactann.chan.planes import Slabs
from tests import hard
from tests.predicates.reference import inner

TINY = mpq(1, 10**30)


def dot(u, v):
    return sum(a * b for a, b in zip(u, v, strict=True))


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


def test_the_grid_is_the_least_whose_cells_fit_in_their_cones():
    """A cell's corner is √(d − 1) from its centre, on a face that is m from the apex."""
    for m, d in itertools.product((1, 2, 7), (2, 3, 5)):
        sine2 = mpq(d - 1, m * m)
        assert [directions.grid_size(sine2 + change, d) for change in (-TINY, 0, TINY)] == [m + 1, m, m]
    assert directions.grid_size(TINY, 1) == 1


def test_the_axes_are_the_centres_of_the_cells_on_the_positive_faces():
    for m, d in itertools.product((1, 2, 3), repeat=2):
        on_a_face = [v for v in itertools.product(range(-m, m + 1), repeat=d) if v.count(m) == 1]
        centres = [v for v in on_a_face if all(x == m or (x + m) % 2 for x in v)]
        assert sorted(directions.directions(m, d)) == centres


def test_a_frame_is_orthogonal_and_its_rows_are_just_short_of_unit_length():
    for d, bits in itertools.product((1, 2, 3, 4), (8, 40)):
        for axis in directions.directions(3, d):
            rows = directions.rotation(axis, bits)
            assert all(inner(u, v) == 0 for u, v in itertools.combinations(rows, 2))
            assert all((1 - mpq(1, 2**bits)) ** 2 < inner(u, u) <= 1 for u in rows)
            assert inner(rows[-1], axis) ** 2 == inner(rows[-1], rows[-1]) * inner(axis, axis)


@pytest.mark.parametrize(("d", "eps", "count"), [(1, "1e-9", 1), (2, "1/100", 58), (3, "1/10", 507), (4, "1", 256)])
def test_the_cones_cover_the_sphere_at_the_widest_angle(d, eps, count):
    """Cones are convex, so one that holds the corners of a grid cell on the cube's face holds the cell."""
    index, eps = ea.ConeIndex(np.empty((0, d)), eps), Fraction(eps)
    assert 1 + 16 * index.squared_sine == (1 + eps) ** 2
    assert len(index.axes) == count
    assert not set(index.axes) & {tuple(-x for x in u) for u in index.axes}
    m = max(index.axes[0])
    for face, cell in itertools.product(range(d), itertools.product(range(-m, m, 2), repeat=d - 1)):
        u = (*(x + 1 for x in cell[:face]), m, *(x + 1 for x in cell[face:]))
        assert u in index.axes
        for corner in itertools.product(*((x, x + 2) for x in cell)):
            v = (*corner[:face], m, *corner[face:])
            assert dot(u, v) > 0
            assert dot(u, v) ** 2 >= (1 - index.squared_sine) * dot(u, u) * dot(v, v)


@pytest.mark.parametrize(
    ("kind", "shape", "eps", "count"),
    [
        ("ConeIndex", (200_000, 3), "1/10", "507 cones"),
        ("ConeIndex", (10, 5), "1/100", "52,780,005 cones"),
        ("ConeIndex", (1, 2), "1e-20", r"[\d,]+ cones"),
        ("ConeIndex", (1, 2000), "1e-4000", r"10\^\d+ cones"),
        ("PlaneIndex", (1000, 5), "1/100", "470,596 planes"),
    ],
)
def test_a_build_past_the_limit_is_refused_by_its_count(kind, shape, eps, count):
    with pytest.raises(ValueError, match=f"{count}.*4,294,967,296 bytes.*BBDTree"):
        getattr(ea, kind)(np.zeros(shape), eps)


@pytest.mark.parametrize("kind", ["ConeIndex", "PlaneIndex"])
def test_the_limit_is_the_callers_to_set_and_is_kept(kind):
    build, points = getattr(ea, kind), np.random.default_rng(0).random((100, 3))
    size = build(points, 2).nbytes
    assert build(points, 2, max_bytes=2 * size).nbytes == size
    with pytest.raises(ValueError, match="max_bytes"):
        build(points, 2, max_bytes=size - 1)
    with pytest.raises(ValueError, match=r"eps > 0.*KDTree"):
        build(points, 0)


@pytest.mark.parametrize(("kind", "d", "eps", "n"), CASES)
@pytest.mark.parametrize("form", FORMS)
def test_the_contract_holds_where_the_hint_breaks_it(kind, d, eps, n, form, monkeypatch):
    case = Case(d, eps, n)
    index = getattr(ea, kind)(FORMS[form](case.points), eps)
    assert case.failures(index, FORMS[form]) == 0
    monkeypatch.setattr(Cylinders, "improve", lambda *_: 0)
    monkeypatch.setattr(Slabs, "improve", lambda *_: 0)
    assert case.failures(index, FORMS[form]) >= 10


@pytest.mark.parametrize(("kind", "parts", "d"), [("ConeIndex", "_compiled", 2), ("PlaneIndex", "_compiled", 3)])
def test_the_contract_needs_more_than_half_of_the_directions(kind, parts, d):
    case = Case(d, Fraction(1, 20), 300)
    index = getattr(ea, kind)(case.points, case.eps)
    half = len(index.axes) // 2
    getattr(index, parts)[half:] = getattr(index, parts)[:half]
    assert case.failures(index) > 0


@pytest.mark.parametrize(
    ("kind", "d", "eps", "n"),
    [
        ("ConeIndex", 2, "1/100", 2000),
        ("ConeIndex", 3, "1/10", 500),
        ("PlaneIndex", 2, "1/100", 500),
        ("PlaneIndex", 3, "1/10", 150),
        ("PlaneIndex", 4, "1/3", 60),
    ],
)
def test_the_answer_is_right_where_the_hint_is_not(kind, d, eps, n):
    rng = np.random.default_rng(d)
    points, queries = rng.integers(0, 10**6, (n, d)), rng.integers(0, 10**6, (3000, d))
    index, hints = getattr(ea, kind)(points, eps), ea.BBDTree(points, 1)
    least = ((points[None] - queries[:, None]) ** 2).sum(axis=2).min(axis=1)
    hinted = ((points[hints.query(queries)[1]] - queries) ** 2).sum(axis=1)
    misled = queries[hinted > least * float(index.squared_factor) + 1][:8]
    assert len(misled) >= 3
    hard.assert_within(index.squared_factor, points, misled, index.query(misled))
    hint, *steps = (trace := index.trace(misled[0])).steps
    assert hint == hints.hint(misled[0])
    assert [step.axis for step in steps] == list(index.axes)
    assert hint.site != trace.index in [step.candidate for step in steps]


@pytest.mark.parametrize(("kind", "growth"), [("ConeIndex", 2), ("PlaneIndex", 3)])
def test_cost_is_logarithmic_at_the_centre_of_a_circle(kind, growth):
    """Squaring n doubles its logarithm. The planes' cost is also a matter of chance."""
    costs = []
    for n in (200, 200**2):
        angles = np.arange(n) * 2 * math.pi / n
        costs.append(getattr(ea, kind)(np.c_[np.cos(angles), np.sin(angles)], "0.1").trace([1e-7, 2e-7]).cost)
    assert costs[1] < growth * costs[0]
