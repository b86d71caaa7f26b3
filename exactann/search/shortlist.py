"""From any number of candidates to each query's k best, exactly, while only a bounded part of the sites is copied."""

import numpy as np

from exactann.metrics.answer import Answer
from exactann.metrics.metric import Metric
from exactann.points.copies import row_names
from exactann.points.pointset import Points

Shortlist = tuple[np.ndarray, np.ndarray, np.ndarray]  # each pair's query, site and reported value, by query

_VALUES_AT_ONCE = 1 << 17
_REMEMBERED_VALUES = 1 << 21


class Copies:
    """Counts sites that tie for every query. After k of them, one with a greater index is nobody's neighbour."""

    def __init__(self, metric: Metric, k: int) -> None:
        self.metric, self.k = metric, k
        self.counts: dict[object, int] = {}

    def needed(self, points: Points) -> np.ndarray:
        """Which of these sites, given in order of index, are not known to follow k copies."""
        rows, counts = self.metric.likeness(points), self.counts
        if len(counts) * (points.d + 16) > _REMEMBERED_VALUES:
            counts.clear()
        needed = []
        for name in row_names(rows).tolist():
            counts[name] = count = counts.get(name, 0) + 1
            needed.append(count <= self.k)
        return np.array(needed, bool)


def best(metric: Metric, sites: Points, queries: Points, rows: np.ndarray, indices: np.ndarray, k: int) -> Shortlist:
    """Each query's k best among distinct pairs, in order of (exact value, index). `rows` must be sorted."""
    step = max(_VALUES_AT_ONCE // sites.d, 2 * min(k, len(rows)), 1)
    if len(rows) and len(rows) > 2 * k * (rows[-1] - rows[0] + 1):
        named, places = np.unique(indices, return_inverse=True)
        copies = Copies(metric, k)
        needed = np.concatenate([copies.needed(sites.take(named[i : i + step])) for i in range(0, len(named), step)])
        rows, indices = rows[needed[places]], indices[needed[places]]
    parts, start = [(rows[:0], indices[:0], np.empty(0))], 0
    rows, indices = rows.copy(), indices.copy()
    while start < len(rows):
        stop = min(start + step, len(rows))
        unfinished = stop < len(rows) and rows[stop] == rows[start]
        if stop < len(rows) and not unfinished:
            stop = int(np.searchsorted(rows, rows[stop]))
        pairs = metric.pairs(sites, queries, rows[start:stop], indices[start:stop]).nearest(k)
        if unfinished:  # one query fills the step: its best so far rejoin the rest
            indices[stop - k : stop] = pairs.indices
        else:
            parts.append((pairs.rows, pairs.indices, pairs.distances()))
        start = stop - k * unfinished
    rows, indices, values = map(np.concatenate, zip(*parts, strict=True))
    return rows, indices, values


def places(rows: np.ndarray) -> np.ndarray:
    """How many equal entries come before each one of a sorted array."""
    return np.arange(len(rows)) - np.searchsorted(rows, rows)


def file_into(answer: Answer, rows: np.ndarray, indices: np.ndarray, values: np.ndarray) -> None:
    """Put a ranked shortlist in its queries' rows of the answer."""
    cells = rows, places(rows)
    answer[0][cells], answer[1][cells] = values, indices
