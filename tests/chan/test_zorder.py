"""`ZOrderIndex` tries a query's true neighbours in each order, and is sure of one only if an empty cell shows it."""

import itertools
import math
from fractions import Fraction
from unittest import mock

import numpy as np
import pytest
from gmpy2 import mpq

import exactann as ea
from exactann.arithmetic.numbers import round_up
from exactann.chan import formulas, zorder
from exactann.chan.steps import ExactSearch
from exactann.points.convert import as_points
from tests import brute, hard
from tests.chan.interpreted import assert_within, nests, plain_index, rationals

TINY = Fraction(1, 2**80)
SITES = nests(1, 2, 9)
QUERIES = [*nests(2, 2, 4), *SITES[:3], [-99, -99], [99, 99]]


def interleaved(point):
    """The Morton key of a point whose coordinates are from 0 to 4, to 40 binary places."""
    words = [f"{int(x * 2**40):042b}" for x in point]
    return "".join(itertools.chain(*zip(*words, strict=True)))


def is_certain(index, best, rival, q=None):
    """For a site at the rms `best` in the scaled cube, when no other neighbour is below the rms `rival`."""
    query = index._place(as_points([q or [0] * index.m]), 1)
    return index._certain(query, np.arange(1), np.array([index.m * best**2]), np.array([index.m * rival**2]))[0]


def assert_right(sites, queries):
    index = zorder.ZOrderIndex(sites)
    assert_within(index.squared_factor, sites, queries, index.query(queries)[1])
    return index


def test_fifty_dimensions():
    """A site is planted so near each query that no other is within the factor."""
    rng = np.random.default_rng(0)
    points = rng.random((1500, 50))
    queries = points[:200] + rng.normal(size=(200, 50)) * 10.0 ** rng.uniform(-16, -3.7, (200, 1))
    index = ea.ZOrderIndex(points)
    assert (index.shifts, index.squared_factor) == (51, 4 * 51**2 * 50)
    assert index.query(queries)[1].tolist() == list(range(200))
    assert len((trace := index.trace(queries[0] + 0.01)).steps) == 51
    assert trace.cost <= 51 * (math.log2(1500) + 5)
    assert "_rational_copy" not in vars(index)


def test_the_shifts_are_needed():
    """Each query's site is just across a cut that one of the orders makes early."""
    rng = np.random.default_rng(0)
    points, queries = rng.random((20_000, 2)), rng.random((4000, 2))
    points = np.vstack([points, queries + rng.normal(size=(4000, 2)) * 1e-4])
    index, least = ea.ZOrderIndex(points), ea.KDTree(points).query(queries)[0]
    assert (index.query(queries)[0] ** 2 <= 72 * least**2).all()
    alone = [index.trace(q).steps[0][1:] for q in queries[:600]]
    squares = [min(((points[i] - q) ** 2).sum() for i in pair if i) for pair, q in zip(alone, queries, strict=False)]
    assert (squares > 72 * least[:600] ** 2).any()


def test_a_grids_ties_stay_in_doubles(small_jobs):
    points = np.array(list(itertools.product(range(17), repeat=2)))
    index = ea.ZOrderIndex(points)
    hard.assert_within(72, points, points[::9] + 0.5, index.query(points[::9] + 0.5))
    assert "_rational_copy" not in vars(index)


@plain_index()
def test_the_sites_are_scaled_into_a_cube_of_side_a_quarter():
    for extent, kind in itertools.product((0.0, 2.0**-1060, 2.0**-40, 0.999, 1.0, 1023.0), (np.array, rationals)):
        points = zorder.Orders(kind([[0.0, -extent], [extent / 8, 0.0], [0.0, 0.0]]), np.arange(3)).points
        assert points.min(axis=0).tolist() == [0, 0]
        assert points.max() <= 0.25


@plain_index()
def test_a_query_tries_its_neighbours_in_each_order():
    orders = zorder.Orders(rationals(SITES), labels=np.arange(len(SITES)) + 100)
    for q, width in itertools.product(QUERIES, (1, 2)):
        with mock.patch.object(zorder, "z_compare", wraps=zorder.z_compare) as z_compare:
            found = orders.neighbours(rationals([q]), width)
        [scaled], tried = orders._scaled(rationals([q])), []
        for number, shift in enumerate(orders.shifts):
            keys = [interleaved(p + shift) for p in orders.points]
            order = sorted(range(len(keys)), key=keys.__getitem__)
            before = [i for i in order if keys[i] < interleaved(scaled + shift)]
            after = order[len(before) :]
            tried += before[-width:] + after[:width]
            step = orders.step(number, found.places[number])
            assert step == (number, before[-1] + 100 if before else None, after[0] + 100 if after else None)
        squares = {i + 100: brute.squared(orders.points[i], scaled) for i in tried}
        assert found.best[0] == squares.pop(found.sites[0]) <= found.second[0]
        assert found.second[0] == min(squares.values(), default=math.inf)
        assert found.cost == z_compare.call_count + len(tried)


