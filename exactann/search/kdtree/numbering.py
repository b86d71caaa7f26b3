"""Indices and labels. A caller's *index* is never used again; kernels use *labels*, whose gaps each rebuild closes.

Labels rise with indices, so a tie that is broken by one is broken by the other.
"""

from typing import Any, NamedTuple

import numpy as np

from exactann.points.meaning import NO_MEANING
from exactann.points.pointset import Points


class Numbering(NamedTuple):
    kept: np.ndarray  # the indices of the first labels, rising
    skipped: int  # what each later label falls short of its index

    def index_of(self, label: int) -> int:
        return self.kept.item(label) if label < len(self.kept) else label + self.skipped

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
