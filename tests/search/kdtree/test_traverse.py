"""The traversal shows each wanted site once, and a probe's estimates are right on whole numbers and stay in range."""

import itertools
import math
from dataclasses import dataclass, field

import numpy as np
import pytest

from exactann.arithmetic.bounds import WIDEST
from exactann.points.cloud import NO_REST, Floats
from exactann.search.kdtree import traverse
from exactann.search.kdtree.build import LEAF
from exactann.search.kdtree.traverse import Probe
from tests.support.line import DIMS, Lengths, tree_of


@dataclass
class Witness:
    """A visitor that notes the sites in each leaf within its bound."""

    copies: int
    bound: float = math.inf
    shown: list = field(default_factory=list)

    def may_want(self, estimate):
        return estimate <= self.bound

    def enters(self, tree, probe, node):
        return probe.to_box(tree, node) <= self.bound

    def copies_wanted(self):
        return self.copies

    def visit(self, tree, probe, start, size):
        assert 0 < size <= LEAF
        self.shown += range(start, start + size)


def shown(tree, witness, query=0.0):
    point = np.array([query])
    stack = traverse.new_stack(tree)
    stack.nodes[:], stack.estimates[:] = len(tree.nodes), math.inf  # what was in the memory before is of no use
    work = traverse.traverse(tree, Probe(Lengths(), DIMS, point, point, 1.0, 0.0), witness, stack)
    assert len(witness.shown) < work <= len(tree.labels) + LEAF
    return witness.shown


@pytest.mark.interpreted
def test_nearer_leaves_come_first():
    tree = tree_of(range(8), 1)._replace(depth=3)
    assert shown(tree, Witness(1)) == list(range(8))
    assert shown(tree, Witness(1), query=9.0) == list(range(8))[::-1]
    assert sorted(shown(tree, Witness(1, bound=2), query=4.0)) == [2, 3, 4, 5, 6]


@pytest.mark.interpreted
def test_an_ordinary_leaf_shows_all_that_are_not_excluded():
    tree = tree_of(range(LEAF), LEAF)
    for excluded in ([], [0], [1, 2], [5, LEAF - 1], range(LEAF)):
        mask = np.isin(range(LEAF), excluded)
        assert shown(tree._replace(excluded=mask), Witness(1)) == np.flatnonzero(~mask).tolist()


@pytest.mark.interpreted
def test_each_group_of_copies_shows_its_first_few_that_are_not_excluded():
    groups = [range(40), range(40, 41), range(41, 44), range(44, 50)]
    tree = tree_of([7] * 50, LEAF)
    for group in groups:
        tree.copies[group.start] = len(group)
    for copies, excluded in itertools.product((1, 2, 35, 99), ([], [0], [1, 2, 40], [39, 42, 43, 49], range(3, 45))):
        mask = np.isin(range(50), excluded) if excluded else tree.excluded
        wanted = [site for group in groups for site in [site for site in group if site not in excluded][:copies]]
        assert shown(tree._replace(excluded=mask), Witness(copies)) == wanted


def probe_at(*point):
    return traverse.Probe(Lengths(), (0,) * len(point), np.array(point), np.array(point), 2.0, 0.0)


@pytest.mark.interpreted
def test_estimates_of_sites_boxes_and_lengths():
    sites = Floats(np.array([[1.0, 2, 4, 3], [10, 30, 20, 10], [300, 100, 200, 100]]), NO_REST)
    tree = tree_of([0], 1)._replace(sites=sites, boxes=np.array([[[1.0, 10, 100], [4, 30, 300]]]))
    query = probe_at(0.0, 15.0, 400.0)
    assert query.to_sites(tree, 1, 2).tolist() == [1864, 1228] + [math.inf] * 30
    assert (query.least_estimate(), query.to_box(tree, 0), query.to_farthest_corner(tree, 0)) == (0, 602, 1868)
    assert [query.outer_bound(radius) for radius in (3.0, 2 * WIDEST)] == [7, math.inf]
    assert [query.inner_bound(radius) for radius in (3.0, 2 * WIDEST)] == [6, 4 * WIDEST]
    assert [query.is_inside(estimate, 6.0) for estimate in (4.0, 5.0)] == [True, False]
    assert probe_at(9.0, 9.0, 9.0).to_sites_from(query.low, tree, 1, 2)[:2].tolist() == [1864, 1228]


@pytest.mark.interpreted
def test_a_fork_gives_the_nearer_child_first():
    tree = tree_of([0, 4], 1)
    assert [probe_at(x).fork(tree, 0) for x in (1.0, 4.0, 9.0)] == [(1, 2, 6), (2, 1, 0), (2, 1, 10)]


@pytest.mark.interpreted
def test_only_extreme_spans_are_scaled():
    tree, point = tree_of([0], 1), np.ones(len(DIMS))
    for span in (1.0, math.inf):
        assert traverse.scale_and_error(tree, point, point, span, False) == (1, 0)
    assert 4 * 2.0**-53 < traverse.scale_and_error(tree, point, point, 1.0, True)[1] < 1e-12
    for span, needs_scaling in ((2.0**600, False), (2.0**-600, True)):
        scale, _ = traverse.scale_and_error(tree._replace(needs_scaling=needs_scaling), point, point, span, False)
        assert 1 < span * scale < 2.0**500


@pytest.mark.interpreted
def test_the_span_holds_k_sites():
    values = np.array([0, 1, 10, 11, 100, 101, 110, 111]) * 2.0**-600
    tree = tree_of(values, 1)._replace(needs_scaling=True)
    for point in values:
        spans = [traverse.span_of_nearest(tree, np.array([point]), k, math.inf) for k in (1, 2, 3, 8)]
        for k, span in zip((1, 2, 3, 8), spans, strict=True):
            assert k <= np.sum(abs(values - point) <= span) < 2 * k
    assert traverse.span_of_nearest(tree, values[:1], 8, values[2]) == values[2]
    plain = tree._replace(needs_scaling=False)
    assert traverse.span_of_nearest(plain, values[:1], 1, 5.0) == 5
    assert traverse.span_of_nearest(plain, values[:1], 1, math.inf) < 2.0**400
