"""`PlaneIndex` searches slabs of the right width, and each gives a site that is nearest within its plane."""

import itertools
from fractions import Fraction
from unittest import mock

import numpy as np
import pytest
from gmpy2 import mpq

import exactann as ea
from exactann.chan import planes
from exactann.chan.base import Journal
from tests import brute, hard
from tests.chan.interpreted import assert_within, nests, plain_index

LEAF = 2
# The query is in the box of a leaf whose sites are at 100, and so its hint is. Site 2 is much nearer.
POOR_HINT = [[0, 0, 200], [0, 0, 400], [-54, 0, 300], [-900, 0, 300]]
QUERY = [0, 0, 300]


def parts(v, axis):
    """The squares of the parts of v within the plane of `axis` and the last coordinate axis, and across it."""
    within = mpq(sum(x * u for x, u in zip(v[:-1], axis, strict=True))) ** 2 / sum(u * u for u in axis) + v[-1] ** 2
    return within, sum(x * x for x in v) - within


def in_cone(p, q, axis, sine2):
    v = [a - b for a, b in zip(p, q, strict=True)]
    height = sum(a * b for a, b in zip(v, axis, strict=True))
    return height**2 >= (1 - sine2) * sum(x * x for x in axis) * brute.squared(p, q)


@plain_index(LEAF)
def test_a_slab_offers_a_site_as_near_within_the_plane_as_any_that_it_keeps():
    """The frame of the axis (1, 0) is exact, so there sites lie on the very edge of the slab."""
    sites = np.array(nests(0, 3, 16, levels=3), object)
    for axis in ((1, 0), (-1, 2)):
        slabs = planes.Slabs(sites, axis)
        for q, radius in itertools.product(sites[:6] + np.array([1, 1, -1]), (1, 2, 5)):
            offered = [parts(sites[i] - q, axis) for i in slabs.candidates(q, radius**2, 3 * radius**2, Journal())]
            kept = [within for within, across in (parts(p - q, axis) for p in sites) if across <= radius**2]
            assert all(across <= (2 * radius) ** 2 for _, across in offered)
            assert not kept or min(offered)[0] <= min(kept)


@plain_index(LEAF)
def test_a_cell_larger_than_a_leaf_offers_only_the_site_that_its_diagram_locates():
    for n, expected in ((LEAF, [0, 1]), (LEAF + 1, [1])):
        sites = np.array([[x, x * x] for x in range(n)], object)
        slabs, journal = planes.Slabs(sites, (1,)), Journal()
        assert list(slabs.candidates(sites[1], 0, 0, journal)) == expected
        steps = sum(diagram.locate(*sites[1])[1] for diagram in slabs.diagrams.values())
        assert journal.cost == len(slabs.tree.links) + steps + len(expected)


@plain_index(LEAF)
def test_a_slab_is_given_the_query_unrounded():
    index = planes.PlaneIndex([[0, 0], [1, 1]], 1)
    with mock.patch.object(planes.Slabs, "candidates", return_value=[]) as candidates:
        index.query(["1/3", "1/7"])
    assert candidates.call_args.args[0].tolist() == [mpq(1, 3), mpq(1, 7)]


@plain_index(LEAF)
def test_a_slab_holds_the_nearest_site_and_nothing_that_breaks_the_factor():
    """The hint is as poor as can be in the first case, and is the nearest site itself in the second."""
    for unit in (1, Fraction(3, 10), 2.0**-10):
        index = planes.PlaneIndex([[x * unit for x in p] for p in POOR_HINT], "1/2")
        step = index._sites.frame.unit * index._lattice_step / mpq(unit)
        for q, nearest in ((QUERY, 54), ([-900, 0, 301], 1)):
            with mock.patch.object(planes.Slabs, "candidates", return_value=[]) as candidates:
                index.query([x * unit for x in q])
            _, keep, report, _ = candidates.call_args.args
            assert index._sine2 * nearest**2 <= keep * step**2 <= report * step**2
            assert nearest**2 + report * step**2 <= (1 + index._eps) ** 2 * nearest**2


@plain_index(LEAF)
def test_the_planes_improve_on_a_poor_hint():
    index = planes.PlaneIndex(POOR_HINT, "1/2")
    hint, *steps = index.trace(QUERY).steps
    assert hint.site != 2
    assert 2 in [step.candidate for step in steps]
    assert index.query([QUERY, POOR_HINT[3]])[1].tolist() == [2, 3]


@plain_index(LEAF)
def test_on_a_line_or_in_a_plane_the_answer_is_a_nearest_site():
    for d in (1, 2):
        sites, queries = nests(d, d, 10), [[x + Fraction(1, 3) for x in q] for q in nests(d, d, 16)[10:]]
        index = planes.PlaneIndex(sites, 9)
        assert_within(1, sites, queries, index.query(queries)[1])
        assert (index.axes, index.squared_sine) == (((1, 0)[-d:],), 1)


@plain_index(LEAF)
def test_every_direction_is_near_some_plane():
    index = planes.PlaneIndex(np.zeros((0, 3)), "1/2")
    assert all(axis[-1] == 0 for axis in index.axes)
    for v in itertools.product(range(-4, 5), range(5), [0]):
        assert min(parts(v, axis[:-1])[1] for axis in index.axes) <= index._sine2 * brute.squared(v, (0, 0, 0))


@pytest.mark.parametrize("family", ["grid", "fractions", "lines_and_cone_boundaries", "closer_than_doubles"])
def test_each_plane_is_within_the_factor_of_a_nearest_site_near_it(family):
    points, queries = hard.case(family, 3, 130)
    index, sites = ea.PlaneIndex(points, "1/2"), brute.rows(points)
    for q, truth in zip(brute.rows(queries), brute.ranked(points, queries), strict=True):
        v = [a - b for a, b in zip(sites[truth[0][1]], q, strict=True)]
        planes = [s for s in index.trace(q).steps[1:] if in_cone(v[:2], [0, 0], s.axis[:2], s.squared_sine)]
        assert planes
        assert all(brute.squared(sites[s.candidate], q) <= index.squared_factor * truth[0][0] for s in planes)
