"""One query's visitor proposes each site within the pruning threshold of the k-th, even at the very bound."""

import itertools
import math

import numpy as np
import pytest

from exactann.search.kdtree import knn_single
from exactann.search.kdtree.traverse import Probe
from tests.support.line import DIMS, Lengths, tree_of


def search(tree, query, k, limit=math.inf, capacity=200):
    point, candidates = np.array([query], float), knn_single.new_candidates(tree, capacity)
    probe = Probe(Lengths(), DIMS, point, point, 1.0, 0.0)
    found = knn_single.find_nearest(tree, probe, knn_single.Wanted(k, 999, 1.0), limit, np.inf, candidates)
    return found, sorted(candidates.positions[: max(found.size, 0)])


@pytest.mark.interpreted
def test_the_sites_within_the_threshold_are_proposed():
    values = np.arange(70.0)
    for leaf, ks in ((1, (1, 2)), (5, (1, 3, 32, 33)), (32, (1, 2, 31, 32, 33, 50, 70, 71))):
        tree = tree_of(values, leaf)
        for k, (query, limit) in itertools.product(ks, ((0, math.inf), (36, math.inf), (68, 9), (80, math.inf))):
            found, positions = search(tree, query, k, limit)
            distances = abs(values - query)
            threshold = min(limit, np.sort([*distances, math.inf])[k - 1] + 1)
            assert threshold <= found.bound <= threshold + (k // 8 if k > 32 else 0)
            assert positions == np.flatnonzero(distances <= found.bound).tolist()
            assert found.seen <= 32 + len(positions) + 4 * leaf + k // 2


@pytest.mark.interpreted
def test_estimates_that_overflow_are_proposed():
    assert search(tree_of([1e308, 1.1e308, 1.2e308], 2), -1e308, 1)[1] == [0, 1, 2]


@pytest.mark.interpreted
def test_ties_fit_or_are_refused():
    for ties, k in itertools.product((5, 10, 11, 21, 90), (1, 33)):
        tree = tree_of(np.arange(ties) / 128, 9)
        found, positions = search(tree, 0, k, capacity=10)
        assert positions == list(range(ties)) or (ties > 10 and found.size == knn_single.TOO_MANY)
    assert search(tree_of([0] * 200, 32), 0, 1, capacity=10)[0].size == knn_single.TOO_MANY


@pytest.mark.interpreted
def test_about_the_kth():
    rng = np.random.default_rng(0)
    adjacent = 1 + np.arange(40) * 2.0**-52
    for estimates in (rng.random(70), rng.integers(0, 4, 40) / 4, adjacent, np.append(rng.random(30), [math.inf] * 9)):
        rising = np.sort(estimates)
        for k in (1, 2, 3, 16, 33, len(estimates)):
            bound = knn_single._about_kth(np.append(estimates, -1), len(estimates), k)
            assert rising[k - 1] <= bound <= rising[min(k + k // 8, len(rising)) - 1]
