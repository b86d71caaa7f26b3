"""Which rows of an input are searched, and how they are numbered.

A caller knows a point by its *index*, which is its row, and which is never used again. Some rows take no part in a
search, since they are absent or have been deleted. Kernels see only the others, under *labels* that count from 0.
Labels rise with indices, so a tie that is broken by one is broken by the other.
"""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from exactann.metrics.base import Metric
from exactann.metrics.radii import Radii
from exactann.points.meaning import NO_MEANING, Meaning
from exactann.points.pointset import Points

if TYPE_CHECKING:
    from exactann.search.scan.sites import QuantizedSites


class Numbering(NamedTuple):
    """The index of each label."""

    kept: np.ndarray  # the indices of the first labels, rising
    skipped: int  # what each later label falls short of its index

    def indices(self, labels: np.ndarray) -> np.ndarray:
        if not self.skipped:
            return labels
        indices = labels.astype(np.intp) + self.skipped
        if len(self.kept):
            np.copyto(indices, self.kept.take(labels, mode="clip"), where=labels < len(self.kept))
        return indices

    def labels(self, indices: np.ndarray) -> np.ndarray:
        """−1 for an index that has none."""
        labels = indices - self.skipped
        early = np.flatnonzero(labels < len(self.kept))
        places = np.searchsorted(self.kept, indices[early])
        is_kept = self.kept.take(places, mode="clip") == indices[early] if len(self.kept) else False
        labels[early] = np.where(is_kept, places, -1)
        return labels

    def by_label(self, values: np.ndarray) -> np.ndarray:
        """From a value for each index, one for each label."""
        if not self.skipped:
            return values
        return np.concatenate([values.take(self.kept), values[len(self.kept) + self.skipped :]])

    def by_index(self, values: np.ndarray, fill: Any) -> np.ndarray:
        """From a row for each label, one for each index. An index that has no label gets `fill`."""
        if not self.skipped:
            return values
        spread = np.full((len(values) + self.skipped, *values.shape[1:]), fill, values.dtype)
        spread[self.indices(np.arange(len(values)))] = values
        return spread

    def keeping(self, labels: np.ndarray, count: int) -> "Numbering":
        """The numbering in which only these, of the `count` labels so far, are left, and are labelled from 0."""
        if len(labels) == count:
            return self
        return Numbering(self.indices(labels), self.skipped + count - len(labels))


UNBROKEN = Numbering(np.empty(0, np.intp), 0)


def present(points: Points) -> tuple[Points, Numbering]:
    """The bare points in the rows that are not absent, and the numbering that gives those rows back."""
    if not points.has_absent_rows:
        return points if points.meaning is NO_MEANING else points.bare(), UNBROKEN
    kept = np.flatnonzero(~points.absent)
    return points.take(kept).bare(), Numbering(kept, len(points) - len(kept))


def searched_rows(points: Points, metric: Metric, name: str, skip_zeros: bool = False) -> tuple[Points, Numbering]:
    """The rows that take part in a search. With `skip_zeros`, a point for which the metric is undefined is absent."""
    if skip_zeros and not metric.is_spatial:
        return present(without_undefined(points, metric))
    metric.check(points, name)
    return present(points)


def without_undefined(points: Points, metric: Metric) -> Points:
    return points.described(points.meaning, points.absent | metric.undefined(points.described(NO_MEANING)))


def with_absent_rows(live: Points, indices: np.ndarray, n: int, meaning: Meaning) -> Points:
    """The reverse of `present`: n rows, of which those at the `indices` hold the points, and the others are absent."""
    if len(live) == n:
        return live.described(meaning)
    rows = np.full(n, -1)
    rows[indices] = np.arange(len(live))
    spread = live.take(rows) if len(live) else Points(np.zeros((n, live.d)))
    return spread.described(meaning, rows < 0)


def checked_radii(radius: Any, shape: tuple[int, ...], metric: Metric, queries: Numbering = UNBROKEN) -> Radii:
    """A caller's radius, or one for each query in a batch of that shape. Those of absent queries are left out."""
    if metric.sense < 0:
        raise ValueError(f"there is no radius search under the {metric.name} metric")
    radii = Radii.of(radius, shape, metric_name=metric.name)
    return radii.take(queries.by_label(np.arange(len(radii)))) if queries.skipped and len(radii) > 1 else radii


@dataclass
class FlatSites:
    """Sites as they were given, with no tree. `kdtree.store.SiteStore` has the same members for sites in a tree."""

    points: Points  # by label
    numbering: Numbering = UNBROKEN
    is_index: bool = False  # whether they belong to a `FlatIndex`, and so keep what the scan prepares
    quantized: "QuantizedSites | None" = None

    @property
    def live(self) -> int:
        return len(self.points)

    @property
    def n(self) -> int:
        return len(self.points) + self.numbering.skipped

    @property
    def d(self) -> int:
        return self.points.d

    def live_points(self) -> Points:
        return self.points

    def live_indices(self) -> np.ndarray:
        return self.numbering.indices(np.arange(self.live))

    def indices_of(self, labels: np.ndarray) -> np.ndarray:
        return self.numbering.indices(labels)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"quantized": None}
