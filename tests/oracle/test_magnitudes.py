"""Audits pass right answers and fail wrong ones, under every metric, at any sizes that doubles can have.

The truth comes from whole numbers alone. Each wrong answer differs from a right one in a single point, and the audit
must name that point. To try more cases, set EXACTANN_SEEDS to a range such as 100:500.
"""

import math
from fractions import Fraction

import numpy as np
import pytest

import exactann as ea
from tests import brute
from tests.search.test_magnitudes import LARGEST, SEEDS, Globe, Norm, dot, draw_points, draw_size, ranked


def faults(report):
    return sorted((fault.query, fault.kind, fault.returned, fault.better) for fault in report.faults)


def assert_balls_are_judged(rng, points, queries, truth, **metric):
    rows = ranked(truth, points, queries)
    on_a_site = float(rng.choice(ea.knn(points, queries, len(points), **metric).distances.ravel()))
    for radius in (draw_size(rng), draw_size(rng), on_a_site, math.nextafter(on_a_site, 0), 0.0, LARGEST):
        limit = truth.of_length(radius)
        for closed in (True, False):
            inside = [[i for size, i in row if size < limit or (closed and size == limit)] for row in rows]
            outside = [[i for _, i in row[len(ball) :]] for row, ball in zip(rows, inside, strict=True)]
            assert ea.audit_radius(points, queries, radius, inside, closed=closed, **metric).ok

            # Swap the two points that are closest to each sphere: the last one in, and the first one out.
            swapped = [ball[:-1] + others[:1] for ball, others in zip(inside, outside, strict=True)]
            wanted = [(query, "missing", None, ball[-1]) for query, ball in enumerate(inside) if ball]
            wanted += [(query, "wrong neighbour", others[0], None) for query, others in enumerate(outside) if others]
            assert faults(ea.audit_radius(points, queries, radius, swapped, closed=closed, **metric)) == sorted(wanted)
    assert_ranks_are_judged(points, queries, rows, **metric)


def assert_ranks_are_judged(points, queries, rows, **metric):
    """The second nearest point is a right answer for k = 1 only if it ties with the nearest."""
    assert ea.audit(points, queries, [[i for _, i in row] for row in rows], **metric).ok
    report = ea.audit(points, queries, [row[1][1] for row in rows], **metric)
    wrong = [query for query, row in enumerate(rows) if row[0][0] != row[1][0]]
    assert faults(report) == [(query, "wrong neighbour", rows[query][1][1], rows[query][0][1]) for query in wrong]


@pytest.mark.parametrize("seed", SEEDS[::2])
@pytest.mark.parametrize("in_box", [False, True], ids=["open", "box"])
@pytest.mark.parametrize("p", [1, 1.5, 2, 3, math.inf])
def test_norms(p, in_box, seed):
    rng = np.random.default_rng([1, seed, in_box, int(min(2 * p, 9))])
    boxsize = [draw_size(rng), draw_size(rng) * rng.integers(2)] if in_box else None
    points, queries = draw_points(rng, 40, 2), draw_points(rng, 3, 2)
    assert_balls_are_judged(rng, points, queries, Norm(p, boxsize), metric="minkowski", p=p, boxsize=boxsize)


@pytest.mark.parametrize("seed", SEEDS[::8])
@pytest.mark.parametrize("metric", ["haversine", "great_circle"])
def test_the_globe(metric, seed):
    rng = np.random.default_rng([1, seed, len(metric)])
    points, queries = draw_points(rng, 20, 2), draw_points(rng, 2, 2)
    for some in (points, queries) if metric == "great_circle" else ():
        some[:, 0] = np.fmod(some[:, 0], 90)
    assert_balls_are_judged(rng, points, queries, Globe(metric == "great_circle"), metric=metric)


class Angles:
    """Its sizes are −cos·|cos|, which rises with the distance 1 − cos."""

    def of_length(self, length):
        cosine = 1 - Fraction(length)
        return -cosine * abs(cosine)

    def place(self, point):
        return point

    def between(self, a, b):
        return -dot(a, b) * abs(dot(a, b)) / dot(a, a) / dot(b, b)


@pytest.mark.parametrize("seed", SEEDS[::2])
def test_cosine_and_inner_product(seed):
    rng = np.random.default_rng([1, seed])
    points, queries = (some[some.any(axis=1)] for some in (draw_points(rng, 40, 5), draw_points(rng, 4, 5)))
    assert_balls_are_judged(rng, points, queries, Angles(), metric="cosine")
    sites = brute.rows(points)
    rows = [sorted((-dot(site, query), i) for i, site in enumerate(sites)) for query in brute.rows(queries)]
    assert_ranks_are_judged(points, queries, rows, metric="inner_product")


@pytest.mark.parametrize("tolerance", [None, "float64"])
@pytest.mark.parametrize("p", [1, 1.5, 2, 3, math.inf])
def test_tiny_points_are_not_in_a_ball_that_stops_short_of_them(p, tolerance):
    """The radius is over 2^1000 in the units of these points. They are at least 4 − 10⁻³⁰⁵ from each query."""
    points, queries = np.random.default_rng(0).random((200, 2)) * 1e-305, np.zeros((50, 2)) + np.array([3, 4])
    terms = {"p": p, "tolerance": tolerance}
    assert ea.audit_radius(points, queries, Fraction(39, 10), [[]] * 50, **terms).ok
    assert ea.audit_radius(points, queries, 7, [range(200)] * 50, **terms).ok
    assert ea.audit_radius(points, queries, 3.9, [range(200)] * 50, **terms).kinds == {"wrong neighbour": 10_000}
    assert ea.audit_radius(points, queries, 8, [[]] * 50, **terms).kinds == {"missing": 10_000}
