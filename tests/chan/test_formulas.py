"""What the lemmas leave open about Chan's formulas: counts, shifts, and the factors that the indexes state."""

import itertools
import math

import pytest
import z3
from gmpy2 import mpq

from exactann.chan import directions, formulas


def test_the_cones_are_counted_before_they_are_made():
    for m, d in itertools.product((1, 2, 3), repeat=2):
        assert formulas.cone_count(m, d) == len(set(directions.directions(m, d)))


def test_the_grid_of_cones_is_the_least_that_the_covering_argument_allows():
    """A corner of a grid cell is a step from its centre on each axis of the face, and the face is m from the apex."""
    for m, d in itertools.product((1, 3), (2, 4)):
        to_corner, to_face = [0] + [1] * (d - 1), [m] + [0] * (d - 1)
        sine2 = mpq(sum(x * x for x in to_corner), sum(x * x for x in to_face))
        assert formulas.covering_margin(m, sine2, d) == 0


def test_the_number_of_shifts_is_the_least_odd_one_above_the_dimension():
    for d in range(1, 9):
        assert formulas.shift_count(d) == next(odd for odd in itertools.count(1, 2) if odd > d)


def test_the_shifts_are_evenly_spread_over_a_cell_of_any_side_up_to_1():
    for count, side in itertools.product((3, 5, 7), (mpq(1), mpq(1, 2), mpq(1, 64))):
        places = sorted(formulas.shift(mpq(j), count) % side for j in range(count))
        assert [b - a for a, b in itertools.pairwise(places)] == [side / count] * (count - 1)


def test_the_stated_factor_of_the_z_orders_is_the_diagonal_of_a_cube_of_side_2m():
    for count, d in ((3, 1), (5, 4), (11, 9)):
        assert formulas.zorder_factor2(count, d) == math.dist([0] * d, [2 * count] * d) ** 2


def test_the_stretch_of_a_search_bounds_its_worst_case():
    """The best site is computed to be at 1, and the nearest is skipped. Both lengths err as far as is trusted."""
    for eps in (mpq(1, 1000), mpq(1, 2), mpq(1)):
        tolerance = formulas.search_tolerance(eps)
        skipped = 1 / formulas.search_factor(eps)
        nearest = (skipped - tolerance) / (1 + tolerance)
        answer = (1 + tolerance) / (1 - tolerance)
        assert answer <= formulas.search_stretch(eps) * nearest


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
