"""The k nearest on one machine, by the tree or by the scan. The choice between them never changes an answer."""

import math
import os

import numpy as np

from exactann.metrics.metric import EUCLIDEAN, Metric
from exactann.metrics.pairs import Answer, blank_answer
from exactann.points.cloud import Cloud
from exactann.points.pointset import Points
from exactann.search.kdtree.batch import Batch
from exactann.search.kdtree.build import Tree

_FEW_AXES = 6  # up to here, building the tree costs little more than reading the points


def nearest(sites: Points | Tree, queries: Points | None, k: int, metric: Metric, workers: int) -> Answer:
    """Each query's k nearest sites. Without queries, each site asks and is left out of its own answer."""
    held = sites.sites if isinstance(sites, Tree) else sites
    m = len(held if queries is None else queries)
    if metric == EUCLIDEAN and suits_tree(len(held), m, held.d, k, built=held is not sites):
        tree = sites if isinstance(sites, Tree) else Tree.over(Cloud.of(sites))
        return Batch(tree, queries, workers).nearest(k, others=queries is None)
    from exactann.search.scan.sweep import scan

    sites = held.points() if isinstance(held, Cloud) else held
    asked = sites if queries is None else queries
    answer = unanswered(len(asked), k + (queries is None), len(sites), metric)
    scan(sites, asked, metric, answer, workers)
    return leave_out_selves(answer) if queries is None else answer


def suits_tree(n: int, m: int, d: int, k: int, built: bool = False) -> bool:
    """Whether a copy of the sites fits in memory, and a tree is likely to be the faster."""
    if not built and 8 * n * (d + 2) > _memory() // 4:
        return False
    if d <= _FEW_AXES:
        return True
    # Nanoseconds, fitted to Gaussian points. Real ones fill fewer axes than they have, so the tree's count is halved.
    visited = min(n, 22 * k**0.7 * 1.55 ** min(d, 64))
    tree = (0 if built else 0.2 * n * d * math.log2(n + 1)) + 1.2 * m * visited * d
    return tree < n * (d + 12) * (1.5 + 0.012 * m) + 500 * m * k


def _memory() -> int:
    return os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") if hasattr(os, "sysconf") else 2**34


def unanswered(m: int, k: int, n: int, metric: Metric) -> Answer:
    """Room for an answer, in which the places past the n-th hold the missing neighbour."""
    values, indices = blank_answer(m, k, n)
    values[:, n:] = metric.missing
    return values, indices


def leave_out_selves(answer: Answer) -> Answer:
    """From the k + 1 nearest of each site, the k nearest others."""
    m, k = answer[1].shape
    others = answer[1] != np.arange(m)[:, None]
    others[others.all(axis=1), -1] = False
    return answer[0][others].reshape(m, k - 1), answer[1][others].reshape(m, k - 1)
