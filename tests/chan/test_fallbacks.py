"""A site that doubles are unsure of is never the answer unchecked: each doubtful query takes one of the fallbacks."""

import itertools

import numpy as np
from gmpy2 import mpq

from exactann.chan import base
from exactann.chan.base import MAX_BYTES, MemoryBudget
from exactann.chan.steps import ExactSearch
from exactann.points.convert import as_points
from tests import brute
from tests.chan.near_indexes import plain_index

SITES = [[0, 0], [8, 0], [0, 8], [8, 8]]


class Guessing(base.FilteredIndex):
    """In doubles it guesses site 0, and is sure only at (1, 1). It can isolate only the queries with x = 7."""

    def __init__(self, sites, eps=0, max_bytes=MAX_BYTES):
        self._promise(mpq(eps))
        self._budget = MemoryBudget(max_bytes)
        self._install(as_points(sites))
        self._compiled = "doubles"

    def _attempt(self, queries, asked, exact, journal):
        rows = queries.points(asked).rationals()
        arithmetic = self._structure(exact)
        if journal:
            journal.steps.append(arithmetic)
        if arithmetic == "doubles":
            return base.Attempt(np.zeros(len(asked), np.intp), sure=(rows == 1).all(axis=1))
        nearest = [ranking[0][1] for ranking in brute.ranked(self.points.rationals(), rows)]
        return base.Attempt(np.array(nearest), sure=np.ones(len(asked), bool))

    def _isolate(self, queries, asked, found, journal):
        isolated = asked[queries.high[0, asked] == 7]
        if journal:
            journal.steps.append("isolation")
        return base.Proposal(isolated.repeat(self.n), np.tile(np.arange(self.n), len(isolated)))

    def _build_rational_copy(self):
        return "rationals"

    def _rational_copy_bytes(self, sample):
        return 0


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


def test_only_the_plain_euclidean_distance_is_accepted():
    for metric, p, boxsize in itertools.product(("euclidean", "minkowski", "cosine"), (None, 1, 2, 3), (None, 1)):
        try:
            base.euclidean_points([[0]], "BBDTree", metric, p, boxsize)
        except ValueError:
            accepted = False
        else:
            accepted = True
        assert accepted == (metric != "cosine" and p not in (1, 3) and not boxsize)
