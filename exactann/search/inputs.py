"""From the arguments of a call to what it searches: a metric, and points and queries whose columns agree."""

import sys
from typing import Any, NamedTuple

from exactann.metrics.base import Metric
from exactann.metrics.matching import (
    check_order_on_globe,
    check_same_system,
    check_suits_index,
    chosen_metric,
    column_order,
)
from exactann.metrics.registry import adjusted
from exactann.points.convert import as_batch, as_points
from exactann.points.meaning import NO_MEANING, SPHERICAL, Meaning
from exactann.points.pointset import Points
from exactann.search.index import Index
from exactann.search.kdtree.tree import KDTree


class Inputs(NamedTuple):
    """Rows may still be absent. A Dask array, which has no names, is left as it was given."""

    metric: Metric
    points: Any  # `Points`, a `KDTree` that serves the metric, or a Dask array
    queries: Any  # `Points`, a Dask array, or None if the points ask
    shape: tuple[int, ...] | None  # of the batch of queries, if they are `Points`


def matched(points: Any, queries: Any, name: Any, p: Any, boxsize: Any, *, keep_lazy: bool = False) -> Inputs:
    """Apply the rules of `metrics/matching.py`. Dask arrays are computed, unless they are to be kept lazy."""
    if not isinstance(points, Index) and not (keep_lazy and is_dask_array(points)):
        points = as_points(points, allow_absent=True)
    shape = None
    if queries is not None and not (keep_lazy and is_dask_array(queries)):
        d = points.m if isinstance(points, Index) else points.d if isinstance(points, Points) else None
        queries, shape = as_batch(queries, d, allow_absent=True)
    ours, theirs = _meaning(points), _meaning(queries)
    check_same_system(ours, theirs)
    if isinstance(points, Index):
        own = points._own_metric
        check_suits_index(own, ours, theirs, name, boxsize)
        metric = name if isinstance(name, Metric) else adjusted(own, name, p, boxsize)
        if not (isinstance(points, KDTree) and metric.shares_clouds_with(own)):
            points = points._described_points()
    else:
        metric = chosen_metric(ours, theirs, name, p, boxsize)
        if metric.name in SPHERICAL:
            check_order_on_globe(ours, theirs)
    if isinstance(points, Points):
        points = points.in_order(column_order(ours, metric))
    if isinstance(queries, Points):
        queries = queries.in_order(column_order(theirs, metric, ours))
    return Inputs(metric, points, queries, shape)


def is_dask_array(x: Any) -> bool:
    return isinstance(x, getattr(sys.modules.get("dask.array"), "Array", ()))


def _meaning(x: Any) -> Meaning:
    return x.meaning if isinstance(x, Points) else x._meaning if isinstance(x, Index) else NO_MEANING