@plain_index()
def test_in_rationals_a_lone_site_is_measured_exactly_from_any_distance():
    orders = zorder.Orders(rationals([[3]]), labels=np.arange(1))
    for gap in (1, 3**200):
        assert orders.neighbours(rationals([[3 + gap]]), 1).best[0] == (gap * orders.scale) ** 2


@plain_index()
def test_a_site_is_certain_only_within_twice_the_side_of_a_cell_that_must_be_empty():
    """No site shares with the query a cell whose side is clearly below the rival's rms."""
    ulps = 2.0**-50  # within the error of an rms
    for d, side in itertools.product((1, 4), (2.0**-30, 2.0**-3)):
        index = zorder.ZOrderIndex([[0] * d, [1] * d])
        assert is_certain(index, best=1.9 * side, rival=1.1 * side)
        assert not is_certain(index, best=2 * side - ulps, rival=1.9 * side)
        assert not is_certain(index, best=1.1 * side, rival=side + ulps)


@plain_index()
def test_a_rival_within_rounding_of_the_query_leaves_no_cell_empty():
    index = zorder.ZOrderIndex([[0], [1]])
    no_side = -formulas.empty_side(0, round_up(formulas.zorder_error(1, mpq(0))))
    for rival in (0.0, no_side / 2, no_side):
        assert not is_certain(index, rival, rival)


@plain_index()
def test_any_site_is_certain_only_for_a_query_far_from_the_cube():
    """At an rms of 1/4, the query may lie on a site at the opposite corner."""
    index = zorder.ZOrderIndex([[0, 0], [1, 1]])
    assert not is_certain(index, best=0.25, rival=0.0)
    assert is_certain(index, best=1.0, rival=0.0)
    assert is_certain(index, best=2.0**90, rival=2.0**90)


@plain_index()
def test_the_error_of_inexact_sites_or_queries_is_allowed_for():
    """Near 2^30, a double may be off by 2^-23. A site that seems to be that near may be far nearer or farther."""
    index = zorder.ZOrderIndex([[2.0**30], [2.0**30 + 1]])
    blur = 2.0**-23 * index._compiled.scale
    assert is_certain(index, blur, blur, q=[2.0**30])
    assert not is_certain(index, blur, blur, q=[2**30 + Fraction(1, 3)])
    outlying = [[1e30], [2e30]]  # these keep the frame from centring on the bulk
    index = zorder.ZOrderIndex([[2**30 + Fraction(1, 3) + TINY], [2**30 + 1], *outlying])
    blur = float(2**-23 * index._compiled.scale / index._sites.frame.unit)
    assert not is_certain(index, blur, blur)


@plain_index()
def test_a_site_stands_alone_only_if_none_is_hidden_behind_it():
    """In doubles the last two sites and the first query are one point, and the farther site sorts first."""
    sites = [[0], [-7], [5], [-3], [9], [1 + 999 * TINY], [1 + TINY]]
    assert assert_right(sites, [[1]])._rational_copy is not None
    assert assert_right(sites, [[5 + TINY], [-3 - TINY]])._rational_copy is None


@plain_index()
def test_each_site_of_the_bulk_is_sorted_and_ordinary_queries_stay_in_doubles():
    index = assert_right(SITES, [[x + 0.001, y] for x, y in SITES] + [[1e200, 0]])
    assert index._compiled.points.dtype == float
    assert index._rational_copy is None


@plain_index()
def test_an_outlying_query_finds_an_outlying_site():
    index = assert_right([*SITES, [1e30, 0]], [[1e30, 1], [0, 0]])
    assert index._compiled.labels.tolist() == list(range(len(SITES)))
    assert index.trace([1e30, 1]).steps[-1] == ExactSearch(len(SITES))


@plain_index()
def test_sites_too_large_for_the_orders_in_doubles_are_told_apart():
    """The tiny site keeps the frame from scaling the others down."""
    sites = [[1e-300], *([x * 1e300] for x in range(1, 12))]
    assert_right(sites, [[7.001e300], [2.001e300]])


@pytest.mark.parametrize("d", [4, 9, 70])
@pytest.mark.parametrize("spread", [0, 40])
def test_keys_change_no_place_in_any_order(d, spread):
    """Queries outside the sites' box, or off their flat, leave the sites at cuts that the keys lack."""
    rng = np.random.default_rng(d)
    points = rng.integers(0, 9, (300, d)) * 2.0 ** rng.integers(-spread, 1, (300, 1))
    points[:, 1] = 4
    queries = np.vstack([points[:20], points[:20] + rng.normal(size=(20, d)) / 99, rng.normal(size=(20, d)) * 99])
    keyed, plain = (zorder.Orders(points, np.arange(300)) for _ in range(2))
    plain.keys = plain.keys._replace(of_sites=np.empty((len(plain.shifts), 0), np.int64))
    assert (np.diff(keyed.keys.of_sites) >= 0).all()
    assert spread or len(np.unique(keyed.keys.of_sites[0])) > 200
    for q in queries[:, None]:
        found, expected = keyed.neighbours(q, 1), plain.neighbours(q, 1)
        assert (found.places.tolist(), found.sites[0]) == (expected.places.tolist(), expected.sites[0])
        assert found.cost <= len(keyed.shifts) * (2 * math.ceil(math.log2(301)) + 4)
