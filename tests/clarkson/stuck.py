"""Clarkson's code as plain Python, and independent judges of its verdicts: the checker, and plain distances."""

import contextlib
import tempfile
from pathlib import Path
from unittest import mock

import numpy as np
from gmpy2 import mpq

from exactann.checker import verify_containment
from exactann.clarkson import certify
from exactann.clarkson import verdict as containment
from exactann.clarkson.containment import cutting_planes, single_rival, sites
from exactann.points.convert import as_points
from exactann.points.ragged import Ragged
from tests.brute import ranked
from tests.clarkson.reference import fails_at
from tests.support.interpreted import interpreted, stale_memory

HALF = mpq(1, 2)
HAIR = mpq(1, 2**80)  # lost in one double, and held by two
LONG = 1 + mpq(1, 2**70) + mpq(1, 2**140)  # lost in two doubles


class Exhaustive:
    """In place of `KDTree`, which has tests of its own and is slow as plain Python."""

    def __init__(self, points):
        self.points = points.rationals()

    def query(self, queries, ranks):
        orders = ranked(self.points, as_points(queries).rationals())
        missing = len(self.points)
        found = [[order[rank - 1][1] if rank <= missing else missing for rank in ranks] for order in orders]
        assert min(ranks, default=1) >= 1
        return None, np.array(found, np.intp)


@contextlib.contextmanager
def uncompiled():
    """`interpreted`, with small polytopes, an exhaustive search, and no help from HiGHS."""
    with (
        interpreted(),
        mock.patch.object(sites, "KDTree", Exhaustive),
        mock.patch.object(single_rival, "multipliers", lambda *_: None),
        mock.patch.object(
            cutting_planes, "_JUST_OVER_ONE", np.float64(cutting_planes._JUST_OVER_ONE)
        ),  # it is divided by 0
        stale_memory(77, 77),
        mock.patch.object(cutting_planes, "_FIRST_ROWS", min(cutting_planes._FIRST_ROWS, 64)),
        mock.patch.object(cutting_planes, "_FIRST_VERTICES", min(cutting_planes._FIRST_VERTICES, 512)),
    ):
        yield


def exact_rows(points):
    return [[mpq(x) for x in point] for point in points]


def sites_of(points):
    """Of distinct points."""
    return sites.Sites(as_points(points), np.arange(len(points)))


def graph_of(points, lists):
    return certify.GivenLists(as_points(points), Ragged.of(lists))


def site_of(points, eps, step, **options):
    """The first of some distinct points."""
    return sites.Site(sites_of(points), 0, mpq(eps), mpq(step), **options)


def is_failure(points, kept, failure, eps, step):
    """Whether the query of a `Failure`, which is measured from the first point, does fail there."""
    q = [s + x for s, x in zip(exact_rows(points)[0], failure.q, strict=True)]
    return fails_at(q, points[0], [points[t] for t in kept], points[failure.better], eps, step)


@contextlib.contextmanager
def saved(certificate):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "proof.cert")
        certificate.save(path)
        yield path


def is_contained(site, kept, others, eps, step):
    """The verdict of `check_containment`, once the checker has passed its proof or rationals its witness."""
    verdict = containment.check_containment(site, kept, others, eps, step)
    if verdict.proved:
        with saved(verdict.certificate) as path:
            claim = verify_containment(site, kept, others, path)
        assert (claim.eps, claim.step) == (eps, step)
    else:
        assert fails_at(verdict.witness, site, kept, others[verdict.better], eps, step)
    return verdict.proved
