"""The five predicates and their formulas, on and beside their boundaries, against plain geometry in rationals."""

import itertools
from fractions import Fraction

import numpy as np
import pytest

from exactann.predicates import api, formulas
from tests.predicates import reference

HAIR = Fraction(1, 2**80)


def test_determinants_and_volumes():
    rng = np.random.default_rng(0)
    for size in (1, 2, 3, 4, 5):
        matrix = rng.integers(-9, 9, (size, size)).tolist()
        assert formulas.determinant(matrix) == reference.eliminate(matrix)[0]
        corner = rng.integers(-9, 9, size)
        assert formulas.volume([corner, *(matrix + corner)]) == reference.eliminate(matrix)[0]


@pytest.mark.interpreted
def test_a_sphere_holds_the_points_nearer_than_its_radius():
    for d in (1, 2, 3):
        simplex = [[-1] + [0] * (d - 1), *np.eye(d, dtype=int).tolist()]
        points = [[0] * (d - 1) + [-radius] for radius in (1 - HAIR, 1, 1 + HAIR)]
        assert formulas.sphere(simplex, [3] + [0] * (d - 1)) == formulas.volume(simplex) * (1 - 3**2)
        for vertices in (simplex, [simplex[1], simplex[0], *simplex[2:]]):
            assert api.in_sphere(vertices, points).tolist() == [1, 0, -1]
    assert [api.orientation([[0, 0], [1, 0], [5, height]]) for height in (HAIR, 0, -HAIR)] == [1, 0, -1]


@pytest.mark.interpreted
def test_a_cone_is_closed_and_has_one_side():
    points = [[5, 4], [5, 4 + HAIR], [1, 1], [-3, 4], [1, 2], [1 - HAIR, 2], [1 + HAIR, 1]]  # the apex is (1, 1)
    assert api.in_cone(points, [1, 1], [2, 0], Fraction(9, 25)).tolist() == [1, 0, 1, 0, 0, 0, 1]
    assert api.in_cone(points, [1, 1], [2, 0], 1).tolist() == [1, 1, 1, 0, 1, 0, 1]
    assert api.in_cone(points, [1, 1], [2, 0], 0).tolist() == [0, 0, 1, 0, 0, 0, 1]
    assert api.in_cone([[5.0, 1.0], [5.0, 2.0]] * 8, [1, 1], [2, 0], 0).tolist() == [1, 0] * 8  # enough to trace
    assert api.in_cone([5, 4], [1, 1], [2, 0], []).tolist() == []
    assert api.in_cone([5, 4], [1, 1], [2, 0], [Fraction(9, 25), Fraction(9, 25) - HAIR]).tolist() == [1, 0]


@pytest.mark.interpreted
def test_bisectors_and_lifted_half_spaces():
    assert api.bisector_side([[1 - HAIR, 9], [1, 9], [1 + HAIR, 9]], [0, 0], [2, 0]).tolist() == [-1, 0, 1]
    for eps, (hair, side) in itertools.product((0, Fraction(1, 2), 3), ((HAIR, 1), (0, 0), (-HAIR, -1))):
        q = 1 + eps + hair  # at 1 + eps, it is just that many times as far from the origin as from the site at eps
        assert api.lifted_side([q], q * q, [eps], eps) == (side if eps else 0)
