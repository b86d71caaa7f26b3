"""Restating points in a frame changes none of them."""

import itertools
import math
import sys

import pytest
from gmpy2 import mpq

from exactann.points.frame import SAFE_MAGNITUDE, Frame
from tests.points.cases import TENTH, column, exact_rows, some_points
from tests.support.enclosures import LARGEST

FRAMES = [Frame((), mpq(unit)) for unit in (1, 2, mpq(1, 2), 3, TENTH, 2**63, 2**63 + 1, 2**64 + 1, mpq(1, 2**64))]
FRAMES += [Frame((mpq(origin),), mpq(1)) for origin in (1, -1, mpq(1, 2), 2**63, 2**64 - 5)]
FRAMES += [Frame((mpq(2),), mpq(1, 2**bits)) for bits in (62, 63)]  # for the point 2, a shift cancels a huge factor


@pytest.mark.interpreted
def test_restating_points_changes_none_of_them():
    for points, frame in itertools.product([*some_points(), column([LARGEST])], FRAMES):
        assert exact_rows(frame.restated(points)) == exact_rows(points)


@pytest.mark.interpreted
def test_points_on_a_lattice_of_the_frame_are_restated_in_it():
    cases = [(column([3, -9]), Frame((), mpq(6))), (column([2**62 + 1]), Frame((mpq(2**62),), TENTH))]
    cases += [(column([0.1]), Frame((), mpq(4))), (column([1, 2], scale=TENTH), Frame((mpq(1, 2),), TENTH))]
    for points, frame in cases:
        assert not frame.holds(points)
        assert frame.holds(frame.restated(points))


@pytest.mark.interpreted
def test_squared_gaps_are_in_range_among_safe_sizes():
    assert sys.float_info.min < math.ulp(1 / SAFE_MAGNITUDE) ** 2
    assert 1e100 < SAFE_MAGNITUDE < math.sqrt(LARGEST / 2**32) / 2  # for as many axes as memory holds
