"""`ConeIndex` searches cylinders of the right width, and leaves to rationals what doubles cannot project."""

import itertools
import math
from fractions import Fraction
from unittest import mock

import numpy as np
from gmpy2 import mpq

from exactann.chan import cones, formulas
from exactann.chan.bbd import HINT_EPS
from exactann.points.convert import as_points
from tests import brute
from tests.chan.near_indexes import assert_within, plain_index
from tests.support.refusals import is_refused

LEAF = 2

# The origin is in the box of a leaf whose sites are at 100, and so its hint is. Site 2 is much nearer.
POOR_HINT = [[0, -100], [0, 100], [-54, 0], [-900, 0]]
RAISED = np.array([0, 300])  # keeps that leaf on one side of 0


def attempt(index, q, exact):
    return index._attempt(index._hint_tree._one(q), np.arange(1), exact, None)


@plain_index(LEAF)
def test_the_cones_improve_on_a_poor_hint():
    index = cones.ConeIndex(POOR_HINT + RAISED, "1/2")
    assert index._hint_tree.hint(RAISED).site != 2
    for exact in (False, True):
        found = attempt(index, RAISED, exact)
        assert (found.sites[0], found.sure[0]) == (2, True)
        assert (index._rational_copy is not None) == exact


@plain_index(LEAF)
def test_a_cylinder_holds_the_nearest_site_and_nothing_that_breaks_the_factor():
    """The hint is as poor as can be in the first case, and is the nearest site itself in the second."""
    index = cones.ConeIndex(POOR_HINT + RAISED, "1/2")
    for (q, nearest), exact in itertools.product(((RAISED, 54), ([-900, 301], 1)), (False, True)):
        with mock.patch.object(cones.Cylinders, "improve") as improve:
            attempt(index, q, exact)
        [keep], [report] = improve.call_args.args[1]
        assert isinstance(keep, mpq if exact else float)
        assert index.squared_sine * nearest**2 <= brute.exact(keep) <= brute.exact(report)
        assert nearest**2 + brute.exact(report) <= index.squared_factor * nearest**2


def test_the_margin_makes_a_hint_of_any_trusted_square():
    """The site's length is computed to be 1, and is as much longer as is trusted."""
    tolerance = formulas.search_tolerance(HINT_EPS)
    assert ((1 + tolerance) / (1 - tolerance)) ** 2 <= cones._HINT_MARGIN


@plain_index(LEAF)
def test_a_conic_query_finds_a_site_on_the_rim_and_no_decoy_past_the_factor():
    """The one cone is made to lie about the x axis, with a sine of 3/5. Site 0 is on its rim, 5 units away."""
    for unit in (1.0, 2.0**-600):
        index = cones.ConeIndex([[4 * unit, 3 * unit], [0, 14 * unit], [-9, 9], [9, 9], [9, -9]], "1.6")
        assert index.squared_sine == Fraction(3, 5) ** 2
        with mock.patch.object(index, "axes", ((1, 0),)):
            index._compiled = list(index._built(exact=False))
            for r in (5, 10):
                assert index.conic_query([0, 0], 0, (r * Fraction(unit)) ** 2) == 0
            assert index.conic_query([0, 0], 0, Fraction(unit) ** 2) is None
        assert (index._rational_copy is None) == (unit == 1)


@plain_index(LEAF)
def test_a_conic_query_is_in_the_callers_units_and_names_a_cone():
    index = cones.ConeIndex([["0.1", "0.9"], ["0.7", "0.1"]], 9)
    upward = index.axes.index((0, 1))
    assert index.squared_sine == 1
    assert index.conic_query(["0.1", 0], upward, "0.0625") == 0
    assert index.conic_query(["0.1", 0], upward, "0.49") == 1
    for cone in range(-1, len(index.axes) + 2):
        assert is_refused(index.conic_query, [0, 0], cone, 1) == (cone not in range(len(index.axes)))


@plain_index(LEAF)
def test_a_query_is_not_trusted_where_projection_would_blur_its_neighbours():
    """Doubles hold these sites exactly, but one apart at 2^52 from the median is within a rounding of a projection."""
    for most, stray in (([0, 0], [2**52, 0]), ([0, -(2**52)], [0, 0])):
        sites = [*np.add(most, [[0, 0], [1, 2], [2, 1], [3, 3]]), stray]
        index = cones.ConeIndex(np.array(sites, float), 9)
        queries = index._place(as_points(np.add([most, stray, most], [[0, 1], [1, 1], [1, 1]])), 1)
        assert index._attempt(queries, np.arange(3), False, None).sure.tolist() == [True, False, True]


@plain_index(LEAF)
def test_sites_at_the_ends_of_the_doubles_spoil_no_ordinary_query():
    huge = 1.7e308
    sites = [*(POOR_HINT + RAISED).tolist(), [huge, huge], [-huge, huge], [1e-300, -huge]]
    index = cones.ConeIndex(sites, "1/2")
    assert all(np.isfinite(cone.tree.points).all() for cone in index._compiled)
    assert_within(index.squared_factor, sites, [RAISED.tolist()], [index.query(RAISED)[1]])


@plain_index(LEAF)
def test_a_frames_rows_are_of_unit_length_to_within_a_rounding():
    for eps in (mpq(1, 20), mpq(9)):
        index = cones.ConeIndex(np.zeros((0, 2)), eps)
        for row in index._rotation(1):
            assert 0 <= 1 - row @ row <= index._sine2 * math.ulp(1) / 2


@plain_index(LEAF)
def test_a_trace_shows_the_hint_and_each_cones_site():
    sites = (POOR_HINT + RAISED).tolist()
    index = cones.ConeIndex(sites, "1/2")
    trace = index.trace(RAISED)
    hint, *steps = trace.steps
    assert hint.squared_radius == brute.squared(sites[hint.site], RAISED.tolist())
    assert [step.axis for step in steps] == list(index.axes)
    assert 2 in [step.candidate for step in steps]
    assert trace.cost == index._hint_tree.trace(RAISED).cost + sum(step.cost for step in steps)
