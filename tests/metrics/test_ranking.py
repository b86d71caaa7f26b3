"""Compiled ranking puts pairs in order of (exact key, label), or says that it is unsure."""

import itertools
import math
from unittest import mock

import numpy as np
import pytest

from exactann.arithmetic.unsure import UNSURE
from exactann.metrics import ranking
from exactann.points.cloud import NO_REST, Floats
from tests.predicates.reference import sign
from tests.support.line import DIMS, floats
from tests.support.listed import TINY, Listed, Site, blurred, floats_of

CLOSE = [Site(1.0), Site(1.0), Site(1.0, TINY), Site(1.0, -TINY), blurred(1.0, 0.5), blurred(1.0, 0), Site(2.0)]


def measured(sites, labels=None):
    """A pair for each site, in order."""
    n = len(sites)
    labels = np.arange(n) if labels is None else labels
    keys = np.full((3, n + 1), math.nan)
    pairs = ranking.PairArrays(floats_of(sites), floats([0]), labels, np.zeros(n, int), np.arange(n), keys)
    ranking.measure(DIMS, Listed(sites), pairs)
    return pairs


def ranked(sites, labels, starts, k):
    chosen, verdicts = np.zeros(len(sites), int), np.zeros(len(starts) - 1, int)
    counts = np.full(2 * max(np.diff(starts)), 77)
    ranking.rank(Listed(sites), measured(sites, labels), np.array(starts), k, chosen, counts, verdicts)
    return chosen[: np.minimum(np.diff(starts), k).sum()].tolist(), verdicts.tolist()


def assert_ranked(sites, starts, k):
    labels = np.random.default_rng(0).permutation(len(sites))
    runs = [sorted(range(*run), key=lambda i: (sites[i].key, labels[i])) for run in itertools.pairwise(starts)]
    assert ranked(sites, labels, starts, k) == ([i for run in runs for i in run[:k]], [ranking.RANKED] * len(runs))


@pytest.mark.interpreted
def test_each_pair_is_measured_and_rounded_up():
    sites = [*CLOSE, *CLOSE, *CLOSE, Site(3.0, is_known=False), blurred(3.0, 1, is_known=False)]
    pairs = measured(sites)
    assert pairs.keys[:, :-1].T.tolist() == [list(site[:3]) for site in sites]
    values = np.zeros(len(sites))
    ranking.round_up(Listed(sites), pairs, values)
    assert values[:-1].tolist() == [site.rounded_up for site in sites[:-1]]
    assert math.isnan(values[-1])


@pytest.mark.interpreted
def test_two_pairs_are_compared_exactly():
    left, right = np.indices((len(CLOSE), len(CLOSE))).reshape(2, -1)
    signs = np.zeros(len(left), int)
    ranking.compare(Listed(CLOSE), measured(CLOSE), left, right, signs)
    assert signs.tolist() == [sign(CLOSE[a].key - CLOSE[b].key) for a, b in zip(left, right, strict=True)]


@pytest.mark.interpreted
def test_each_pair_is_compared_with_its_length():
    sites = [*CLOSE, Site(1.0, is_known=False), blurred(1.0, 0, is_known=False)]
    lengths, signs = Floats(np.array([[5.0, 1.0], [9.0, 9.0]]), NO_REST), np.zeros(len(sites), int)
    ranking.compare_lengths(Listed(sites), measured(sites), lengths, np.ones(len(sites), int), signs)
    assert signs.tolist() == [*(sign(site.key - 1) for site in sites[:-1]), UNSURE]


@pytest.mark.interpreted
def test_only_a_site_and_its_exact_copies_tie_without_the_metric():
    sites = [site._replace(is_known=False) for site in (*CLOSE, Site(1.0, 0.0, 1.0))]
    for (a, first), (b, second) in itertools.product(enumerate(sites), repeat=2):
        are_copies = first == second and not first.error
        tie = ranking.break_tie(Listed(sites), floats_of(sites), floats([0]), 0, a, b)
        assert tie == (0 if a == b or are_copies else UNSURE)


@pytest.mark.interpreted
def test_each_run_gives_its_first_k():
    rng = np.random.default_rng(0)
    spread = [Site(x) for x in rng.integers(1, 9, 12) / 4]
    for sites, k in itertools.product((CLOSE + spread, spread + CLOSE[::-1], [Site(5.0)] * 19), (1, 2, 5, 19)):
        assert_ranked(sites, [0, 1, 3, 4, 19], k)
    assert_ranked([Site(x) for x in (1e308, -1e308, 5e-324, 0.0, 1.0)], [0, 2, 4, 5], 2)  # rates of 0 and infinity


@pytest.mark.interpreted
def test_a_run_with_an_undecided_order_is_unsure():
    sites = [Site(2.0), Site(1.0), Site(1.0), blurred(1.0, 1, is_known=False)]
    assert ranked(sites, np.arange(4), [0, 2, 4], 1)[1] == [ranking.RANKED, UNSURE] != [UNSURE, UNSURE]


@pytest.mark.interpreted
def test_a_run_that_takes_several_passes_ends_in_order():
    for size in (12, 34, 50):
        assert_ranked([Site(1.0, i * TINY) for i in np.random.default_rng(0).permutation(size)], [0, size], 33)


def comparisons(sites, k):
    with mock.patch.object(ranking, "_compare", wraps=ranking._compare) as compare:
        assert_ranked(sites, [0, len(sites)], k)
    return compare.call_count


@pytest.mark.interpreted
def test_a_long_run_takes_far_fewer_comparisons_than_its_square():
    falling = range(100, 0, -1)
    assert comparisons([Site(1.0 + i) for i in falling], 100) < 110
    look_alikes = [Site(1.0, i * TINY) for i in falling]
    assert comparisons(look_alikes, 40) < 700
    assert comparisons(look_alikes, 1) < 100
