"""The walk shows each wanted site once. It passes over excluded sites, and over the later copies of a site."""

import itertools
import math
from dataclasses import dataclass, field

import numpy as np
import pytest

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
