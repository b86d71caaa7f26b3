"""The k nearest on one machine, by the tree or by the scan. The choice between them never changes an answer."""

import math
import os
from functools import partial

import numpy as np

from exactann.metrics.answer import Answer, blank_answer, leave_out_selves
from exactann.metrics.base import Metric
from exactann.metrics.radii import Radii
from exactann.points.meaning import NO_MEANING
from exactann.points.pointset import Points
from exactann.runtime.executor import stopwatch
from exactann.runtime.jit import repays_compiling
from exactann.search.kdtree import searches
from exactann.search.kdtree.batch import QueryBatch
from exactann.search.kdtree.store import Numbering, SiteStore, present

_SAMPLE = 16  # queries
_FEW_AXES = 6  # up to here, building the tree costs little more than reading the points
_FEW_AXES_ONCE_BUILT = 10


def k_nearest(
    sites: Points | SiteStore,
    queries: Points | None,
    k: int,
    metric: Metric,
    workers: int | None,
    radius: Radii | None = None,
) -> Answer:
    """Each query's k nearest sites. Without queries, each site asks and is left out of its own answer."""
    if isinstance(sites, SiteStore) and sites.is_changing:
        return searches.k_nearest_in_tree(QueryBatch.of(metric, sites, queries, "nearest", workers), k, 0, radius, True)
    held = sites.cloud if isinstance(sites, SiteStore) else sites
    n, wanted = len(held), k + (queries is None)
    m = n if queries is None else len(queries)
    if isinstance(sites, SiteStore):
        by_tree = not scan_is_faster(sites, queries, wanted, metric)
    else:
        by_tree = metric.is_spatial and (not metric.can_scan or suits_tree(n, m, held.d, k))
    if by_tree:
        searched = sites if isinstance(sites, SiteStore) else SiteStore(metric.cloud(sites))
        answer = searches.k_nearest_in_tree(
            QueryBatch.of(metric, searched, queries, "nearest", workers), wanted, 0, radius, True
        )
    else:
        points = sites.cloud.points() if isinstance(sites, SiteStore) else sites
        asked = points if queries is None else queries
        answer = scanned(points, asked, wanted, metric, workers)
        if radius is not None:
            searches.drop_outside(answer, n, radius, True, partial(metric.pairs, points, asked))
    return leave_out_selves(answer) if queries is None else answer


def scanned(sites: Points, queries: Points, k: int, metric: Metric, workers: int | None) -> Answer:
    answer = blank_answer(len(queries), k, len(sites), metric.missing)
    seconds = len(queries) * len(sites) * sites.d * metric.seconds_per_coordinate
    if repays_compiling(("scan", type(metric)), seconds):
        from exactann.search.scan.scan import scan

        scan(sites, queries, metric, answer, workers)
    elif seconds:
        pairs = metric.pairs(sites, queries, *np.indices((len(queries), len(sites))).reshape(2, -1))
        pairs.compiled = False
        pairs.write_nearest(answer)
    return answer


def searched_rows(points: Points, metric: Metric, name: str, skip_zeros: bool = False) -> tuple[Points, Numbering]:
    """The rows that take part in a search. With `skip_zeros`, a point for which the metric is undefined is absent."""
    if skip_zeros and not metric.is_spatial:
        return present(without_undefined(points, metric))
    metric.check(points, name)
    return present(points)


def without_undefined(points: Points, metric: Metric) -> Points:
    return points.described(points.meaning, points.absent | metric.undefined(points.described(NO_MEANING)))


def scan_is_faster(sites: SiteStore, queries: Points | None, k: int, metric: Metric) -> bool:
    """Whether to scan although there is a tree. Real points may fill few of their axes, so a few queries are timed."""
    n, d = len(sites.cloud), sites.cloud.d
    m = n if queries is None else len(queries)
    if d <= _FEW_AXES_ONCE_BUILT or m < 8 * _SAMPLE or not metric.can_scan or sites.is_changing:
        return False
    if suits_tree(n, m, d, k, built=True):
        return False
    rows = np.arange(_SAMPLE) * (m // _SAMPLE)
    sample = sites.cloud.points(rows) if queries is None else queries.take(rows)
    batch = QueryBatch.of(metric, sites, sample, "nearest", 1)
    searches.k_nearest_in_tree(batch, k)  # a large batch would find the tree in the cache, as the second run does
    with stopwatch() as seconds:
        searches.k_nearest_in_tree(batch, k)
        return seconds() * m / _SAMPLE > _scan_nanoseconds(n, m, d, k) * 1e-9


def _scan_nanoseconds(n: int, m: int, d: int, k: int) -> float:
    return n * (d + 12) * (1.5 + 0.012 * m) + 500 * m * k


def suits_tree(n: int, m: int, d: int, k: int, built: bool = False) -> bool:
    """Whether a copy of the sites fits in memory, and a tree is likely to be the faster."""
    if not built and 8 * n * (d + 2) > _memory() // 4:
        return False
    if d <= _FEW_AXES:
        return True
    # Nanoseconds, fitted to Gaussian points. Real ones fill fewer axes than they have, so the tree's count is halved.
    visited = min(n, 22 * k**0.7 * 1.55 ** min(d, 64))
    tree = (0 if built else 0.2 * n * d * math.log2(n + 1)) + 1.2 * m * visited * d
    return tree < _scan_nanoseconds(n, m, d, k)


def _memory() -> int:
    return os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") if hasattr(os, "sysconf") else 2**34
