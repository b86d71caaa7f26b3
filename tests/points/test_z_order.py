"""The quick Z-order is the order of interleaved bits, wherever its grids can part the points."""

import itertools

import numpy as np
import pytest

from exactann.points.z_order import z_order


def morton_key(point):
    """For whole numbers of 8 bits. The negative half-line is the mirror image of the positive."""
    words = [f"{256 + x - (x < 0):09b}" for x in point]
    return "".join(itertools.chain(*zip(*words, strict=True)))


@pytest.mark.parametrize("d", [1, 2, 3])
@pytest.mark.parametrize("unit", [2.0**-1060, 1.0, 2.0**1016])
def test_points_go_by_round_then_along_the_curve_then_by_position(d, unit, small_jobs):
    rng = np.random.default_rng(d)
    points, rounds = rng.integers(-255, 256, (200, d)), rng.integers(0, 8, 200)
    expected = sorted(range(200), key=lambda i: (rounds[i], morton_key(points[i].tolist())))
    assert z_order(points.T * unit, rounds).tolist() == expected


def test_an_outlier_leaves_the_other_points_in_order():
    points = np.random.default_rng(0).integers(0, 256, (600, 2))
    expected = sorted(range(600), key=lambda i: morton_key(points[i].tolist()))
    assert z_order(np.vstack([points, [[1.7e308, 3.4e38]]]).T).tolist() == [*expected, 600]


@pytest.mark.parametrize("shape", [(2, 0), (0, 3), (3, 1000), (100, 2)])
def test_copies_stay_in_place(shape):
    assert z_order(np.full(shape, 1e300)).tolist() == list(range(shape[1]))


def test_a_crowd_ends_where_one_axis_dwarfs_the_extent_of_another():
    columns = np.array([np.full(300, 1e300), np.arange(300)[::-1] * 2.0**-1000])
    assert z_order(columns).tolist() == list(range(300))[::-1]
