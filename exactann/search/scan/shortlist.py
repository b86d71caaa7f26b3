"""From any number of candidates to each query's k best, exactly, while only a bounded part of the sites is copied."""

import numpy as np

from exactann.metrics.merge import Shortlist
from exactann.metrics.metric import Metric
from exactann.points.copies import row_names
from exactann.points.pointset import Points
from exactann.runtime.threads import checkpoint

_VALUES_AT_ONCE = 1 << 17
_REMEMBERED_VALUES = 1 << 21


class CopyCounts:
    """Counts sites that tie for every query. After k of them, one with a greater index is nobody's neighbour."""

    def __init__(self, metric: Metric, k: int) -> None:
        self.metric, self.k = metric, k
        self.counts: dict[object, int] = {}

    def needed(self, points: Points) -> np.ndarray:
        """Which of these sites, given in order of index, are not known to follow k copies."""
        counts = self.counts
        if len(counts) * (points.d + 16) > _REMEMBERED_VALUES:
            counts.clear()
        needed = []
        for name in row_names(self.metric.likeness(points)).tolist():
            counts[name] = count = counts.get(name, 0) + 1
            needed.append(count <= self.k)
        return np.array(needed, bool)


def best(metric: Metric, sites: Points, queries: Points, rows: np.ndarray, indices: np.ndarray, k: int) -> Shortlist:
    """Each query's k best among distinct pairs, in order of (exact value, index). `rows` must be sorted."""
    step = max(_VALUES_AT_ONCE // sites.d, 2 * min(k, len(rows)), 1)
    if len(rows) and len(rows) > 2 * k * (rows[-1] - rows[0] + 1):
        named, places = np.unique(indices, return_inverse=True)
        copies = CopyCounts(metric, k)
        needed = np.concatenate([copies.needed(sites.take(named[i : i + step])) for i in range(0, len(named), step)])
        rows, indices = rows[needed[places]], indices[needed[places]]
    indices = indices.copy()
    parts = []
    start = 0
    while start < len(rows):
        checkpoint()
        stop = min(start + step, len(rows))
        one_query_goes_on = stop < len(rows) and rows[stop] == rows[start]
        if stop < len(rows) and not one_query_goes_on:
            stop = int(np.searchsorted(rows, rows[stop]))
        pairs = metric.pairs(sites, queries, rows[start:stop], indices[start:stop])
        pairs.compiled = True
        pairs = pairs.nearest(k)
        if one_query_goes_on:  # its best so far rejoin the rest
            start = stop - k
            indices[start:stop] = pairs.indices
        else:
            parts.append(Shortlist(pairs.rows, pairs.indices, pairs.distances()))
            start = stop
    return Shortlist.joined(parts)
