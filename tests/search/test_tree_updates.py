"""Masks, insertion and deletion: answers are those of brute force, or of a fresh tree, on the live points."""

import gc
import math
import multiprocessing
import pickle
import threading
import tracemalloc
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, precondition, rule

import exactann as ea
from exactann.runtime import jit
from exactann.search.kdtree import update
from tests import brute

SEEDS = st.integers(0, 2**32)
METRICS = [{}, {"p": math.inf, "boxsize": [9, 0]}, {"metric": "great_circle"}]
FORMS = {
    "uniform": lambda rng, n: rng.random((n, 2)) * 8,
    "grid": lambda rng, n: rng.integers(0, 8, (n, 2)),
    "copies": lambda rng, n: np.full((n, 2), float(rng.integers(2))),
    "a line": lambda rng, n: rng.integers(8) + np.arange(2 * n).reshape(n, 2) / 64,
    "decimals": lambda rng, n: [[f"{x / 10}" for x in row] for row in rng.integers(0, 30, (n, 2))],
    "near copies": lambda rng, n: [[1 + Fraction(int(x), 3**50), 1] for x in rng.integers(0, 3, n)],
    "int64": lambda rng, n: 2**62 + rng.integers(0, 8, (n, 2)),
    "extremes": lambda rng, n: rng.choice([5e-324, 1e-200, 1e200, -1.7e308], (min(n, 2), 2)),
    "past the doubles": lambda rng, n: [[10 ** int(rng.integers(310, 400)), 0]],
}


class Updates(RuleBasedStateMachine):
    """The model is a list of exact points, with None for those that are deleted."""

    @initialize(
        seed=SEEDS, n=st.sampled_from([0, 1, 150]), forms=st.lists(st.sampled_from(list(FORMS)), min_size=1, max_size=3)
    )
    def build(self, seed, n, forms):
        self.forms = forms
        points = FORMS[forms[0]](np.random.default_rng(seed), n) if n else np.empty((0, 2))
        self.tree, self.model = ea.KDTree(points), brute.rows(points)

    @property
    def live(self):
        return [i for i, point in enumerate(self.model) if point is not None]

    def draw(self, rng, n):
        return FORMS[rng.choice(self.forms)](rng, n)

    @rule(seed=SEEDS, n=st.sampled_from([1, 5, 40]), singly=st.booleans())
    def insert(self, seed, n, singly):
        points = self.draw(np.random.default_rng(seed), n)
        indices = [self.tree.insert(point) for point in points] if singly else self.tree.insert(points).tolist()
        assert indices == list(range(len(self.model), len(self.model) + len(points)))
        self.model += brute.rows(points)

    @precondition(lambda self: self.live)
    @rule(seed=SEEDS, share=st.sampled_from([0, 0.1, 0.2, 0.5, 1]), by_place=st.booleans())
    def delete(self, seed, share, by_place):
        order = sorted(self.live, key=self.model.__getitem__)
        gone = (order if by_place else np.random.default_rng(seed).permutation(order))[: int(share * len(order)) + 1]
        self.tree.delete(gone)
        for i in gone:
            self.model[i] = None
        with pytest.raises(ValueError, match="deleted"):
            self.tree.delete([*self.live[:1], gone[0]])

    @rule()
    def pickle(self):
        self.tree = pickle.loads(pickle.dumps(self.tree))

    @invariant()
    def answers_are_right(self):
        tree, n, rng = self.tree, len(self.model), np.random.default_rng(len(self.model) + len(self.live))
        assert tree.n == n
        assert np.flatnonzero(~tree.deleted).tolist() == self.live
        assert brute.rows(tree.data[self.live]) == [self.model[i] for i in self.live]
        for x, mask in ((self.draw(rng, 1)[0], None), (rng.integers(0, 3, 2) / 1, rng.random(n) < 0.6)):
            [q], k = brute.rows([x]), int(rng.choice([2, 20]))
            truth = sorted((brute.squared(self.model[i], q), i) for i in self.live if mask is None or not mask[i])
            distances, indices = tree.query(x, k, exclude=mask)
            brute.assert_neighbours(([distances], [indices]), [truth], k, n)
            assert tree.query(x, exclude=mask) == (distances[0], indices[0])
            assert tree.query_ties(x, exclude=mask) == [i for square, i in truth if square == truth[0][0]]
            ball = sorted(i for square, i in truth if square <= 4)
            assert tree.query_ball_point(x, 2, exclude=mask) == ball
            assert tree.query_ball_point([x], 2, return_length=True, exclude=mask).tolist() == [len(ball)]
            nearer = [pair for pair in truth if pair[0] < 1]
            brute.assert_neighbours(tree.query([x], k, distance_upper_bound=1, exclude=mask), [nearer], k, n)


