"""Points whose numbers fit no one NumPy type, stored so that a few unusual ones do not slow the rest.

* `Decimals` holds a table's numbers when one lattice of 64-bit integers cannot, as when a cell is 1e30 or has 17
  digits, or when nanosecond stamps stand beside floats. Each cell keeps its own digits, and a power of ten or two.
* `MixedPoints` holds rows of several kinds, as when floats are inserted into a tree over decimals, or a few fractions
  into one over a million floats.

Both have `values` as Python numbers, but make them only on request. Nothing on the way to a search asks for them.
"""

import functools
import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from gmpy2 import mpq

from exactann.arithmetic.double_double import Terms
from exactann.points.frame import IDENTITY, Chart, Frame
from exactann.points.pointset import Points, take_rows

_POWERS = 10 ** np.arange(19, dtype=np.uint64)
_RARE = 1000  # one cell in so many may lie off the lattice that the others choose
_MOST_FACTORS = 4096
_FINEST_LATTICE = 2**256  # past this common denominator, separate rationals take less room
_MOST_FRAMES = 8  # besides its own, in which `MixedPoints` holds rows of doubles
_OWN, _RATIONALS = 0, _MOST_FRAMES + 1  # the kinds of row that are in none of those


def from_rationals(flat: list[mpq], d: int) -> Points:
    """Rationals, d to a row, as integers over their common denominator if that is of a useful size."""
    common = 1
    for denominator in {x.denominator for x in flat}:
        common = math.lcm(common, int(denominator))
        if common > _FINEST_LATTICE:
            return Points(np.array(flat, object).reshape(-1, d))
    whole = np.array([int(x * common) for x in flat], object).reshape(-1, d)
    return Points(narrowed(whole), mpq(1, common))


def narrowed(integers: np.ndarray) -> np.ndarray:
    """An array of Python integers, as int64 if they all fit."""
    try:
        return integers.astype(np.int64)
    except OverflowError:
        return integers


