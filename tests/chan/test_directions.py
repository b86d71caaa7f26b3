import itertools
from fractions import Fraction

import numpy as np
import pytest
import z3
from gmpy2 import mpq

import exactann as ea
from exactann.chan import formulas
from exactann.chan.directions import directions, grid_size, rotation


def dot(u, v):
    return sum(a * b for a, b in zip(u, v, strict=True))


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


def test_the_grid_is_the_least_that_covers():
    assert [grid_size(mpq(1, 9) + change, 2) for change in (mpq(-1, 10**30), 0, mpq(1, 10**30))] == [4, 3, 3]


@pytest.mark.parametrize("d", [1, 2, 3, 4])
def test_frames_are_orthogonal_and_nearly_normal(d):
    for axis in directions(3, d):
        rows = rotation(axis, 40)
        for i, j in itertools.product(range(d), repeat=2):
            assert (1 - mpq(1, 2**40)) ** 2 < dot(rows[i], rows[i]) <= 1 if i == j else dot(rows[i], rows[j]) == 0
        assert dot(rows[-1], axis) ** 2 == dot(rows[-1], rows[-1]) * dot(axis, axis)


@pytest.mark.parametrize(
    "claim",
    [
        lambda x: formulas.search_stretch(x) <= 1 + x,
        lambda x: formulas.cone_stretch2(x) <= formulas.cylinder_stretch2(x),
    ],
)
def test_rounding_fits_in_the_slack(claim):
    x, solver = z3.Real("x"), z3.Solver()
    solver.add(x > 0, x <= 1, z3.Not(claim(x)))
    assert solver.check() == z3.unsat


@pytest.mark.parametrize(
    ("kind", "shape", "eps", "count"),
    [
        ("ConeIndex", (100_000, 3), "1/10", "507 cones"),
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
