"""A site that doubles are unsure of is never the answer unchecked, and the indexes keep to their limits."""

import contextlib
import itertools
import math
import sys
import threading
from fractions import Fraction

import numpy as np
import pytest
from gmpy2 import mpq

import exactann as ea
from exactann.chan import base
from exactann.chan.base import LEAST_BULK, OUTLYING_SITE, MemoryBudget
from exactann.chan.steps import ExactSearch
from exactann.points.convert import as_points
from exactann.runtime import threads
from exactann.search.index import MAX_BYTES
from tests import brute, hard
from tests.chan.interpreted import plain_index

SITES = [[0, 0], [8, 0], [0, 8], [8, 8]]


class Guessing(base.FilteredIndex):
    """In doubles it guesses site 0, and is sure only at (1, 1). It can isolate only the queries with x = 7."""

    def __init__(self, sites, eps=0, max_bytes=MAX_BYTES):
        self._promise(mpq(eps))
        self._budget = MemoryBudget(max_bytes)
        self._install(as_points(sites))
        self._compiled = "doubles"

    def _attempt(self, queries, positions, exact, journal):
        rows = queries.points(positions).rationals()
        arithmetic = self._structure(exact)
        if journal:
            journal.steps.append(arithmetic)
        if arithmetic == "doubles":
            return base.Attempt(np.zeros(len(positions), np.intp), sure=(rows == 1).all(axis=1))
        nearest = [ranking[0][1] for ranking in brute.ranked(self.points.rationals(), rows)]
        return base.Attempt(np.array(nearest), sure=np.ones(len(positions), bool))

    def _isolate(self, queries, positions, found, journal):
        isolated = positions[queries.high[0, positions] == 7]
        if journal:
            journal.steps.append("isolation")
        return base.Proposal(isolated.repeat(self.n), np.tile(np.arange(self.n), len(isolated)))

    def _build_rational_copy(self):
        return "rationals"

    def _rational_copy_bytes(self, sample):
        return 0


BUILDERS = {
    "bbd": lambda points, **options: ea.BBDTree(points, "0.1", **options),
    "bbd, exact": lambda points, **options: ea.BBDTree(points, 0, **options),
    "cones": lambda points, **options: ea.ConeIndex(points, "0.5", **options),
    "planes": lambda points, **options: ea.PlaneIndex(points, "0.5", **options),
    "zorder": ea.ZOrderIndex,
}
MARKS = [[-3.4e38], [sys.float_info.max], [3.4e38, -3.4e38, sys.float_info.max, -sys.float_info.max]]


def with_nodata(rows, marks, rng):
    """A tenth of the rows get a mark in one cell, and another tenth in all."""
    rows = rows.copy()
    rows[::10, -1] = rng.choice(marks, len(rows[::10]))
    rows[5::10] = rng.choice(marks, (len(rows[5::10]), 1))
    return rows


def has_rational_copy(index):
    return any(vars(part).get("_rational_copy") is not None for part in (index, getattr(index, "_hint_tree", index)))


def closer_than_doubles():
    rng = np.random.default_rng(0)
    fine = [[Fraction(int(x), 10**60) for x in row] for row in rng.integers(10**6, size=(405, 2))]
    points = [[centre + x for x in row] for centre, row in zip([Fraction(1, 3), 5] * 200, fine, strict=False)]
    return points, [[Fraction(1, 3) + x for x in row] for row in fine[400:]]


def rationals_in(part, seen):
    """The bytes of the distinct objects in a structure's arrays."""
    if isinstance(part, np.ndarray):
        fresh = {id(x): x for x in part.flat if id(x) not in seen} if part.dtype == object else {}
        seen |= set(fresh)
        return sum(map(sys.getsizeof, fresh.values()))
    members = part if isinstance(part, tuple | list) else getattr(part, "__dict__", {}).values()
    return sum(rationals_in(member, seen) for member in members)


