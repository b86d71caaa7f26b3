"""A built tree has the shape that every traversal relies on."""

from fractions import Fraction
from unittest import mock

import numpy as np
import pytest

from exactann.points.frame import SAFE_MAGNITUDE
from exactann.search.kdtree import build
from exactann.search.kdtree.build import HIGH, LEAF, LOW
from tests import brute
from tests.support.trees import tree_over


def depth_below(tree, index):
    """Check a node and all below it, and give the longest way down from it."""
    node = tree.nodes[index]
    start, size, child = (int(node[field]) for field in ("start", "size", "child"))
    points = tree.sites.high[:, start : start + size]
    assert tree.boxes[index].tolist() == [points.min(axis=1).tolist(), points.max(axis=1).tolist()]
    if not child:
        assert size <= LEAF or (points == points[:, :1]).all()
        assert node["cut"] == np.inf and node["axis"] < len(points)
        return 0
    left, right = tree.nodes[child], tree.nodes[child + 1]
    assert size > LEAF and child > index
    assert (left["start"], right["start"], right["size"]) == (start, start + left["size"], size - left["size"])
    assert tree.boxes[child, HIGH, node["axis"]] < node["cut"] <= tree.boxes[child + 1, LOW, node["axis"]]
    return 1 + max(depth_below(tree, child), depth_below(tree, child + 1))


def built(points):
    tree = tree_over(points)
    assert depth_below(tree.arrays, 0) == tree.arrays.depth
    assert sorted(tree.sites.labels) == list(range(len(points)))
    assert brute.rows(tree.sites.points().rationals()) == brute.rows(points)
    assert sum(tree.leaves()["size"]) == len(points)
    return tree


@pytest.mark.interpreted
def test_boxes_are_tight_and_cuts_part_the_children():
    rng = np.random.default_rng(0)
    for n, d in ((1, 1), (LEAF, 2), (LEAF + 1, 1), (150, 2)):
        tree = built(rng.random((n, d)) - 0.5).arrays
        assert not (tree.needs_scaling or len(tree.copies) or len(tree.excluded))
    built(rng.integers(0, 2, (90, 3)) * [0, 1e-10, 0])
    built(rng.integers(0, 3, (80, 1)) * 5e-324)
    built(1 + rng.integers(0, 2, (40, 1)) * 2.0**-52)


@pytest.mark.interpreted
def test_even_points_are_halved_with_no_cut_wasted():
    with mock.patch.object(build, "enclose", wraps=build.enclose) as enclose:
        assert built(np.arange(1.0, 4 * LEAF + 1)[:, None]).leaves()["size"].tolist() == [LEAF] * 4
    assert enclose.call_count == 1 + 4  # the root, and at the end each leaf


@pytest.mark.interpreted
def test_a_huge_spread_does_not_deepen_the_tree():
    assert built(4.0 ** -np.arange(130)[:, None]).arrays.depth < 60


@pytest.mark.interpreted
def test_a_build_goes_on_where_it_paused():
    with mock.patch.object(build, "_WORK_PER_STEP", 50):
        built(4.0 ** np.arange(50)[:, None])  # it also outgrows the first room for nodes


@pytest.mark.interpreted
def test_only_corners_outside_the_safe_range_call_for_scaling():
    for size in (SAFE_MAGNITUDE, 1 / SAFE_MAGNITUDE, 0.0):
        assert not built([[0.0, -size], [1.0, 0.0]]).arrays.needs_scaling
    for size in (np.nextafter(SAFE_MAGNITUDE, np.inf), np.nextafter(1 / SAFE_MAGNITUDE, 0)):
        assert built([[0.0, -size], [1.0, 0.0]]).arrays.needs_scaling


@pytest.mark.interpreted
def test_copies_stand_together_in_order_of_label():
    step = Fraction(1, 2**80)
    for values in (
        [0, 1] * 33 + [2] * LEAF,
        [1, 1 + step, 0, 1 - step] * 12,
        [0, 1 + step] * 33,
        [1 + step] + [1] * 40,
    ):
        tree = built([[value] for value in values])
        labels, copies = tree.sites.labels.tolist(), tree.arrays.copies.tolist()
        groups = [labels[start : start + size] for start, size in enumerate(copies) if size]
        crowded = {value for value in values if [float(other) for other in values].count(float(value)) > LEAF}
        assert sorted(groups) == sorted([i for i, other in enumerate(values) if other == value] for value in crowded)
        if not tree.sites.is_exact:
            assert tree.sites.rest[0, 0].tolist() == [values[label] - round(values[label]) for label in labels]
