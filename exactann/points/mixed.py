"""Points of different forms in one set, so that a few fractions among a million floats cost the floats nothing."""

import functools
from collections.abc import Sequence
from typing import Any

import numpy as np
from gmpy2 import mpq

from exactann.points.frame import Frame
from exactann.points.pointset import Points, take_rows


class MixedPoints(Points):
    """Points whose `values` are the rows of an array of numbers, but for some *odd* rows that its type cannot hold."""

    def __init__(
        self, common: np.ndarray, is_odd: np.ndarray, odd: np.ndarray, scale: mpq, offset: tuple[mpq, ...]
    ) -> None:
        self.common = common  # (n, d), and of no meaning in an odd row
        self.is_odd = is_odd  # (n,)
        self.odd = odd  # (n,) objects: the values of each odd row, as a list of `mpq`
        self.scale, self.offset = scale, offset

    @classmethod
    def blank(cls, n: int, like: Points) -> "MixedPoints":
        """Room for n points, in which those that have the form of `like` are not odd."""
        like = like._common_part() if isinstance(like, MixedPoints) else like
        dtype = np.float64 if like.holds_objects or like.holds_doubles else like.values.dtype
        return cls(np.zeros((n, like.d), dtype), np.zeros(n, bool), np.empty(n, object), like.scale, like.offset)

    def put(self, rows: np.ndarray, points: Points) -> None:
        """Overwrite some rows."""
        if isinstance(points, MixedPoints):
            self.put(rows, points._common_part())
            self.put(rows[points.is_odd], points._odd_part())
            return
        frame = Frame(self.offset, self.scale)
        points = frame.restated(points)
        if self.common.dtype == np.float64:
            fits = points.holds_doubles
        else:
            fits = not points.holds_objects and points.values.dtype == self.common.dtype
        if fits and (points.offset, points.scale) == (self.offset, self.scale):
            self.common[rows] = points.values
            self.is_odd[rows] = False
            return
        values = (points.rationals() - np.array(self.offset or 0, object)) / self.scale
        self.odd[rows] = np.fromiter(values.tolist(), object, len(points))
        self.is_odd[rows] = True

    def _common_part(self) -> Points:
        return Points(self.common, self.scale, self.offset)

    def _odd_part(self) -> Points:
        return Points(np.array(self.odd[self.is_odd].tolist(), object).reshape(-1, self.d), self.scale, self.offset)

    @property
    def shape(self) -> tuple[int, ...]:
        return self.common.shape

    @functools.cached_property
    def values(self) -> np.ndarray:  # type: ignore[override]
        values = Points(self.common).rationals()
        values[self.is_odd] = self._odd_part().values
        return values

    @property
    def holds_objects(self) -> bool:
        return True

    @property
    def holds_integers(self) -> bool:
        return False

    def greatest_size(self) -> mpq:
        return max(self._common_part().greatest_size(), self._odd_part().greatest_size())

    def _take(self, rows: Any) -> Points:
        """Ordinary `Points`, if all of them are odd or none is."""
        taken = MixedPoints(take_rows(self.common, rows), self.is_odd[rows], self.odd[rows], self.scale, self.offset)
        if not taken.is_odd.any():
            return taken._common_part()
        return taken._odd_part() if taken.is_odd.all() else taken

    def _copy(self) -> Points:
        return self._take(np.arange(len(self)))

    def widened(self, shifts: Sequence[mpq], factor: mpq) -> np.ndarray:
        wides = self._common_part().widened(shifts, factor)
        wides[:, :, self.is_odd] = self._odd_part().widened(shifts, factor)
        return wides


def joined(first: Points, second: Points) -> Points:
    """One set after the other, in the form of the larger."""
    both = MixedPoints.blank(len(first) + len(second), first if len(first) > len(second) else second)
    both.put(np.arange(len(first)), first)
    both.put(np.arange(len(first), len(both)), second)
    return both.take(slice(None))
