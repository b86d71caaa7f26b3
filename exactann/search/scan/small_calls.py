"""One query of plain floats a call, on an index.

On a few megabytes of sites, setting up a batch takes longer than the scan. A small call runs the same kernels on arrays
that are made once. It gives None if the query is bad, too many sites pass, or one is too near the radius. The query is
then treated as a batch, which gives the same answer.
"""

import math
from typing import Any

import numpy as np

from exactann.metrics.base import Metric
from exactann.metrics.pairs import Pairs
from exactann.metrics.radii import Radii
from exactann.points.cloud import Cloud
from exactann.points.pointset import Points
from exactann.search.scan.filters import BallBounds, NearestBounds, ScanCandidates, sift
from exactann.search.scan.forms import EXACT, Rows
from exactann.search.scan.grids import Quantizer, QueryBlock, SiteBlock, round_queries

_ROOM = 1 << 13  # candidates
_MOST_NEIGHBOURS = 512


class SmallScan:
    """The arrays of one call at a time, on sites that are searched in their own coordinates."""

    def __init__(self, metric: Metric, quantizer: Quantizer, block: SiteBlock, cloud: Cloud) -> None:
        self.quantizer, self.block = quantizer, block
        example = Points(np.ones((1, cloud.d)))
        self.outer = np.full(1, math.inf)
        self.query = self.quantizer.queries(example, self.outer)
        self.rows = Rows.exactly(np.empty((1, cloud.d)))
        self.found = ScanCandidates.with_room(_ROOM)
        self.nearest_bounds = NearestBounds.under(self.query.thresholds, 1)
        self.ball_bounds = BallBounds(self.query.thresholds, self.outer)
        self.radius, self.measures = math.nan, (math.nan, math.nan)
        self.metric, self.cloud, self.query_cloud = metric, cloud, Cloud.of(example)
        self.query_positions = np.zeros(_ROOM, np.intp)

    def nearest(self, x: np.ndarray, k: int) -> tuple[np.ndarray, np.ndarray] | None:
        """Distances and labels."""
        if not 0 < k <= min(_MOST_NEIGHBOURS, len(self.block.labels)):
            return None
        bounds = self.nearest_bounds
        if bounds.fine.size != k:
            bounds = self.nearest_bounds = NearestBounds.under(bounds.thresholds, k)
        bounds.coarse.fill(math.inf)
        bounds.fine.fill(math.inf)
        bounds.close_calls[0] = 0
        count = self._sift(x, math.inf, bounds)
        if count is None:
            return None
        return self._ranked(self.found.indices[:count][self.found.scores[:count] <= bounds.thresholds[0]], k)

    def ball(self, x: np.ndarray, radius: float) -> np.ndarray | None:
        """The labels in a closed ball, rising."""
        if radius != self.radius:
            if not radius >= 0:
                return None
            with np.errstate(all="ignore"):
                inner, outer = self.quantizer.form.measures_at(Radii.of(np.array(radius)), self.quantizer.frame)
            self.radius, self.measures = radius, (inner[0], outer[0])
        count = self._sift(x, self.measures[1], self.ball_bounds)
        if count is None or np.count_nonzero(self.found.fine_bounds[:count] <= self.measures[0]) < count:
            return None
        return self.found.indices[:count].copy()

    def ranked_ball(self, x: np.ndarray, radius: float) -> tuple[np.ndarray, np.ndarray] | None:
        """Their distances and labels, nearest first."""
        labels = self.ball(x, radius)
        return None if labels is None else self._ranked(labels, len(labels))

    def _ranked(self, labels: np.ndarray, k: int) -> tuple[np.ndarray, np.ndarray]:
        pairs = Pairs(self.metric, self.cloud, self.query_cloud, self.query_positions[: len(labels)], labels, True)
        _, ranked, values = pairs.lists()
        assert values is not None
        return values[:k], ranked[:k].astype(np.intp)

    def _sift(self, x: np.ndarray, outer: float, bounds: Any) -> int | None:
        """How many candidates there are."""
        numbers = x.tolist()
        if not (math.isfinite(sum(numbers)) and any(numbers)):  # a zero vector is special to two of the metrics
            return None
        form, grid, rows, steps = self.quantizer.form, self.quantizer.grid, self.rows, len(self.block.tiles)
        rows.values[0] = self.query_cloud.high[:, 0] = x
        rows.grades[0], self.outer[0] = EXACT, outer
        query = QueryBlock(form.queries(rows), *self.query[1:])
        round_queries(grid, self.outer, query)
        step, count = sift(form, grid, self.block, query, bounds, self.found, 0, 0, steps)
        return count if step == steps else None
