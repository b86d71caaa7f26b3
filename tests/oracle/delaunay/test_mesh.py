"""Exact signs on tables of indices, and the keys by which their rows are sorted."""

import itertools
from unittest import mock

import numpy as np
import pytest

from exactann.oracle.delaunay import mesh
from exactann.points.pointset import Points
from exactann.predicates import formulas
from tests.oracle.delaunay.brute import volume


@pytest.mark.interpreted
def test_signs_are_the_same_from_doubles_and_in_pieces():
    points = np.random.default_rng(0).integers(0, 9, (6, 2))
    triples = np.array(list(itertools.combinations(range(6), 3)))
    expected = [np.sign(volume(*map(tuple, points[triple]))) for triple in triples]
    vertices = mesh.Vertices(Points(points), workers=1)
    assert vertices.signs(formulas.volume, triples).tolist() == expected
    with mock.patch.object(mesh, "_LEAST_ROWS", 19):
        assert vertices.signs(formulas.volume, triples).tolist() == expected


@pytest.mark.interpreted
def test_row_keys_keep_the_order_of_rows_and_leave_a_bit_spare():
    for sizes in ((3, 3), (2**31 - 1, 2**31 - 1), (2**31, 2**31 - 1), (2**31 - 1, 2**31), (2**21, 2**21, 2**21)):
        rows = np.array(list(itertools.product(*((0, 1, size) for size in sizes))))
        keys = mesh.row_keys(rows.T).tolist()
        assert all(0 <= a < b < 2**62 for a, b in itertools.pairwise(keys))


def test_keys_of_wide_rows_do_not_overflow():
    columns = np.random.default_rng(2).choice([0, 1, 2**31], size=(4, 200))
    ranks = np.unique(columns.T, axis=0, return_inverse=True)[1].ravel()
    assert np.array_equal(np.unique(mesh.row_keys(columns), return_inverse=True)[1], ranks)
