"""The rule by which one entry of a list covers a rival, in plain distances, and graphs to try it on."""

import math

from exactann.clarkson.containment import all_pairs
from exactann.points.convert import as_points
from exactann.points.ragged import Ragged
from exactann.runtime.executor import Executor
from tests.brute import exact, rows, squared


def covering_of(points, lists):
    """Lists that are left out are empty."""
    padded = [*lists, *[[]] * (len(points) - len(lists))]
    return all_pairs.Covering(as_points(points), Ragged.of(padded), Executor(1, None, math.inf))


def covers(s, t, b, eps, step):
    """Whether |b−t| + |t−s|/(1+eps) ≤ |b−s|/(1+step); or with no eps, |b−t| < |b−s|/(1+step)."""
    gap, far = squared(b, t), squared(b, s) / (1 + exact(step)) ** 2
    if eps is None:
        return gap < far
    near = squared(t, s) / (1 + exact(eps)) ** 2
    return t != s and near <= far and gap <= near + far and 4 * near * far <= (near + far - gap) ** 2


def open_pairs(points, lists, eps, step):
    """Each site and point elsewhere that no entry of the site's list covers."""
    points = rows(points)
    return {
        (s, b)
        for s, members in enumerate(lists)
        for b, rival in enumerate(points)
        if rival != points[s] and not any(covers(points[s], points[t], rival, eps, step) for t in members)
    }