def from_columns(columns: Sequence[np.ndarray]) -> Points:
    """Columns of integers, and of finite floats that doubles hold, such as nanosecond stamps beside measurements."""
    cells = np.empty((len(columns[0]), len(columns), 2), np.uint64)
    factors: list[mpq] = []
    for axis, column in enumerate(columns):
        kinds = (column < 0) + np.int32(len(factors))
        if column.dtype.kind == "f":
            fractions, exponents = np.frexp(column.astype(np.float64, copy=False))
            cells[:, axis, 0] = (np.abs(fractions) * 2.0**53).astype(np.int64)
            least = int(exponents.min())
            exponents -= least
            is_used = np.bincount(exponents) > 0
            kinds += (2 * np.cumsum(is_used, dtype=np.int32) - 2).take(exponents)
            powers = [mpq(2) ** (least + step - 53) for step in np.flatnonzero(is_used).tolist()]
        else:
            cells[:, axis, 0] = column if column.dtype.kind in "ub" else np.abs(column.astype(np.int64)).view(np.uint64)
            powers = [mpq(1)]
        cells[:, axis, 1] = kinds
        factors += [sign * power for power in powers for sign in (1, -1)]
    return Decimals(cells, tuple(factors), mpq(1))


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
    """Points whose rows are of several kinds.

    A row of the kind _OWN has its `values` in `numbers`. One of a kind from 1 to _MOST_FRAMES has doubles there, and
    its values are origin + unit·doubles in frames[kind - 1]. The values of the kind _RATIONALS are `rationals_by_row`.
    """

    def __init__(
        self,
        numbers: np.ndarray,
        kinds: np.ndarray,
        frames: list[Frame],
        rationals_by_row: np.ndarray,
        scale: mpq,
        offset: tuple[mpq, ...],
    ) -> None:
        self.numbers = numbers  # (n, d), of 8 bytes or more. If they are integers, doubles are stored bit for bit
        self.kinds = kinds  # (n,) uint8
        self.frames = frames
        self.rationals_by_row = rationals_by_row  # (n,) objects: lists of `mpq`
        self.scale, self.offset = scale, offset

    @classmethod
    def blank(cls, n: int, like: Points) -> "MixedPoints":
        """Room for n points, in which those that have the form of `like` are of its own kind."""
        if isinstance(like, MixedPoints):
            dtype = like.numbers.dtype
        else:
            dtype = np.dtype(np.float64) if like.holds_objects or like.holds_doubles else like.values.dtype
        numbers = np.zeros((n, like.d), dtype.newbyteorder("="))
        return cls(numbers, np.zeros(n, np.uint8), [], np.empty(n, object), like.scale, like.offset)

    @property
    def doubles(self) -> np.ndarray:
        """`numbers`, as the rows of doubles read it."""
        return self.numbers if self.numbers.dtype.kind == "f" else self.numbers.view(np.float64)

    def kind_for(self, frame: Frame) -> int | None:
        """The kind of the rows of `doubles` that are coordinates in this frame; or None, if there are too many."""
        shifts, factor = Frame(self.offset, self.scale).chart(Points(self.numbers, frame.unit, frame.origin))
        relative = Frame(tuple(shifts) if any(shifts) else (), factor)
        if relative == IDENTITY and self.numbers.dtype.kind == "f":
            return _OWN
        if relative not in self.frames and len(self.frames) < _MOST_FRAMES:
            self.frames = [*self.frames, relative]
        return self.frames.index(relative) + 1 if relative in self.frames else None

    def put(self, rows: np.ndarray, points: Points) -> None:
        """Overwrite some rows."""
        if isinstance(points, MixedPoints):
            for mask, part in points._parts():
                shifts, factor = _composed(points.offset or [0] * self.d, points.scale, part)
                self.put(rows[mask], Points(part.values, factor, tuple(shifts)))
            return
        points = Frame(self.offset, self.scale).restated(points)
        is_in_own_frame = (points.offset, points.scale) == (self.offset, self.scale)
        if is_in_own_frame and not points.holds_objects and points.values.dtype == self.numbers.dtype:
            self.numbers[rows], self.kinds[rows] = points.values, _OWN
        elif points.holds_doubles and (kind := self.kind_for(Frame(points.offset, points.scale))) is not None:
            self.doubles[rows], self.kinds[rows] = points.values, kind
        else:
            values = (points.rationals() - np.array(self.offset or 0, object)) / self.scale
            self.rationals_by_row[rows], self.kinds[rows] = np.fromiter(values.tolist(), object), _RATIONALS

    def _parts(self) -> Iterator[tuple[np.ndarray, Points]]:
        """For each kind that occurs, a mask of its rows, and points whose coordinates are their `values`."""
        for kind in np.flatnonzero(np.bincount(self.kinds)).tolist():
            mask = self.kinds == kind
            if kind == _OWN:
                yield mask, Points(self.numbers.compress(mask, axis=0))
            elif kind == _RATIONALS:
                yield mask, Points(np.array(self.rationals_by_row[mask].tolist(), object))
            else:
                frame, doubles = self.frames[kind - 1], self.doubles.compress(mask, axis=0)
                yield mask, Points(doubles.astype(np.float64, copy=False), frame.unit, frame.origin)

    @property
    def shape(self) -> tuple[int, ...]:
        return self.numbers.shape

    @functools.cached_property
    def values(self) -> np.ndarray:  # type: ignore[override]
        values = np.empty(self.shape, object)
        for mask, part in self._parts():
            values[mask] = part.rationals()
        return values

    @property
    def holds_objects(self) -> bool:
        return True

    @property
    def holds_integers(self) -> bool:
        return False

    def greatest_size(self) -> mpq:
        sizes = [part.greatest_size() * part.scale + max(map(abs, part.offset or [0])) for _, part in self._parts()]
        return max(sizes, default=mpq(0))

    def _take(self, rows: Any) -> Points:
        """Ordinary `Points`, if all the rows are of its own kind."""
        numbers, kinds = take_rows(self.numbers, rows), self.kinds[rows]
        if not kinds.any():
            return Points(numbers, self.scale, self.offset)
        return MixedPoints(numbers, kinds, self.frames, self.rationals_by_row[rows], self.scale, self.offset)

    def _copy(self) -> Points:
        return self._take(np.arange(len(self)))

    def _negated(self) -> "MixedPoints":
        negated = MixedPoints.blank(len(self), self)
        negated.scale, negated.offset = IDENTITY.unit, IDENTITY.origin  # the parts are values, until the end
        for mask, part in self._parts():
            negated.put(np.flatnonzero(mask), part._negated())
        negated.scale, negated.offset = self.scale, tuple(-x for x in self.offset)
        return negated

    def _value_range(self) -> np.ndarray:
        return Points(np.concatenate([part._corners().rationals() for _, part in self._parts()]))._value_range()

    def _value_sums(self) -> list[mpq]:
        return np.sum([part._centroid().rationals()[0] * len(part) for _, part in self._parts()], axis=0).tolist()

    def double_doubles(self, shifts: Sequence[mpq], factor: mpq) -> np.ndarray:
        triples = np.empty((3, self.d, len(self)))
        for mask, part in self._parts():
            triples[:, :, mask] = part.double_doubles(*_composed(shifts, factor, part))
        return triples


def _composed(shifts: Sequence[mpq], factor: mpq, points: Points) -> Chart:
    """The chart that takes the values of some points to shifts + factor·(their coordinates)."""
    offset = points.offset or [0] * points.d
    return Chart([shift + factor * x for shift, x in zip(shifts, offset, strict=True)], factor * points.scale)


def joined(first: Points, second: Points) -> Points:
    """One set after the other, in the form of the larger."""
    both = MixedPoints.blank(len(first) + len(second), first if len(first) > len(second) else second)
    both.put(np.arange(len(first)), first)
    both.put(np.arange(len(first), len(both)), second)
    return both.take(slice(None))