TestUpdates = Updates.TestCase
TestUpdates.settings = settings(max_examples=50, stateful_step_count=14)


def updated(points, **keywords):
    """A tree that has been rebuilt with gaps among its indices, and changed in place since; and its live indices."""
    tree, gone = ea.KDTree(points[:300], **keywords), np.r_[0:300:2, 301:400:7]
    tree.delete(gone[:150])
    tree.insert(points[300:400])
    tree.delete(gone[150:])
    for point in points[400:]:
        tree.insert(point)
    assert tree._searched.is_changing
    return tree, np.setdiff1d(np.arange(len(points)), gone)


@pytest.mark.parametrize("keywords", METRICS, ids=str)
def test_every_method_answers_as_a_fresh_tree_does(keywords, tmp_path):
    rng = np.random.default_rng(0)
    points, x, weights = rng.integers(-12, 12, (430, 2)) / 2, rng.integers(-12, 12, (9, 2)), rng.integers(0, 9, 430)
    r = 170_000 if "metric" in keywords else 1.5
    _, live = updated(points, **keywords)
    fresh, other = ea.KDTree(points[live], **keywords), ea.KDTree(x, **keywords)
    name = np.append(live, 430)

    def tree():
        return updated(points, **keywords)[0]

    def named(lists):
        return [name[found].tolist() for found in lists]

    ea.save(tree(), tmp_path / "index")
    for k in (3, 300):
        distances, indices = fresh.query(x, k)
        for answer in (tree().query(x, k), ea.knn(tree(), x, k), ea.load(tmp_path / "index").query(x, k)):
            np.testing.assert_array_equal(answer, (distances, name[indices]))
    assert tree().query_ties(x, 2).tolist() == named(fresh.query_ties(x, 2))
    assert tree().query_ball_point(x, r).tolist() == other.query_ball_tree(tree(), r)
    assert other.query_ball_tree(tree(), r) == named(fresh.query_ball_point(x, r))
    assert tree().query_ball_point(x[0], math.inf) == sorted(tree().indices) == live.tolist()
    balls = dict(zip(live, fresh.query_ball_tree(other, r), strict=True))
    assert tree().query_ball_tree(other, r) == [balls.get(i, []) for i in range(430)]
    counts = fresh.count_neighbors(other, [r, 2 * r], weights=(weights[live], None))
    assert tree().count_neighbors(other, [r, 2 * r], weights=(weights, None)).tolist() == counts.tolist()
    matrix = tree().sparse_distance_matrix(other, r)
    assert dict(matrix) == {(name[i], j): v for (i, j), v in fresh.sparse_distance_matrix(other, r).items()}
    assert matrix.shape == (430, 9)
    assert (tree().mins.tolist(), tree().maxes.tolist()) == (fresh.mins.tolist(), fresh.maxes.tolist())
    starts, indices, distances = ea.within(fresh, x, r)
    np.testing.assert_equal(tuple(ea.within(tree(), x, r)), (starts, name[indices], distances))
    assert tree().query_pairs(r) == set(map(tuple, named(map(list, fresh.query_pairs(r)))))


