"""A pair is counted if it is certainly inside the first radius that may hold it. If not, it is left in doubt."""

import itertools

import numpy as np
import pytest

from exactann.search.kdtree import count as histogram
from exactann.search.kdtree.radius import Runs
from tests.support.line import DIMS, Lengths, floats, tree_of

NONE = np.empty(0)


def count(tree, queries, radii, weights, room=999):
    runs = Runs(floats(queries), np.array([0, len(queries)]), np.array(radii, float), False)
    totals, doubts = np.zeros(len(radii)), histogram.Doubts(*np.empty((3, room), int))
    done, size = histogram.count_pairs(DIMS, tree, Lengths(), runs, weights, totals, doubts, 0, 1)
    return done, totals.tolist(), sorted(zip(*(column[:size].tolist() for column in doubts), strict=True))


@pytest.mark.interpreted
def test_totals_and_doubts():
    lines = [(range(20), 1), (range(20), 3), (range(20), 32), ([*range(6), *[7] * 40], 6)]
    for (values, leaf), radii, queries in itertools.product(
        lines, ([4, 9, 15], [8, np.inf], [6]), ([0], [1, 3], [-50])
    ):
        tree, values = tree_of(values, leaf), np.array(values)
        for weighted in (False, True):
            sites = np.array([np.sum(values == x) * (i == 0 or values[i - 1] != x) for i, x in enumerate(values)])
            weights = histogram.Weights(NONE, NONE, NONE)
            if weighted:
                sites = sites * (values + 2.0)
                nodes = np.array([sites[node.start :][: node.size].sum() for node in tree.nodes])
                weights = histogram.Weights(np.full(len(queries), 3.0), sites, nodes)
            totals, doubts = [0] * len(radii), []
            for (i, query), site in itertools.product(enumerate(queries), np.flatnonzero(sites).tolist()):
                distance = abs(values[site] - query)
                first = next((j for j, radius in enumerate(radii) if distance <= radius + 1), None)
                if first is not None and distance + 1 < radii[first]:
                    totals[first] += sites[site] * (3 if weighted else 1)
                elif first is not None:
                    doubts.append((i, site, first))
            assert count(tree, queries, radii, weights) == (1, totals, doubts)


@pytest.mark.interpreted
def test_a_run_is_finished_or_left_whole():
    tree = tree_of(np.arange(64) / 128, 32)
    for room in (31, 32, 63, 127, 160):
        done, _, doubts = count(tree, [0, 0], [0.5], histogram.Weights(NONE, NONE, NONE), room)
        assert (done, len(doubts)) == ((1, 128) if room == 160 else (0, 0))
