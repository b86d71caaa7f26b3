"""Searches that are right or have a planted bug, and helpers that run a check on them."""

from fractions import Fraction

import numpy as np
import pytest

import exactann as ea
from tests.brute import ranked

DOUBLES = {"tolerance": "float64"}


def exact(points, queries, k):
    return ea.knn(points, queries, k, workers=1)[1]


def exact_ball(points, queries, radius):
    return ea.KDTree(points).query_ball_point(queries, radius)


def squares(points, queries):
    with np.errstate(all="ignore"):
        return ((queries[:, None] - points) ** 2).sum(axis=2)


def direct(points, queries, k):
    return np.argsort(squares(points, queries), axis=1)[:, :k]


def direct_ball(points, queries, radius):
    with np.errstate(all="ignore"):
        return [np.flatnonzero(row <= points.dtype.type(radius) ** 2) for row in squares(points, queries)]


def float32_cast(points, queries, k):
    with np.errstate(all="ignore"):
        return direct(points.astype(np.float32), queries.astype(np.float32), k)


def norm_expansion(points, queries, k):
    return np.argsort((points**2).sum(axis=1) - 2 * queries @ points.T, axis=1)[:, :k]


def kd_search(points, queries, k, eps_factor=1.0):
    """Median splits down to leaves of 16. With eps_factor > 1, it gives up on a far side too soon."""

    def visit(rows, query, best):
        if len(rows) <= 16:
            return sorted(best + list(zip(squares(points[rows], query[None])[0], rows, strict=True)))[:k]
        axis = np.ptp(points[rows], axis=0).argmax()
        halves = np.array_split(rows[np.argsort(points[rows, axis])], 2)
        gap = query[axis] - points[halves[1][0], axis]
        best = visit(halves[int(gap >= 0)], query, best)
        return visit(halves[int(gap < 0)], query, best) if len(best) < k or gap**2 * eps_factor < best[-1][0] else best

    return [[i for _, i in visit(np.arange(len(points)), query, [])] for query in queries]


def eager_prune(points, queries, k):
    return kd_search(points, queries, k, eps_factor=1 + 1e-9)


def dropped_duplicate(points, queries, k):
    kept = np.unique(points, axis=0, return_index=True)[1]
    return kept[exact(points[kept], queries, min(k, len(kept)))]


def absolute_epsilon(points, queries, k):
    return np.argsort(np.round(squares(points, queries), 12), axis=1, kind="stable")[:, :k]


def unsorted(points, queries, k):
    return np.sort(exact(points, queries, k), axis=1)


def zero_padding(points, queries, k):
    return exact(points, queries, k) % len(points)


def skips_a_coincident_point(points, queries, k):
    distances, indices = ea.knn(points, queries, k + 1)
    return np.where(distances[:, :1] == 0, indices[:, 1:], indices[:, :-1])


def lost_past_a_full_leaf(points, queries, k):
    return exact(points[:64], queries, k)


def open_ball(points, queries, radius):
    return [[i for square, i in row if square < Fraction(radius) ** 2] for row in ranked(points, queries)]


def padded_radius(points, queries, radius):
    return exact_ball(points, queries, radius * (1 + 1e-12))


def squared_radius(points, queries, radius):
    return exact_ball(points, queries, radius**0.5)


def failure(check, search, **options):
    with pytest.raises(AssertionError, match="The search fails") as caught:
        check(search, **options)
    return str(caught.value)


def paste(message, **names):
    """Define the printed test among `names`, and run it."""
    exec(message[message.index("def test_") :], names)
    next(value for name, value in names.items() if name.startswith("test_"))()


def moves_only_by_a_margin(points, queries, k):
    def nearest(row):
        best = 0
        for index, square in enumerate(row):
            if square < row[best] - 1e-12:
                best = index
        return [best]

    return [nearest(row) for row in squares(points, queries).tolist()]


def ball_with_a_margin(points, queries, radius):
    return [np.flatnonzero(row <= radius**2 + 1e-12) for row in squares(points, queries)]


def stable(points, queries, k):
    return np.argsort(squares(points, queries), axis=1, kind="stable")[:, :k]