@pytest.mark.parametrize("keywords", METRICS[1:], ids=str)
def test_fractions_join_floats_in_a_box_and_on_the_globe(keywords):
    rng = np.random.default_rng(7)
    floats = rng.integers(-12, 12, (430, 2)) / 2
    thirds = [[Fraction(int(a), 3), 10**20 + Fraction(int(b), 3)] for a, b in rng.integers(-3, 3, (50, 2))]
    tree, live = updated(floats, **keywords)
    live = np.append(live, [tree.insert(point) for point in thirds])
    points = np.array(floats.tolist() + thirds, object)
    distances, indices = ea.KDTree(points[live], **keywords).query(points[420:440], 4)
    for _ in ("in place", "built anew"):
        np.testing.assert_array_equal(tree.query(points[420:440], 4), (distances, live[indices]))
        tree = pickle.loads(pickle.dumps(tree))


def test_a_mask_may_leave_only_points_whose_gaps_overflow():
    largest, near = np.finfo(float).max, -(2.0**998) - np.arange(200)[:, None] * [2.0**960, 0]
    tree = ea.KDTree([*near, [0.8 * largest, 0.8 * largest], [largest, 0], [0, 5e-324]])
    assert tree.query(near[0], exclude=~np.isin(np.arange(203), [200, 201]))[1] == 201


def test_points_that_ask_themselves_keep_their_rows():
    points = np.random.default_rng(1).integers(1, 24, (430, 2)) / 2
    tree, live = updated(points)
    for keywords in ({}, {"metric": "cosine"}):
        expected = np.full((430, 2), math.inf), np.full((430, 2), 430)
        distances, indices = ea.knn(points[live], k=2, **keywords)
        expected[0][live], expected[1][live] = distances, live[indices]
        np.testing.assert_array_equal(ea.knn(tree, k=2, **keywords), expected)
    radii = np.arange(430) % 3
    found, fresh = ea.within(tree, radius=radii), ea.within(points[live], radius=radii[live])
    assert np.diff(found.starts)[live].tolist() == np.diff(fresh.starts).tolist()
    assert found.indices.tolist() == live[fresh.indices].tolist()
    assert np.isnan(tree.data[tree.deleted]).all()
    assert np.asarray(tree.points)[live].tolist() == points[live].tolist()
    assert tree.squared_distances(points[1] + 1, [1, 430]).tolist() == [2, math.inf]