@plain_index()
def test_every_query_of_a_mixed_batch_gets_its_nearest_site():
    queries = [[7, 7], [1, 1], [2**20, 1], [0, 0], [1, 6], [7, 1], [-1, 2**20], [6, 6]]
    for max_bytes in (1, MAX_BYTES):
        found = Guessing(SITES, max_bytes=max_bytes).query(queries)[1]
        assert found.tolist() == [ranking[0][1] for ranking in brute.ranked(SITES, queries)]


@plain_index()
def test_a_site_stands_for_lying_on_the_query_only_if_it_does():
    assert Guessing([[0, 0], [1e-300, 0]]).query([1e-300, 0])[1] == 1


@plain_index()
def test_a_query_takes_the_first_fallback_that_serves():
    index = Guessing(SITES)
    assert index.trace([1, 1]).steps == index.trace([0, 0]).steps == ("doubles",)
    assert index.trace([2**20, 1]).steps == ("doubles", ExactSearch(1))
    assert index.trace([7, 7]).steps == ("doubles", "isolation")
    assert index.trace([6, 6]).steps == ("rationals",)
    assert Guessing(SITES, max_bytes=1).trace([6, 6]).steps == (ExactSearch(3),)


@plain_index()
def test_a_query_is_outlying_just_when_it_is_beyond_its_multiple_of_the_bulk():
    index = Guessing(SITES)
    edge = 8 * base.OUTLYING_QUERY
    assert index.trace([1, -edge]).steps == ("rationals",)
    assert index.trace([1, -edge - 1]).steps == ("doubles", ExactSearch(0))


@plain_index()
def test_the_kd_trees_site_meets_the_factor_and_is_a_hint():
    sites = [[x, 0] for x in (20, 10, 11, 15, 16, 21)]
    for eps in (mpq(0), mpq(1, 2), mpq(5)):
        distance, _ = Guessing(sites, eps, max_bytes=1).query([0, 0])
        assert distance <= 10 * min(1 + eps, 2)


@plain_index()
def test_exact_squares_are_in_the_callers_units():
    sites, queries = [["0.1", "7.3"], ["2.5", "-1"]], [["1/3", 2], [5, "0.7"]]
    index = Guessing(sites)
    placed = index._place(as_points(queries), 1)
    squares = index._exact_squares(placed, base.Proposal(np.array([0, 0, 1, 1]), np.array([0, 1, 0, 1])))
    assert squares == [brute.squared(p, q) for q in brute.rows(queries) for p in brute.rows(sites)]


@pytest.mark.parametrize("metric", ["euclidean", "minkowski", "cosine"])
@pytest.mark.parametrize("p", [None, 1, 2, 3])
@pytest.mark.parametrize("boxsize", [None, 1])
def test_only_the_plain_euclidean_distance_is_accepted(metric, p, boxsize):
    is_plain = metric != "cosine" and p not in (1, 3) and not boxsize
    with contextlib.nullcontext() if is_plain else pytest.raises(ValueError, match="Euclidean only"):
        assert base.euclidean_points([[0]], "BBDTree", metric, p, boxsize).shape == (1, 1)


def test_a_size_is_the_greatest_coordinate_in_absolute_value():
    points = list(itertools.product((-3, -0.5, 0, 0.25, 2), repeat=2))
    assert base.sizes(np.array(points).T).tolist() == [max(map(abs, p)) for p in points]


def test_the_bulk_ends_at_the_first_gap_and_at_no_narrower_one():
    beyond = math.nextafter(OUTLYING_SITE, math.inf)
    for unit in (2.0**-900, 1.0, 2.0**900):
        assert base.bulk_size(unit * np.array([beyond, 0.5, 0, 1, beyond**3])) == unit
        assert base.bulk_size(unit * np.array([OUTLYING_SITE, 0.5, 0, 1])) == unit * OUTLYING_SITE


def test_a_gap_within_the_smallest_tenth_does_not_count():
    for small, bulk in ((10, 1.0), (11, 1e-30)):
        assert base.bulk_size(np.array([1e-30] * small + [1.0] * (100 - small))) == bulk


def test_the_bulk_is_never_so_small_that_underflow_matters():
    for sizes in ([], [0.0], [5e-324, 1.0]):
        assert base.bulk_size(np.array(sizes)) == LEAST_BULK


