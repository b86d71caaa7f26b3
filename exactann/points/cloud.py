"""A cloud is a point set as compiled code reads it: double-doubles in a frame, stored by axis, in any order.

`high` holds the high parts, with a row for each axis, and is all that a search prunes by. `rest` holds the low
parts and the errors, and is empty if there are none. A cloud owns its arrays, and can give any point back exactly.
A point's *position* is its place in the cloud, and its *label* is its row in the points that the cloud was made of.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

import numpy as np
from gmpy2 import mpq

from exactann.arithmetic.double_double import DoubleDouble, exactly
from exactann.points.frame import Frame
from exactann.points.pointset import Points
from exactann.runtime.jit import compiled_methods, inline
from exactann.runtime.simd import Lanes, gather

MAX_POINTS = 2**32 - 1

NO_REST = np.empty((2, 0, 0))


class FloatsLike(Protocol):
    """What a compiled metric reads points from: a cloud's `Floats`, or a view of them, such as periodic images."""

    @property
    def high(self) -> np.ndarray:
        """An array with a row for each axis."""

    @property
    def rest(self) -> np.ndarray:
        """An array that is empty if every coordinate is a double."""

    def coordinate(self, axis: int, position: Lanes) -> DoubleDouble: ...


@compiled_methods
class Floats(NamedTuple):
    """The arrays of a cloud that kernels read."""

    high: np.ndarray
    rest: np.ndarray

    @inline
    def coordinate(self, axis: int, position: Lanes) -> DoubleDouble:
        """One coordinate of a point; or, for lanes of positions, of several."""
        d, n = self.high.shape
        high = gather(self.high, axis * n, position)
        if self.rest.size == 0:
            return exactly(high)
        return DoubleDouble(high, gather(self.rest, axis * n, position), gather(self.rest, (d + axis) * n, position))


@dataclass(slots=True)
class Cloud:
    frame: Frame
    high: np.ndarray  # (d, n): within 2u·|high| + 2^-1074 of the frame coordinates; see `fill_double_doubles`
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
                return cls.of_double_doubles(points.double_doubles(*frame.chart(points)), frame, source)
        return cls(frame, points.values.T.astype(np.float64, order="C"), NO_REST, labels, source)

    @classmethod
    def of_double_doubles(cls, triples: np.ndarray, frame: Frame, source: Points) -> "Cloud":
        """The cloud whose coordinates are a (3, d, n) array of double-doubles. It takes over both that and `source`."""
        if triples[1:].any():
            return cls(frame, triples[0], triples[1:], labels_for(source), source)
        return cls(frame, triples[0].copy(), NO_REST, labels_for(source), source)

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
        """The position of each label."""
        positions = np.empty(len(self), np.intp)
        positions[self.labels] = np.arange(len(self))
        return positions


def check_count(points: Points) -> None:
    """Refuse more points than labels can number."""
    if len(points) > MAX_POINTS:
        raise ValueError(f"{len(points):,} points are past the limit of {MAX_POINTS:,}")


def labels_for(points: Points) -> np.ndarray:
    check_count(points)
    return np.arange(len(points), dtype=np.uint32)


class Copies(NamedTuple):
    """Groups of equal rows. They tie for every query, so work on one of them serves for all.

    Row i is a copy of row firsts[groups[i]], which is the first of its group.
    """

    firsts: np.ndarray
    groups: np.ndarray

    @classmethod
    def among(cls, rows: np.ndarray) -> "Copies":
        names = row_names(rows)
        if rows.dtype.kind == "O":
            numbers: dict[Any, int] = {}
            names = np.array([numbers.setdefault(name, len(numbers)) for name in names], np.intp)
        return cls(*np.unique(names, return_index=True, return_inverse=True)[1:])

    @classmethod
    def of(cls, points: Points) -> "Copies":
        """The points that are at the same place. The groups are in order of their first points."""
        values = points.values
        rows = values + 0 if values.itemsize <= 8 else points.rationals()  # −0.0 + 0 is 0.0; longer types have padding
        return cls(*np.unique(cls.among(rows).originals, return_inverse=True))

    @property
    def originals(self) -> np.ndarray:
        """For each row, the first row that is like it."""
        return self.firsts[self.groups]


def row_names(rows: np.ndarray) -> np.ndarray:
    """One value for each row, which is equal for copies and for no others."""
    if rows.dtype.kind == "O":
        return np.fromiter(map(tuple, rows.tolist()), object, len(rows))
    return np.ascontiguousarray(rows).view(f"V{rows.shape[1] * rows.itemsize}")[:, 0]
