"""Points whose numbers fit no one NumPy type, stored so that a few unusual ones do not slow the rest.

* `Decimals` holds a table's numbers when one lattice of 64-bit integers cannot, as when a cell is 1e30 or has 17
  digits. Each cell keeps its own digits and its own power of ten.
* `MixedPoints` holds an array of numbers and a few rows of rationals, as when fractions are inserted into a tree over a
  million floats.

Both have `values` as Python numbers, but make them only on request. Nothing on the way to a search asks for them.
"""

import functools
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from gmpy2 import mpq

from exactann.arithmetic.double_double import Terms
from exactann.points.convert import from_rationals
from exactann.points.frame import Frame
from exactann.points.pointset import Points, take_rows

_POWERS = 10 ** np.arange(19, dtype=np.uint64)
_RARE = 1000  # one cell in so many may lie off the lattice that the others choose
_MOST_FACTORS = 4096


def from_decimals(negative: np.ndarray, digits: np.ndarray, exponents: np.ndarray, others: dict[int, mpq]) -> Points:
    """The (n, d) numbers ±digits·10^exponents, with `digits` uint64. `others` replaces some cells, by flat index."""
    used = exponents[digits != 0]
    finest, coarsest = int(used.min(initial=0)), int(used.max(initial=used.min(initial=0)))
    steps = np.where(digits != 0, exponents - finest, 0)
    if not others and coarsest - finest < len(_POWERS) and (digits <= ((2**63 - 1) // _POWERS)[steps]).all():
        whole = (digits * _POWERS[steps]).view(np.int64)
        return Points(np.negative(whole, out=whole, where=negative), mpq(10) ** finest)

    # The scale is the finest lattice that more than a few cells need, so that nearly all values are integers.
    counts = np.bincount(used - finest, minlength=1)
    usual = finest + int(np.searchsorted(np.cumsum(counts), len(used) // _RARE, "right")) if len(used) else 0
    scale = mpq(10) ** min(usual, 0)
    present = counts > 0
    present[0] = True
    factors = [
        sign * mpq(10) ** (finest + step) / scale for step in np.flatnonzero(present).tolist() for sign in (1, -1)
    ]
    kinds = 2 * (np.cumsum(present) - 1)[steps] + (negative & (digits != 0))
    cells = np.stack([digits, kinds.astype(np.uint64)], axis=-1)
    odd_kinds = {value: len(factors) + i for i, value in enumerate(dict.fromkeys(others.values()))}
    if others:
        cells.reshape(-1, 2)[list(others)] = [(1, odd_kinds[value]) for value in others.values()]
    points = Decimals(cells, (*factors, *(value / scale for value in odd_kinds)), scale)
    return points if len(odd_kinds) < _MOST_FACTORS else from_rationals(points.rationals().ravel().tolist(), points.d)


class Decimals(Points):
    """Points whose `values` are digits·factors[kind], and are made only when someone asks for them."""

    def __init__(self, cells: np.ndarray, factors: tuple[mpq, ...], scale: mpq, offset: tuple[mpq, ...] = ()) -> None:
        self.cells = cells  # (n, d, 2) uint64: the digits and the kind
        self.factors = factors
        self.scale, self.offset = scale, offset

    @functools.cached_property
    def values(self) -> np.ndarray:  # type: ignore[override]
        whole = all(factor.denominator == 1 for factor in self.factors)
        factors = np.array([int(factor) for factor in self.factors] if whole else self.factors, object)
        return self.cells[..., 0].astype(object) * factors[self.cells[..., 1]]

    @property
    def shape(self) -> tuple[int, ...]:
        return self.cells.shape[:2]

    @property
    def holds_objects(self) -> bool:
        return True

    @property
    def stored_rows(self) -> np.ndarray:
        return self.cells.reshape(len(self), 2 * self.d)

    def greatest_size(self) -> mpq:
        return max(map(abs, self.factors)) * int(self.cells[..., 0].max(initial=0))

    def _take(self, rows: Any) -> "Decimals":
        return Decimals(take_rows(self.cells, rows), self.factors, self.scale, self.offset)

    def _copy(self) -> "Decimals":
        return Decimals(self.cells.copy(), self.factors, self.scale, self.offset)

    def _columns(self) -> Iterator[tuple[Terms, Sequence[mpq]]]:
        for digits, kinds in self.cells.transpose(1, 2, 0):
            yield Terms.of_integers(digits, kinds.astype(np.intp)), self.factors

    def _with_columns(self, columns: list[int]) -> "Decimals":
        offset = tuple(self.offset[i] for i in columns) if self.offset else ()
        return Decimals(self.cells.take(columns, axis=1), self.factors, self.scale, offset)

    def _negated(self) -> "Decimals":
        return Decimals(self.cells, tuple(-x for x in self.factors), self.scale, tuple(-x for x in self.offset))

    def _value_range(self) -> np.ndarray:
        ends = []
        for axis in range(self.d):
            values = [factor * int(end) for factor, run in self._by_kind(axis) for end in (run.min(), run.max())]
            ends.append([min(values), max(values)])
        return np.array(ends, object).T

    def _value_sums(self) -> list[mpq]:
        return [sum(factor * sum(run.tolist()) for factor, run in self._by_kind(axis)) for axis in range(self.d)]

    def _by_kind(self, axis: int) -> Iterator[tuple[mpq, np.ndarray]]:
        """Each factor that occurs in a column, with the digits of its cells."""
        digits, kinds = self.cells[:, axis].T
        kinds = kinds.astype(np.min_scalar_type(len(self.factors)))  # NumPy sorts small integers in linear time
        runs = np.split(digits[np.argsort(kinds, kind="stable")], np.cumsum(np.bincount(kinds)))
        return ((self.factors[kind], run) for kind, run in enumerate(runs) if len(run))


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

    def _negated(self) -> "MixedPoints":
        common = self._common_part()._negated()
        odd = self.odd.copy()
        odd[self.is_odd] = np.fromiter((-self._odd_part().values).tolist(), object)
        return MixedPoints(common.values, self.is_odd, odd, self.scale, common.offset)

    def _value_range(self) -> np.ndarray:
        ranges = [Points(part._value_range()).rationals() for part in self._parts()]
        return Points(np.concatenate(ranges))._value_range()

    def _value_sums(self) -> list[mpq]:
        return [sum(sums) for sums in zip(*(part._value_sums() for part in self._parts()), strict=True)]

    def _parts(self) -> list[Points]:
        """The ordinary rows and the odd ones, if there are any."""
        return [part for part in (self._common_part().take(~self.is_odd), self._odd_part()) if len(part)]

    def double_doubles(self, shifts: Sequence[mpq], factor: mpq) -> np.ndarray:
        triples = self._common_part().double_doubles(shifts, factor)
        triples[:, :, self.is_odd] = self._odd_part().double_doubles(shifts, factor)
        return triples


def joined(first: Points, second: Points) -> Points:
    """One set after the other, in the form of the larger."""
    both = MixedPoints.blank(len(first) + len(second), first if len(first) > len(second) else second)
    both.put(np.arange(len(first)), first)
    both.put(np.arange(len(first), len(both)), second)
    return both.take(slice(None))
