"""No site lies in the gap above the bulk, which is what lets an index leave out those beyond it."""

import itertools
import math

import numpy as np

from exactann.chan import base
from exactann.chan.base import LEAST_BULK, OUTLYING_SITE


def test_a_size_is_the_greatest_coordinate_in_absolute_value():
    points = list(itertools.product((-3, -0.5, 0, 0.25, 2), repeat=2))
    assert base.sizes(np.array(points).T).tolist() == [max(map(abs, p)) for p in points]


def test_the_bulk_ends_at_the_first_gap_and_at_no_narrower_one():
    beyond = math.nextafter(OUTLYING_SITE, math.inf)
    for unit in (2.0**-900, 1.0, 2.0**900):
        assert base.bulk_size(unit * np.array([beyond, 0.5, 0, 1, beyond**3])) == unit
        assert base.bulk_size(unit * np.array([OUTLYING_SITE, 0.5, 0, 1])) == unit * OUTLYING_SITE


def test_a_gap_within_the_smallest_tenth_does_not_count():
    for small, bulk in ((10, 1.0), (11, 1e-30)):
        assert base.bulk_size(np.array([1e-30] * small + [1.0] * (100 - small))) == bulk


def test_the_bulk_is_never_so_small_that_underflow_matters():
    for sizes in ([], [0.0], [5e-324, 1.0]):
        assert base.bulk_size(np.array(sizes)) == LEAST_BULK
