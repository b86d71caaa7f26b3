"""After any update, a tree has the shape that every traversal relies on, and holds just the points that are left."""

from fractions import Fraction
from unittest import mock

import numpy as np
import pytest

from exactann.metrics.euclidean import EUCLIDEAN
from exactann.metrics.registry import metric_named
from exactann.points.convert import as_points
from exactann.points.frame import IDENTITY, SAFE_MAGNITUDE
from exactann.runtime.jit import always_compile
from exactann.search import dispatch
from exactann.search.base import NearestRequest
from exactann.search.kdtree import update
from exactann.search.kdtree.build import HIGH, LEAF, LOW
from exactann.search.kdtree.store import SiteStore
from tests import brute
from tests.support.interpreted import stale_memory
from tests.support.trees import cloud_of


def positions_below(tree, index, depth=0):
    """Check a node and all below it, and give the positions of its sites."""
    node = tree.nodes[index]
    start, size, child = (int(node[field]) for field in ("start", "size", "child"))
    assert depth <= tree.depth
    if child:
        assert child > index
        assert tree.boxes[child, HIGH, node["axis"]] < node["cut"] <= tree.boxes[child + 1, LOW, node["axis"]]
        positions = positions_below(tree, child, depth + 1) + positions_below(tree, child + 1, depth + 1)
        held = np.vstack(tree.boxes[child : child + 2])
    else:
        positions = list(range(start, start + size))
        assert_copies(tree, start, size)
        held = tree.sites.high[:, positions].T
        if size > LEAF:  # its box may be loose
            held = np.vstack([held, tree.boxes[index]])
    assert size == len(positions)
    assert tree.boxes[index].tolist() == [held.min(axis=0).tolist(), held.max(axis=0).tolist()]
    return positions


def assert_copies(tree, start, size):
    stop = start + size
    if size <= LEAF:
        assert (tree.copies[start:stop] <= 1).all()
        return
    while start < stop:
        group = slice(start, start + int(tree.copies[start]))
        assert start < group.stop <= stop and not tree.copies[group][1:].any()
        assert (np.diff(tree.labels[group].astype(int)) > 0).all()
        assert not np.diff(tree.sites.high[:, group]).any() and not np.diff(tree.sites.rest[:, :, group]).any()
        start = group.stop


class Mirror:
    """A changing tree, and a plain record of what it should hold."""

    def __init__(self, points, metric=EUCLIDEAN):
        self.metric = metric
        self.held = dict(enumerate(brute.rows(points)))
        self.sites = SiteStore(metric.cloud_in(as_points(points), IDENTITY))

    def insert(self, points):
        self.held |= enumerate(brute.rows(points), self.sites.n)
        self.sites = update.inserted(self.sites, as_points(points), self.metric)
        self.check()

    def delete(self, indices):
        for index in indices:
            del self.held[index]
        self.sites = update.deleted(self.sites, self.sites.labels_of(np.array(indices)), self.metric)
        self.check()

    def check(self):
        sites, tree = self.sites, self.sites.tree.arrays
        positions = positions_below(tree, 0)
        labels = tree.labels[positions]
        assert sites.live == len(positions) and sites.cloud.positions()[labels].tolist() == positions
        assert sorted(sites.numbering.indices(labels)) == sites.live_indices().tolist() == sorted(self.held)
        assert brute.rows(sites.live_points().rationals()) == list(self.held.values())
        wanted = self.metric.cloud_in(sites.points(labels), sites.cloud.frame)
        held = sites.cloud.take(np.array(positions))
        (low, error), (wanted_low, wanted_error) = ((0, 0) if c.is_exact else c.rest for c in (held, wanted))
        assert (held.high == wanted.high).all() and np.all(abs(low - wanted_low) <= error + wanted_error)
        assert wanted.is_exact or not held.is_exact
        assert tree.needs_scaling or not any(map(update.is_extreme, abs(tree.boxes[0]).flat))


@pytest.mark.interpreted
@always_compile()
def test_scattered_points_come_and_go():
    rng = np.random.default_rng(0)
    tree = Mirror(rng.integers(0, 99, (40, 2)) / 1.0)
    for size in (1, 30, 60):
        tree.insert(rng.integers(-9, 120, (size, 2)) / 1.0)
    for index in [*sorted(tree.held, key=tree.held.get)[:8], *rng.permutation(list(tree.held))[:12]]:
        if index in tree.held:
            tree.delete([index])
    assert tree.sites.is_changing
    tree.delete(list(tree.held)[::2])
    tree.insert([[5.0, 5.0]])


@pytest.mark.interpreted
@always_compile()
def test_a_leaf_that_empties_gives_way_to_its_sibling():
    for far in (-999.0, 999.0):
        tree = Mirror([[far, 0.0], [far, 1.0], *([float(i), 0.0] for i in range(70))])
        tree.delete([0, 1])
        tree.insert([[far, 2.0], *([0.5 + i, 1.0] for i in range(40))])


@pytest.mark.interpreted
@always_compile()
def test_copies_stay_in_groups_in_order_of_label():
    step = Fraction(1, 2**80)
    for values in ([1.0], [1, 1 + step, 1 + step, 1 - step]):
        copies = [[value] for value in values * 40]
        tree = Mirror([[9.0 + i] for i in range(60)] + copies[:30])
        for size in (2, 1, 1, 2):
            tree.insert(copies[:size])
        for index in (60, 75, 95, 61, 62):
            tree.delete([index])
        tree.insert(copies[:40])
        tree.insert([[1 + 2.0**-52]])


