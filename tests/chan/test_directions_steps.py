"""The cones' axes cover every direction, and their frames are orthogonal and nearly normal."""

import itertools

from gmpy2 import mpq

from exactann.chan import directions
from tests.predicates.reference import inner

HAIR = mpq(1, 10**30)


def test_the_grid_is_the_least_whose_cells_fit_in_their_cones():
    """A cell's corner is √(d − 1) from its centre, on a face that is m from the apex."""
    for m, d in itertools.product((1, 2, 7), (2, 3, 5)):
        sine2 = mpq(d - 1, m * m)
        assert [directions.grid_size(sine2 + change, d) for change in (-HAIR, 0, HAIR)] == [m + 1, m, m]
    assert directions.grid_size(HAIR, 1) == 1


def test_the_axes_are_the_centres_of_the_cells_on_the_positive_faces():
    for m, d in itertools.product((1, 2, 3), repeat=2):
        on_a_face = [v for v in itertools.product(range(-m, m + 1), repeat=d) if v.count(m) == 1]
        centres = [v for v in on_a_face if all(x == m or (x + m) % 2 for x in v)]
        assert sorted(directions.directions(m, d)) == centres


def test_a_frame_is_orthogonal_and_its_rows_are_just_short_of_unit_length():
    for d, bits in itertools.product((1, 2, 3), (8, 40)):
        for axis in directions.directions(3, d):
            rows = directions.rotation(axis, bits)
            assert all(inner(u, v) == 0 for u, v in itertools.combinations(rows, 2))
            assert all((1 - mpq(1, 2**bits)) ** 2 < inner(u, u) <= 1 for u in rows)
            assert inner(rows[-1], axis) ** 2 == inner(rows[-1], rows[-1]) * inner(axis, axis)
