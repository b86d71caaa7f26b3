"""A cloud is a point set as compiled code reads it: wide floats in a frame, stored by axis, in any order.

It owns its arrays, and can always give any point back exactly.
"""

import functools
import math
from dataclasses import dataclass, replace

import numpy as np
from gmpy2 import mpq

from exactann.points.frame import Frame
from exactann.points.pointset import WHOLE_DOUBLES, Points

MAX_POINTS = 2**32 - 1

_NO_REST = np.empty((2, 0, 0))


@dataclass(slots=True)
class Cloud:
    frame: Frame
    high: np.ndarray  # (d, n): within 2u·|high| + 2^-1074 of the frame coordinates; see Frame.coordinates
    rest: np.ndarray  # (2, d, n): the low parts and errors; empty when `high` is exact
    labels: np.ndarray  # (n,) uint32: the caller's index of the point at each position
    source: Points | None  # the points in the caller's order; None when they are `high` itself, in this frame

    @classmethod
    def of(cls, points: Points, frame: Frame | None = None) -> "Cloud":
        """The points in a frame fitted to them; or, for queries, in the frame of the sites."""
        n = len(points.values)
        if n > MAX_POINTS:
            raise ValueError(f"{n:,} points are past the limit of {MAX_POINTS:,}")
        frame, labels = frame or Frame.fit(points), np.arange(n, dtype=np.uint32)
        source = None
        if not frame.holds(points):
            source, points = points.copy(), frame.restated(points)
            if not frame.holds(points):
                high, rest = frame.coordinates(points)
                return cls(frame, high, rest if rest.any() else _NO_REST, labels, source)
        return cls(frame, points.values.T.astype(np.float64, order="C"), _NO_REST, labels, source)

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
    def floats(self) -> tuple[np.ndarray, np.ndarray]:
        return self.high, self.rest

    def take(self, positions: np.ndarray) -> "Cloud":
        """The same points in another order. They keep their labels."""
        rest = self.rest if self.is_exact else self.rest.take(positions, axis=2)
        return Cloud(self.frame, self.high.take(positions, axis=1), rest, self.labels[positions], self.source)

    def point(self, position: int) -> tuple[mpq, ...]:
        """One point exactly, in the caller's coordinates."""
        if self.source is not None:
            return self.source.row(self.labels[position])
        return Points(self.high.T, self.frame.unit, self.frame.origin).row(position)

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

    def refinement(self, queries: Points) -> int:
        """An odd factor by which this lattice can be refined so that the queries lie on it too; 1 if none helps.

        Decimals with more digits than the sites then stay exact in doubles, and their ties need no rationals.
        """
        if not (self.is_exact and queries.holds_integers):
            return 1
        shifts, factor = self.frame.chart(queries)
        common = functools.reduce(math.lcm, (int(x.denominator) for x in (*shifts, factor)))
        odd = common // (common & -common)
        if odd == 1 or odd * int(np.abs(self.high).max(initial=1)) > WHOLE_DOUBLES:
            return 1
        return odd if np.array_equal(self.high, np.floor(self.high)) else 1

    def refined(self, factor: int) -> "Cloud":
        return replace(self, frame=Frame(self.frame.origin, self.frame.unit / factor), high=self.high * factor)