@pytest.mark.interpreted
@always_compile()
def test_a_long_leaf_is_whole_even_if_there_is_no_room_to_build_it_anew():
    with mock.patch.object(update.ChangingSites, "_rebuild", return_value=False):
        tree = Mirror([[9.0 + i] for i in range(90)] + [[1.0]] * LEAF)
        for x in (1.0, 1.0, 0.5, 1.5):
            tree.insert([[x]])
        for index in (124, 125, 95, 96, 97):  # the box can shrink when the leaf is an ordinary one again
            tree.delete([index])


@pytest.mark.interpreted
@always_compile()
def test_look_alikes_do_not_join_a_group_of_copies():
    step = Fraction(1, 2**80)
    tree = Mirror([[1 + step]] * 40 + [[9.0 + i] for i in range(9)])
    tree.insert([[1 - step]])
    tree = Mirror([[1 + step]] * 2 + [[1 - step]] * 40 + [[1 + 2 * step]] * 2)
    for index in (0, 43):
        tree.delete([index])


@pytest.mark.interpreted
@always_compile()
def test_boxes_shrink_at_either_end():
    tree = Mirror([[float(i)] for i in range(4 * LEAF)])
    for index in (127, 0, 40):
        tree.delete([index])


@pytest.mark.interpreted
@always_compile()
def test_a_leaf_is_split_only_if_there_is_room_for_all_that_it_takes():
    new = cloud_of([[1 + 2.0**-52]])  # no double lies between it and the others
    for lacking in (None, "nodes", "positions", "labels", "depth"):
        sites = update.ChangingSites(SiteStore(cloud_of([[1.0]] * LEAF)), EUCLIDEAN, new)
        needs = {"nodes": 3, "positions": 2 * (LEAF + 1), "labels": LEAF + 1, "depth": 1}
        room = {name: size - (name == lacking) for name, size in needs.items()}
        tree = sites.arrays._replace(nodes=sites.arrays.nodes[: room["nodes"]], depth=room["depth"])
        tree = tree._replace(labels=tree.labels[: room["positions"]])
        ledger = sites.ledger._replace(positions=sites.ledger.positions[: room["labels"]])
        done, repair, _ = update.insert_points(sites.dims, tree, ledger, new.floats, 0)
        assert (done, repair) == ((0, update.WHOLE_TREE) if lacking else (1, update.NOTHING))
        assert len(positions_below(tree, 0)) == LEAF + done


@pytest.mark.interpreted
@always_compile()
def test_points_of_a_new_kind_are_taken_in():
    for new in ([[1e200]], [[1e-200]], [[Fraction(1, 3)]], [[2**1100]], [[1 + 2.0**-52]] * 3):
        tree = Mirror([[1.0]] * 31 + [[7.0]])
        for points in ([[1.0]], [[1.0]], new, [[2.0]]):
            tree.insert(points)
    halves = Mirror([[Fraction(i, 2)] for i in range(9)])
    for new in (7.0, Fraction(1, 3)):
        halves.insert([[new]])
    for size in (11, 22, 44):  # the last outruns the room for labels
        halves.insert([[Fraction(1, 3) + i] for i in range(size)])
    Mirror([[1.0], [2.0]], metric_named(None, boxsize=4)).insert([[7.0]])


@pytest.mark.interpreted
@always_compile()
def test_a_tree_is_scaled_only_for_new_points_that_need_it():
    tree = SiteStore(cloud_of([[1.0]])).tree.arrays
    for edge in (0.0, 1 / SAFE_MAGNITUDE, SAFE_MAGNITUDE):
        for size in (np.nextafter(edge, -1), edge, np.nextafter(edge, np.inf)):
            assert update._blank_tree(tree, cloud_of([[size]]), 1, 1, 1).needs_scaling == update.is_extreme(abs(size))


@pytest.mark.interpreted
@always_compile()
def test_a_subtree_is_built_anew_only_if_it_fits():
    new = cloud_of([[0.5]])
    for lacking in (None, "nodes", "positions", "depth"):
        sites = update.ChangingSites(SiteStore(cloud_of(np.arange(40.0)[:, None])), EUCLIDEAN, new)
        assert sites.can_take(new)
        tree, counts = sites.arrays, sites.ledger.counts
        counts[update.NODES] = len(tree.nodes) - (1 if lacking == "nodes" else 9)
        counts[update.POSITIONS] = len(tree.labels) - (2 * LEAF + 1 if lacking == "positions" else 4 * LEAF)
        assert sites._rebuild(0, tree.depth if lacking == "depth" else 0) == (lacking is None)
        assert len(positions_below(tree, 0)) == 40
        if not lacking:  # and its leaves have room to grow
            assert update.insert_points(sites.dims, tree, sites.ledger, new.floats, 0)[:2] == (1, update.NOTHING)


@pytest.mark.interpreted
@always_compile()
def test_a_neighbour_that_was_deleted_is_missing():
    tree = Mirror([[0.0], [1.0], [2.0], [3.0]])
    tree.delete([3])
    with stale_memory():
        answer = dispatch.k_nearest(tree.sites, as_points([[0.0]]), NearestRequest(4), EUCLIDEAN, 1)
    assert answer.distances.tolist() == [[0, 1, 2, np.inf]]


@pytest.mark.interpreted
@always_compile()
def test_sorted_insertions_do_not_make_a_tall_tree():
    tree = Mirror([[float(i)] for i in range(200)])
    tree.insert([[2.0 ** (i + 8)] for i in range(90)])
    assert update.Extent(*update.survey(tree.sites.tree.arrays, 0, False, np.empty(0))).depth < 58
