"""The walking indexes' promise on hundreds of sites, at queries that are as hard as can be found, by brute force.

A walk from the top level seldom meets a wrong list, so these tests start one at every site.
"""

from fractions import Fraction

import numpy as np
import pytest
from scipy.spatial import Voronoi

import exactann as ea
from tests.clarkson.reference import fails_at

RANDOM = np.random.default_rng(0)


def rings(count, top):
    angles = np.arange(count) * 2 * np.pi / count
    ring = np.column_stack([np.cos(angles), np.sin(angles)])
    return np.vstack([[0, 0], *(ring * 2.0**k for k in range(top + 1))])


# All are whole numbers below 2²², so that doubles hold every square below exactly.
SITES = {
    "uniform, 2-D": RANDOM.integers(0, 2**16, (300, 2)),
    "uniform, 3-D": RANDOM.integers(0, 2**16, (200, 3)),
    "uniform, 4-D": RANDOM.integers(0, 2**16, (40, 4)),
    "grid": np.indices((18, 18)).reshape(2, -1).T * 90,
    "clusters": RANDOM.integers(0, 2**16, (8, 2)).repeat(40, axis=0) + RANDOM.integers(0, 200, (320, 2)),
    "rings": np.round(rings(16, 10) * 64).astype(int),
}


def hard_queries(points, lists, eps):
    """For each site, points along many rays at which its list only just offers no move, and Voronoi corners."""
    weight, d = 1 - 1 / (1 + float(eps) / 2) ** 2, points.shape[1]
    corners = np.round(Voronoi(points, qhull_options="QJ").vertices[:300])
    for s, members in enumerate(lists):
        offsets, rays = points[members] - points[s], np.random.default_rng(s).normal(size=(16 * (d - 1) ** 2, d))
        rays /= np.linalg.norm(rays, axis=1, keepdims=True)
        along, squares = rays @ offsets.T, (offsets**2).sum(axis=1)
        with np.errstate(invalid="ignore", divide="ignore"):
            root = np.sqrt(along**2 - weight * squares)
            edges = np.stack([squares / (along + root) * 0.999, squares / (along - root) * 1.001])
        queries = np.round(points[s] + (edges[..., None] * rays[:, None]).reshape(-1, d))
        queries = np.vstack([queries, corners, points])
        yield s, queries[(np.abs(queries) < 2**20).all(axis=1)]


def squares(queries, points):
    return (queries**2).sum(axis=1)[:, None] - 2 * queries @ points.T + (points**2).sum(axis=1)


def stuck_too_far(points, lists, eps):
    """The sites at which a walk can end farther than it may."""
    (a, b), (c, e) = (((1 + factor) ** 2).as_integer_ratio() for factor in (eps / 2, eps))
    failing, points = [], points.astype(float)
    for s, queries in hard_queries(points, lists, eps):
        here = squares(queries, points[[s]])[:, 0]
        stuck = a * squares(queries, points[lists[s]]).min(axis=1) >= b * here
        if (e * here[stuck] > c * squares(queries[stuck], points).min(axis=1)).any():
            failing.append(s)
    return failing


@pytest.mark.parametrize("eps", [Fraction(0), Fraction(1, 4), Fraction(1)], ids=str)
@pytest.mark.parametrize("name", SITES)
def test_no_walk_is_stuck_too_far_and_the_test_would_see_it(name, eps):
    points = np.unique(SITES[name], axis=0)
    lists = (ea.ClarksonIndex(points, eps) if eps else ea.DelaunayWalk(points)).lists
    assert stuck_too_far(points, lists, eps) == []
    assert np.mean(list(map(len, lists))) < 0.8 * len(points)

    damaged = [members[: s % 3] + members[s % 3 + 1 :] if s % 4 == 0 else members for s, members in enumerate(lists)]
    caught = stuck_too_far(points, damaged, eps)
    assert len(caught) > len(points) / 16
    verdict = ea.certify_lists(points, damaged, eps)
    assert verdict.site <= caught[0]
    kept = points[damaged[verdict.site]]
    assert fails_at(verdict.witness, points[verdict.site], kept, points[verdict.better], eps, eps / 2)


def test_answers_on_thousands_of_sites_use_the_factor_and_keep_to_it():
    points, queries = RANDOM.integers(0, 2**16, (3000, 2)), RANDOM.integers(-(2**14), 5 * 2**14, (3000, 2))
    index, table = ea.ClarksonIndex(points, "1/2"), squares(queries, points)
    found, nearest = table[np.arange(len(queries)), index.query(queries)[1]], table.min(axis=1)
    assert (4 * found <= 9 * nearest).all() and (found > nearest).any()
    assert np.mean([index.trace(q).cost for q in queries[:20]]) < len(points) / 5


def test_a_step_over_slices_costs_the_same_at_any_spread():
    """The centre of rings of doubling radius has a list that grows with their number. Its slices do not."""
    tested, lengths = [], []
    for top in (7, 21):
        points = rings(6, top)
        index = ea.ClarksonIndex(points, "1/2", method="slices", workers=1)
        whole = type(index)._restore(index.points, index._state() | {"method": "greedy"})
        queries = np.vstack([RANDOM.normal(size=(40, 2)) * 2 ** RANDOM.uniform(-3, top + 3, (40, 1)), points[:9] * 2])
        traces = [index.trace(q) for q in queries]
        for q, trace in zip(queries, traces, strict=True):
            assert [step.move for step in trace.steps] == [step.move for step in whole.trace(q).steps]
        assert index.query(queries)[1].tolist() == [trace.steps[-1].site for trace in traces]
        tested.append(max(step.tested for trace in traces for step in trace.steps))
        lengths.append(max(map(len, index.lists)))
    assert tested[1] <= 1.2 * tested[0] and lengths[1] > 2 * lengths[0]
