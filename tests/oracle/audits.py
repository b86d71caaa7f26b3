"""Audits whose true answers come from exhaustive search in rationals, so that they build no tree."""

import itertools
from typing import Any, NamedTuple
from unittest import mock

import numpy as np

from exactann.oracle import knn, radius
from tests.support.effort import in_rationals


class Neighbour(NamedTuple):
    key: Any
    index: int
    distance: float


def rankings(sites, queries, metric):
    """For each query, every site that it may return, in order."""
    asked = sites if queries is None else queries
    defined = np.flatnonzero(~metric.undefined(sites))
    known = {}
    for row, (query, is_undefined) in enumerate(zip(map(tuple, asked.values), metric.undefined(asked), strict=True)):
        if query not in known:
            keys = [] if is_undefined else metric.exact_keys(sites.take(defined), asked.take([row] * len(defined)))
            ranked = sorted(zip(keys, defined.tolist(), strict=False))
            known[query] = [Neighbour(key, index, metric.reported(key)) for key, index in ranked]
        yield [found for found in known[query] if queries is not None or found.index != row]


def exhaustive_knn(sites, queries, k, metric, skip_zeros=False, workers=1):
    assert k > 0
    padding = [Neighbour(None, len(sites), metric.missing)] * k
    rows = [(row + padding)[:k] for row in rankings(sites, queries, metric)]
    distances = np.array([[found.distance for found in row] for row in rows])
    return distances, np.array([[found.index for found in row] for row in rows])


def exhaustive_within(sites, queries, radii, metric, workers=1):
    ranked = list(rankings(sites, queries, metric))
    inside = []
    each = radii.take(radii.places(np.arange(len(ranked))))
    for row, length, is_infinite in zip(ranked, each.rationals(), each.infinite, strict=True):
        limit = None if is_infinite else metric.radius_key(length)
        inside.append([found for found in row if limit is None or found.key <= limit])
    flat = list(itertools.chain.from_iterable(inside))
    indices = np.array([found.index for found in flat], np.intp)
    return np.cumsum([0, *map(len, inside)]), indices, np.array([found.distance for found in flat])


def audit(*arguments, **options):
    with in_rationals(), mock.patch.object(knn, "knn", exhaustive_knn):
        return knn.audit(*arguments, **options)


def audit_radius(*arguments, **options):
    with in_rationals(), mock.patch.object(radius, "within", exhaustive_within):
        return radius.audit_radius(*arguments, **options)
