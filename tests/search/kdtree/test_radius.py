"""A ball proposes each pair within its outer bound, and doubts each that is not certainly inside."""

import itertools
from unittest import mock

import numpy as np
import pytest

from exactann.search.kdtree import radius as balls
from tests.support.line import DIMS, Lengths, floats, tree_of


def proposed(tree, queries, radii, later_only=False, room=999):
    runs = balls.Runs(floats(queries), balls.SINGLE_QUERIES, np.array(radii, float), False)
    out = balls.BallPairs.with_room(room)
    done, count, doubts, _ = balls.propose_balls(DIMS, tree, Lengths(), runs, later_only, out, 0, len(queries))
    pairs = list(zip(*(column[:count].tolist() for column in out), strict=True))
    assert [query for query, _, _ in pairs] == sorted(query for query, _, _ in pairs)
    assert doubts or not any(doubtful for _, _, doubtful in pairs)
    return done, sorted(pairs)


@pytest.mark.interpreted
def test_pairs_and_doubts():
    n = 34
    for leaf, radii, later_only in itertools.product((1, 5, 32), ([2], [3], [1, 1, 4] * 11 + [0]), (False, True)):
        pairs = [(q, p, radii[q % len(radii)]) for q in range(n) for p in range(q + 1 if later_only else 0, n)]
        wanted = [(q, p, abs(p - q) + 1 >= radius) for q, p, radius in pairs if abs(p - q) <= radius + 1]
        assert proposed(tree_of(range(n), leaf), range(n), radii, later_only) == (n, wanted)


@pytest.mark.interpreted
def test_a_query_is_finished_or_left_whole():
    for room, radius in itertools.product((31, 32, 95, 96, 159, 160), (99.0, np.inf)):
        done, pairs = proposed(tree_of(range(64), 32), [0, 1], [radius], room=room)
        assert done == max(0, room - 32) // 64 and len(pairs) == 64 * done


@pytest.mark.interpreted
def test_a_run_with_too_many_sites_for_a_block_is_split():
    with mock.patch.object(balls, "_BLOCK", 32):
        for radius in (9, 40):
            queries = [40, 50, 55, 60, 63]
            done, pairs = proposed(tree_of(range(128), 32), queries, [radius])
            wanted = [(i, p) for i, q in enumerate(queries) for p in range(128) if abs(p - q) <= radius + 1]
            assert (done, [pair[:2] for pair in pairs]) == (5, wanted)


@pytest.mark.interpreted
def test_a_short_leaf_has_no_more_sites_in_an_infinite_ball():
    runs = balls.Runs(floats([0]), balls.SINGLE_QUERIES, np.array([np.inf]), False)
    out = balls.BallPairs.with_room(99)
    assert balls.propose_balls(DIMS, tree_of(range(3), 32), Lengths(), runs, False, out, 0, 1)[:2] == (1, 3)
