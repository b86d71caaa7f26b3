"""What Chan's indexes do at their limits: outlying rows, `max_bytes`, other metrics and Ctrl-C."""

import sys
import threading
from fractions import Fraction

import numpy as np
import pytest

import exactann as ea
from exactann.chan.steps import ExactSearch
from exactann.runtime import threads
from tests import hard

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


def has_twin(index):
    return any(vars(part).get("_rational_copy") is not None for part in (index, getattr(index, "_hint_tree", index)))


@pytest.mark.parametrize("kind", BUILDERS)
@pytest.mark.parametrize("marks", MARKS)
@pytest.mark.parametrize("where", ["sites", "queries", "both"])
def test_nodata_rows_need_no_twin(kind, marks, where):
    rng = np.random.default_rng(0)
    points, queries = rng.random((200 if kind == "planes" else 700, 2)), rng.random((20, 2))
    points = points if where == "queries" else with_nodata(points, marks, rng)
    queries = queries if where == "sites" else with_nodata(queries, marks, rng)
    index = BUILDERS[kind](points)
    hard.assert_within(index.squared_factor, points, queries, index.query(queries))
    assert not has_twin(index)


def test_the_orders_themselves_answer_beside_outlying_sites():
    points = np.vstack([[[3.4e38, 0]] * 500, np.random.default_rng(0).random((100, 2))])
    index = ea.ZOrderIndex(points)
    assert index.query(points[500:] + 1e-9)[1].tolist() == list(range(500, 600))
    assert index._kdtree is None
    assert all(503 in (step.before, step.after) for step in index.trace(points[503]).steps)
    assert index.trace([3.4e38, 1]).steps[-1] == ExactSearch(index.query([3.4e38, 1])[1])
    assert index.query([3.4e38, 1])[0] == 1


def closer_than_doubles():
    rng = np.random.default_rng(0)
    fine = [[Fraction(int(x), 10**60) for x in row] for row in rng.integers(10**6, size=(405, 2))]
    points = [[centre + x for x in row] for centre, row in zip([Fraction(1, 3), 5] * 200, fine, strict=False)]
    return points, [[Fraction(1, 3) + x for x in row] for row in fine[400:]]


@pytest.mark.parametrize("kind", ["bbd", "cones", "zorder"])
def test_the_twin_counts_against_max_bytes(kind):
    points, queries = closer_than_doubles()
    roomy = BUILDERS[kind](points)
    before = roomy._budget.spent
    hard.assert_within(roomy.squared_factor, points, queries, roomy.query(queries))
    assert roomy._budget.spent - before > rationals_in(roomy._rational_copy, set()) > 0

    tight = BUILDERS[kind](points, max_bytes=2 * before + 1000)
    hard.assert_within(tight.squared_factor, points, queries, tight.query(queries, workers=2))
    assert tight._rational_copy is None
    assert isinstance(tight.trace(queries[0]).steps[-1], ExactSearch)


def rationals_in(part, seen):
    """The bytes of the distinct objects in a structure's arrays."""
    if isinstance(part, np.ndarray):
        fresh = {id(x): x for x in part.flat if id(x) not in seen} if part.dtype == object else {}
        seen |= set(fresh)
        return sum(map(sys.getsizeof, fresh.values()))
    members = part if isinstance(part, tuple | list) else getattr(part, "__dict__", {}).values()
    return sum(rationals_in(member, seen) for member in members)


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
def test_a_helper_thread_stops_building_the_twin_when_its_call_is_interrupted(kind, monkeypatch):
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
