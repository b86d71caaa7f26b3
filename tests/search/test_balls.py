"""Every way to ask for balls, pairs and counts agrees with brute force, in open space and in a periodic box."""

import bisect
import itertools
import math
from fractions import Fraction

import numpy as np
import pytest

import exactann as ea
from tests import brute

RNG = np.random.default_rng(0)
CELL = [[0, 0, 0], [0.5, 0.5, 0], [0.5, 0, 0.5], [0, 0.5, 0.5]]
CRYSTAL = (np.indices((4, 4, 4)).reshape(3, -1).T[:, None] + CELL).reshape(-1, 3) * 3.615
LIQUID = RNG.random((250, 3)) * 10
GRID = RNG.permutation(np.indices((7, 6, 6)).reshape(3, -1).T)
SLAB = RNG.permutation(np.indices((50, 3, 3)).reshape(3, -1).T)

CASES = {
    "a crystal, between shells and on them": (CRYSTAL, 4 * 3.615, [3.0, 3.615, 2 * 3.615]),
    "a shuffled crystal in float32": (RNG.permutation(CRYSTAL).astype(np.float32), 4 * 3.615, [3.615, 6.0]),
    "a crystal in open space": (CRYSTAL - 3.3, None, [3.615, 6.0]),
    "a crystal with some atoms just off a plane": (CRYSTAL + 1e-30 * (RNG.random(CRYSTAL.shape) < 0.01), 14.46, [4.5]),
    "a crystal whose squares use every bit": (CRYSTAL + 2.0**-57 * RNG.integers(0, 3, CRYSTAL.shape), 14.46, [5.2]),
    "a tiny crystal": (CRYSTAL * 2.0**-305, 14.46 * 2.0**-305, [4.5 * 2.0**-305]),
    "a liquid, with radii over half the box": (LIQUID, 10, [0, 2.0, 5.0, 7.0, math.inf]),
    "a liquid that is not wrapped": (LIQUID + 10 * RNG.integers(-3, 4, LIQUID.shape), [10, 0, 7.5], [2.5]),
    "a grid with points on the faces": (GRID, 6, [0, 1, 2, 3]),
    "a grid of tenths": (GRID * 0.1, [0.7, 0.6, 0.6], [0.1, 0.2, 0.3]),
    "a grid of decimals": (GRID * Fraction(1, 10), Fraction(7, 10), [Fraction(1, 5), 0.2]),
    "a grid of thirds in an inexact box": (GRID[:60] * Fraction(1, 3), [math.pi, Fraction(15, 7), 2], [1]),
    "long lists, and leaves far from a face": (SLAB * 0.1, [5.0, 0.3, 0.3], [0.2, 2.3]),
    "copies": (np.repeat(GRID[:5], 50, axis=0), 6, [0, 3]),
}


def true_lists(points, box):
    """For each point, every (squared distance, index) in order, and the unit in which those squares are integers."""
    rows = brute.rows(points)
    sides = [brute.exact(side) for side in np.broadcast_to(np.array(box or 0, object), 3)]
    scale = math.lcm(*(x.denominator for x in itertools.chain(sides, *rows)))
    squares = 0
    for column, side in zip(zip(*rows, strict=True), sides, strict=True):
        steps = np.array([int(x * scale) for x in column], object)
        gaps = abs(steps[:, None] - steps)
        if side := int(side * scale):
            gaps = np.minimum(gaps % side, -gaps % side)
        squares = squares + gaps * gaps
    return [sorted(zip(row, itertools.count())) for row in squares.tolist()], Fraction(1, scale**2)


@pytest.mark.parametrize("case", CASES)
def test_every_question_agrees_with_brute_force(case):
    points, box, radii = CASES[case]
    tree, (everything, unit) = ea.KDTree(points, boxsize=box), true_lists(points, box)
    counts = []
    for radius in radii:
        limit = math.inf if radius == math.inf else brute.exact(radius) ** 2 // unit
        ranked = [row[: bisect.bisect(row, (limit, len(row)))] for row in everything]
        lists = [sorted(i for _, i in row) for row in ranked]
        counts.append(sum(map(len, lists)))

        assert tree.query_ball_point(points, radius).tolist() == tree.query_ball_tree(tree, radius) == lists
        assert tree.query_ball_point(points[::7], radius).tolist() == lists[::7]
        assert tree.query_ball_point(points, radius, return_length=True).tolist() == list(map(len, lists))
        pairs = [[i, j] for i, row in enumerate(lists) for j in row if i < j]
        assert tree.query_pairs(radius, output_type="ndarray").tolist() == pairs
        assert tree.count_neighbors(tree, radius) == counts[-1]

        starts, indices, distances = ea.within(points, radius=radius, boxsize=box)
        others = [[pair for pair in row if pair[1] != i] for i, row in enumerate(ranked)]
        assert np.diff(starts).tolist() == list(map(len, others))
        assert indices.tolist() == [i for row in others for _, i in row]
        matrix = tree.sparse_distance_matrix(tree, radius, output_type="ndarray")
        assert matrix[["i", "j"]].tolist() == [(i, j) for i, row in enumerate(lists) for j in row]
        squares = [square for row in others for square, _ in row]
        squares += [square for row in ranked for square, _ in sorted(row, key=lambda pair: pair[1])]
        for distance, square in set(zip([*distances.tolist(), *matrix["v"].tolist()], squares, strict=True)):
            assert brute.is_rounded_up(distance, square * unit)
    assert tree.count_neighbors(tree, radii).tolist() == counts
