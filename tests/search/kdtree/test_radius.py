"""A ball proposes each pair within its outer bound, and doubts each that is not certainly inside."""

import itertools

import numpy as np
import pytest

from exactann.search.kdtree import radius as balls
from tests.support.line import DIMS, Lengths, floats, tree_of


@pytest.mark.interpreted
def test_pairs_and_doubts():
    n = 34
    settings = [(1, 1, 2.0), (5, 3, 3.0), (32, 34, 3.0)]
    for (leaf, run, radius), later_only in itertools.product(settings, (False, True)):
        tree = tree_of(range(n), leaf)
        starts = np.append(np.arange(0, n, run), n)[:6]
        runs, out = balls.Runs(tree.sites, starts, np.array([radius]), False), balls.BallPairs.with_room(400)
        _, count, doubts, _ = balls.propose_balls(DIMS, tree, Lengths(), runs, later_only, out, 0, len(starts) - 1)
        pairs = [(q, p) for q in range(starts[-1]) for p in range(q + 1 if later_only else 0, n)]
        wanted = [(q, p, abs(p - q) + 1 >= radius) for q, p in pairs if abs(p - q) <= radius + 1]
        assert sorted(zip(*(column[:count].tolist() for column in out), strict=True)) == wanted
        assert doubts == sum(doubtful for _, _, doubtful in wanted)


@pytest.mark.interpreted
def test_a_run_is_finished_or_left_whole():
    tree = tree_of(range(64), 32)
    for room, radius in itertools.product((31, 32, 63, 64, 127, 160), (99.0, np.inf)):
        runs = balls.Runs(floats([0, 1]), np.array([0, 2]), np.array([radius]), False)
        done, count, *_ = balls.propose_balls(DIMS, tree, Lengths(), runs, False, balls.BallPairs.with_room(room), 0, 1)
        assert (done, count) == ((1, 128) if room == 160 else (0, 0))


@pytest.mark.interpreted
def test_a_short_leaf_has_no_more_sites_in_an_infinite_ball():
    runs = balls.Runs(floats([0]), balls.SINGLE_QUERIES, np.array([np.inf]), False)
    out = balls.BallPairs.with_room(99)
    assert balls.propose_balls(DIMS, tree_of(range(3), 32), Lengths(), runs, False, out, 0, 1)[:2] == (1, 3)