@pytest.mark.parametrize("order", ["random", "sorted", "copies", "few places"])
def test_long_streams_stay_shallow_and_right(order):
    rng = np.random.default_rng(2)
    points = rng.random((40_000, 2))
    if order != "random":
        points = {"sorted": np.sort(points, axis=0), "copies": points * 0, "few places": np.round(points * 9)}[order]
    tree, is_live = ea.KDTree(points[:10]), np.ones(len(points), bool)
    for start in range(10, len(points), 500):
        gone = rng.choice(np.flatnonzero(is_live[:start]), start // 400, replace=False)
        tree.delete(gone)
        is_live[gone] = False
        tree.insert(points[start : start + 500])
    assert tree._searched.is_changing
    arrays = tree._searched.tree.arrays
    assert update.Extent(*update.survey(arrays, 0, False, np.empty(0, np.uint32))).depth < 40
    mask, x = rng.random(len(points)) < 0.5, points[:3000]  # so many go in packets
    for exclude, kept in ((None, np.flatnonzero(is_live)), (mask, np.flatnonzero(is_live & ~mask))):
        distances, indices = ea.KDTree(points[kept]).query(x, 5)
        np.testing.assert_array_equal(tree.query(x, 5, exclude=exclude), (distances, kept[indices]))


def test_points_of_other_types_cost_no_rebuild(monkeypatch):
    tree = ea.KDTree(np.random.default_rng(3).random((5000, 2)))
    monkeypatch.setattr(update, "rebuilt", None)
    for i in range(1, 40):
        for point in ([Fraction(1, 7 * i), "0.1"], [2**70 + i, 0], [i * 1e300, 5e-324]):
            index = tree.insert(point)
            assert tree.query(point) == (0, index)


def test_small_updates_need_no_kernel(monkeypatch):
    monkeypatch.setattr(jit, "SECONDS", math.inf)
    tree = ea.KDTree([[0], [1], [2], [3], [4]])
    tree.delete(1)
    assert tree.insert(1.5) == 5
    assert tree.query(1, 2, exclude=np.arange(6) == 0)[1].tolist() == [5, 2]
    assert not tree._searched.is_changing


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda tree: tree.delete([1, 430]), "430 is unknown"),
        (lambda tree: tree.delete([1, -1]), "-1 is unknown"),
        (lambda tree: tree.delete([1, 2]), "2 has been deleted"),
        (lambda tree: tree.delete([1, 301]), "301 has been deleted"),
        (lambda tree: tree.delete([1, 1]), "twice"),
        (lambda tree: tree.delete([1.0]), "integers"),
        (lambda tree: tree.delete(np.ones(430, bool)), "integers"),
        (lambda tree: tree.insert([[0, 0], [0, math.nan]]), "row 1"),
        (lambda tree: tree.insert([0.0, math.inf]), "finite"),
        (lambda tree: tree.insert([0.0, 0.0, 0.0]), "2 coordinates"),
        (lambda tree: tree.query([0.0, 0.0], exclude=np.zeros(429, bool)), "430 booleans"),
        (lambda tree: tree.query_ties([0, 0], exclude=np.zeros(430, int)), "430 booleans"),
        (lambda tree: tree.query_ball_point([0.0, 0.0], 1, exclude=[True]), "430 booleans"),
        (lambda tree: tree.squared_distances([0, 0], 2), "2 has been deleted"),
    ],
)
def test_bad_input_changes_nothing(call, message):
    tree, _ = updated(np.random.default_rng(4).random((430, 2)))
    before = tree.data.copy(), tree.query([0.0, 0.0], 500)
    with pytest.raises(ValueError, match=message):
        call(tree)
    np.testing.assert_equal((tree.data, tree.query([0.0, 0.0], 500)), before)


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_a_query_beside_updates_sees_each_whole_or_not_at_all():
    """Each update adds or removes 50 consecutive indices, so every state is a range whose ends are multiples of 50."""
    rng = np.random.default_rng(5)
    tree, stop, seen = ea.KDTree(rng.random((300, 2))), threading.Event(), []
    tree.insert(rng.random((50, 2)))
    asks = [
        lambda: tree.query_ball_point([0.5, 0.5], 9),
        lambda: ea.within(tree, [[0, 0]], 9).indices.tolist(),
        lambda: tree.query_ties([0, 0], 10**6),
    ]

    def read(ask):
        while not stop.is_set():
            seen.append(sorted(ask()))

    for ask in asks:
        ask()
    readers = [threading.Thread(target=read, args=(ask,)) for ask in asks]
    for reader in readers:
        reader.start()
    try:
        for step in range(60):
            tree.insert(rng.random((50, 2)))
            if step % 4:
                first = np.argmin(tree.deleted)
                tree.delete(range(first, first + 50))
        child = multiprocessing.get_context("fork").Process(target=tree.delete, args=(tree.n - 1,))
        child.start()
        child.join(120)
        child.kill()
    finally:
        stop.set()
        for reader in readers:
            reader.join()
    assert child.exitcode == 0
    assert len({len(found) for found in seen}) > 1
    for found in seen:
        assert found == list(range(found[0], found[-1] + 1))
        assert found[0] % 50 == len(found) % 50 == 0


def test_memory_follows_the_live_points():
    points = np.random.default_rng(6).random((50_000, 2))
    updated(points[:430])
    gc.collect()
    tracemalloc.start()
    try:
        tree = ea.KDTree(points)
        fresh = tracemalloc.get_traced_memory()[0]
        for first in range(0, 45_000, 1000):
            tree.delete(np.arange(first, first + 1000))
        assert tracemalloc.get_traced_memory()[0] < fresh / 3
        for first in range(45_000, 245_000, 1000):  # a window that slides
            tree.insert(points[:1000] + first)
            tree.delete(np.arange(first, first + 1000))
        assert tracemalloc.get_traced_memory()[0] < fresh
    finally:
        tracemalloc.stop()
