"""The graph from the triangulation is the one that clipping each Voronoi cell gives."""

from fractions import Fraction
from itertools import product

import numpy as np
import pytest
from gmpy2 import mpq

from exactann.clarkson.containment.prover import Prover
from exactann.clarkson.containment.sites import Sites
from exactann.delaunay.graph import delaunay_graph
from exactann.points.convert import as_points

RANDOM = np.random.default_rng(0)


def lattice(*shape):
    return np.indices(shape).reshape(len(shape), -1).T


def sphere(d, square):
    return np.array([p for p in product(range(-8, 9), repeat=d) if np.dot(p, p) == square])


SITES = {
    "one point": [[0, 0, 0]],
    "two points": [[1.5, 0], [0, 2]],
    "line in 2-D": np.outer(RANDOM.permutation(9), [0, -1]),
    "line in 3-D": np.outer(RANDOM.permutation(9), [1, 2, 3]),
    "unsigned line": np.outer([0, 255, 7], [1, 0]).astype(np.uint8),
    "plane": lattice(3, 1, 4) * 1e-200,
    "tilted plane": lattice(3, 4) @ np.array([[1, 0, 1], [0, 1, 1]]),
    "decimal plane": [[f"0.{x}", f"1e{5 * y}", "7"] for x, y in lattice(3, 3)],
    "circle": sphere(2, 65),
    "circle in 3-D": np.column_stack([sphere(2, 25), np.ones(12, int)]),
    "sphere": sphere(3, 9),
    "lattice in 2-D": lattice(5, 4),
    "lattice in 3-D": lattice(3, 3, 2),
    "tenths": lattice(3, 2, 3) * 0.1,
    "fractions": [[Fraction(int(x), 3) + Fraction(1, 2**200), Fraction(int(y), 7)] for x, y in lattice(3, 3)],
    "uniform": RANDOM.random((25, 3)),
    **{f"part {i} of a lattice": RANDOM.permutation(lattice(3, 3, 3))[: 8 + 3 * i] for i in range(6)},
}


@pytest.mark.parametrize("name", SITES)
def test_edges_are_the_facets_of_the_voronoi_cells(name, small_jobs):
    points = as_points(SITES[name])
    prover = Prover(Sites(points, np.arange(len(points))), mpq(0), mpq(0))
    assert delaunay_graph(points).tolist() == [sorted(prover.facets(s).kept) for s in range(len(points))]
