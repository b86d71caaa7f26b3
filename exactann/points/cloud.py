"""A cloud is a point set as compiled code reads it: wide floats in a frame, stored by axis, in any order.

It owns its arrays, and can always give any point back exactly. A point's *position* is its place in the cloud, and its
*label* is the index by which the caller knows it.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from gmpy2 import mpq

from exactann.arithmetic.wide import Wide, exactly
from exactann.points.frame import Frame
from exactann.points.pointset import Points
from exactann.runtime.jit import compiled_methods, inline
from exactann.runtime.lanes import gather

MAX_POINTS = 2**32 - 1

NO_REST = np.empty((2, 0, 0))


@compiled_methods
class Floats(NamedTuple):
    """The arrays of a cloud that kernels read."""

    high: np.ndarray
    rest: np.ndarray

    @inline
    def coordinate(self, axis: int, position: Any) -> Wide:
        """One coordinate of a point; or, for lanes of positions, of several."""
        d, n = self.high.shape
        high = gather(self.high, axis * n, position)
        if self.rest.size == 0:
            return exactly(high)
        return Wide(high, gather(self.rest, axis * n, position), gather(self.rest, (d + axis) * n, position))


@dataclass(slots=True)
class Cloud:
    frame: Frame
    high: np.ndarray  # (d, n): within 2u·|high| + 2^-1074 of the frame coordinates; see `widen_column`
    rest: np.ndarray  # (2, d, n): the low parts and errors; empty when `high` is exact
    labels: np.ndarray  # (n,) uint32
    source: Points | None  # the points in the caller's order; None when they are `high` itself, in this frame

    @classmethod
    def of(cls, points: Points, frame: Frame | None = None) -> "Cloud":
        """The points in a frame fitted to them; or, for queries, in the frame of the sites."""
        labels = labels_for(points)
        frame = frame or Frame.fit(points)
        source = None
        if not frame.holds(points):
            source = points.copy()
            points = frame.restated(points)
            if not frame.holds(points):
                return cls.of_wides(points.widened(*frame.chart(points)), frame, source)
        return cls(frame, points.values.T.astype(np.float64, order="C"), NO_REST, labels, source)

    @classmethod
    def of_wides(cls, wides: np.ndarray, frame: Frame, source: Points) -> "Cloud":
        """The cloud whose coordinates are a (3, d, n) array of wide floats. It takes over both that and `source`."""
        if wides[1:].any():
            return cls(frame, wides[0], wides[1:], labels_for(source), source)
        return cls(frame, wides[0].copy(), NO_REST, labels_for(source), source)

    def __len__(self) -> int:
        return len(self.labels)

    @property
    def d(self) -> int:
        return len(self.high)

    @property
    def is_exact(self) -> bool:
        """Whether `high` holds the frame coordinates with no error."""
        return not self.rest.size

    @property
    def floats(self) -> Floats:
        return Floats(self.high, self.rest)

    def take(self, positions: np.ndarray) -> "Cloud":
        """The same points in another order, or some of them. They keep their labels."""
        rest = self.rest if self.is_exact else self.rest.take(positions, axis=2)
        return Cloud(self.frame, self.high.take(positions, axis=1), rest, self.labels.take(positions), self.source)

    def point(self, position: int) -> tuple[mpq, ...]:
        """One point exactly, in the caller's coordinates."""
        return self.points(np.array([position])).row(0)

    def points(self, positions: np.ndarray | None = None) -> Points:
        """The points at some positions exactly; by default, all of them in the caller's order."""
        if self.source is not None:
            return self.source if positions is None else self.source.take(self.labels[positions])
        values = self.high.T[self.positions() if positions is None else positions]
        return Points(values, self.frame.unit, self.frame.origin)

    def positions(self) -> np.ndarray:
        """Where each label stands."""
        positions = np.empty(len(self), np.intp)
        positions[self.labels] = np.arange(len(self))
        return positions


def labels_for(points: Points) -> np.ndarray:
    if len(points) > MAX_POINTS:
        raise ValueError(f"{len(points):,} points are past the limit of {MAX_POINTS:,}")
    return np.arange(len(points), dtype=np.uint32)