@pytest.mark.parametrize("kind", BUILDERS)
@pytest.mark.parametrize("marks", MARKS)
@pytest.mark.parametrize("where", ["sites", "queries", "both"])
def test_nodata_rows_need_no_rational_copy(kind, marks, where):
    rng = np.random.default_rng(0)
    points, queries = rng.random((700, 2)), rng.random((20, 2))
    points = points if where == "queries" else with_nodata(points, marks, rng)
    queries = queries if where == "sites" else with_nodata(queries, marks, rng)
    index = BUILDERS[kind](points)
    hard.assert_within(index.squared_factor, points, queries, index.query(queries))
    assert not has_rational_copy(index)


def test_the_orders_themselves_answer_beside_outlying_sites():
    points = np.vstack([[[3.4e38, 0]] * 500, np.random.default_rng(0).random((100, 2))])
    index = ea.ZOrderIndex(points)
    assert index.query(points[500:] + 1e-9)[1].tolist() == list(range(500, 600))
    assert index._kdtree is None
    assert all(503 in (step.before, step.after) for step in index.trace(points[503]).steps)
    assert index.trace([3.4e38, 1]).steps[-1] == ExactSearch(index.query([3.4e38, 1])[1])
    assert index.query([3.4e38, 1])[0] == 1


@pytest.mark.parametrize("kind", ["bbd", "cones", "planes", "zorder"])
def test_the_rational_copy_counts_against_max_bytes(kind):
    points, queries = closer_than_doubles()
    roomy = BUILDERS[kind](points)
    before = roomy._budget.spent
    hard.assert_within(roomy.squared_factor, points, queries, roomy.query(queries))
    assert roomy._budget.spent - before > rationals_in(roomy._rational_copy, set()) > 0

    tight = BUILDERS[kind](points, max_bytes=2 * before + 1000)
    hard.assert_within(tight.squared_factor, points, queries, tight.query(queries, workers=2))
    assert tight._rational_copy is None
    assert isinstance(tight.trace(queries[0]).steps[-1], ExactSearch)


def test_a_range_query_whose_rationals_do_not_fit_is_refused(tmp_path):
    points, queries = closer_than_doubles()
    ea.save(ea.BBDTree(points, 1, max_bytes=1000), tmp_path / "index")
    with pytest.raises(ValueError, match=r"1,000 bytes \(max_bytes"):
        ea.load(tmp_path / "index").range_query(queries[0], "1e-55")


@pytest.mark.parametrize("kind", BUILDERS)
def test_other_metrics_are_refused_by_name(kind):
    for options in ({"metric": "cosine"}, {"p": 1}, {"metric": "minkowski", "p": np.inf}, {"boxsize": 1}):
        with pytest.raises(ValueError, match=f"is Euclidean only, so it takes no {list(options)[-1]}"):
            BUILDERS[kind]([[0, 0]], **options)
    assert BUILDERS[kind]([[0, 0]], metric="minkowski", p=2.0).query([3, 4]) == (5, 0)


@pytest.mark.parametrize("kind", ["bbd", "cones", "zorder"])
def test_a_helper_thread_stops_building_the_rational_copy_when_its_call_is_interrupted(kind, monkeypatch):
    points, queries = closer_than_doubles()
    index, building, interrupted = BUILDERS[kind](points), threading.Event(), threading.Event()
    build = index._build_rational_copy

    def build_late():
        building.set()
        assert interrupted.wait(60)
        assert threads._abandoned.get().wait(60)
        return build()

    def piece(first, last):
        if threading.current_thread() is not threading.main_thread():
            return index.query(queries[0])
        assert building.wait(120)
        interrupted.set()
        raise KeyboardInterrupt

    monkeypatch.setattr(index, "_build_rational_copy", build_late)
    with pytest.raises(KeyboardInterrupt):
        threads.share(piece, 2, 2, "searching", least=1)
    assert index._rational_copy is None
    monkeypatch.undo()
    hard.assert_within(index.squared_factor, points, queries, index.query(queries))
