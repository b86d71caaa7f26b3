"""Every entry of a table of distances is within its stated error, and is 0 just for copies."""

import itertools

import numpy as np
import pytest
from gmpy2 import mpq

from exactann.clarkson.containment import all_pairs
from exactann.points.convert import as_points
from tests.brute import rows, squared


def checked_table(points):
    distances, exact, everyone = all_pairs.DistanceTable(as_points(points)), rows(points), np.arange(len(points))
    table, error = distances.table(everyone, everyone), mpq(all_pairs.ERROR)
    for i, j in itertools.product(everyone, repeat=2):
        assert distances.square(i, j) == squared(exact[i], exact[j])
        square = distances.square(i, j) / distances._unit_square
        assert (1 - error) ** 2 * square <= mpq(table[i, j]) ** 2 <= (1 + error) ** 2 * square
    assert np.array_equal(distances.between(everyone, everyone[::-1]), table[everyone, everyone[::-1]])
    return distances, table


@pytest.mark.interpreted
def test_entries_are_near_at_every_scale():
    for scale in (1, 2.0**-20, 2.0**-530, 2.0**-600, 2.0**520):
        checked_table([[1, 1], [0, 0], [0.3 * scale, 0.7 * scale], [0, 0], [-0.9 * scale, 0], [2.0**-900, 0]])
    checked_table([[1, 0], [1, 2.0**-600]])


@pytest.mark.interpreted
def test_entries_are_in_the_unit_of_the_frame():
    distances, table = checked_table([[mpq(k, 3)] for k in (0, 1, 2, 2**700)])
    assert mpq(table[0, 1]) ** 2 * distances._unit_square == mpq(1, 9)


@pytest.mark.interpreted
def test_entries_are_near_where_doubles_blur_the_points():
    for far in (2**60, 2**110):
        gaps = [far // 2**shift + far // 2**53 - 1 for shift in (55, 40, 23, 22, 21, 20, 19, 10)]
        checked_table([[0, 1], *([0, far + gap] for gap in (0, *gaps)), [0, -far], [0, -far - 1], [0, 2], [0, 3]])


@pytest.mark.interpreted
def test_a_distance_past_the_range_of_doubles_is_refused():
    for points in ([[1], [0], [2.0**-1070]], [[1], [1.7e308], [-1.7e308]]):
        with np.testing.assert_raises_regex(ValueError, "past the range"):
            checked_table(points)


@pytest.mark.interpreted
def test_entries_that_are_said_to_keep_order_do():
    cases = [[[0, 0], [2**k, 0], [2**k, 1]] for k in (3, 24, 26, 27)]  # the last two roots round to one double
    cases += [[[0, 0], [1, 0], [1, 2.0**-30]], [[0, 0], [2**60, 0], [2**60, 1], [2**60 + 1, 0], [1, 0], [2, 0]]]
    cases += [[[mpq(1, 2**300) + 1, 0], [1, 0], [3, 0], [0, 5]]]
    for points in cases:
        distances, table = checked_table(points)
        assert not distances.keeps_order or table[0, 1] < table[0, 2]
    assert checked_table(cases[0])[0].keeps_order


@pytest.mark.interpreted
def test_more_dimensions_than_the_error_allows_for_are_refused():
    most = all_pairs.MAX_DIMENSION
    with np.testing.assert_raises_regex(ValueError, "past the limit"):
        all_pairs.DistanceTable(as_points(np.zeros((1, most + 1))))
    assert all_pairs.DistanceTable(as_points(np.zeros((1, most)))).floats.shape == (1, most)
