"""The way in for a small call: a few of the caller's points become coordinates in a tree's frame, in compiled code.

`Intake.read` does in Python the least that it can. It gives an array of doubles, the *values*, and their *form*, which
says what points they stand for: themselves, or points on a lattice. The kernel `place` then does for those what
`Metric.cloud` does for a batch. It maps the values into the frame as double-doubles, and the metric's `Embedding` wraps
them into its box or makes them unit vectors.

Both steps may decline, and neither reports bad input. The same points then go the way of a batch, which does.
"""

import functools
import math
from collections.abc import Callable
from fractions import Fraction
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
from gmpy2 import mpq

from exactann.arithmetic.double_double import (
    DoubleDouble,
    add,
    as_double_double,
    entry,
    exactly,
    multiply,
    usable_error,
)
from exactann.arithmetic.errorfree import two_sum
from exactann.metrics.base import Embedding
from exactann.points.cloud import Cloud
from exactann.points.convert import lossless_array
from exactann.points.frame import Frame
from exactann.points.meaning import NO_MEANING, Meaning, NamedArray
from exactann.points.pointset import WHOLE_DOUBLES, Points, WholeLattice
from exactann.runtime.jit import kernel
from exactann.runtime.simd import bits_of

MOST_QUERIES = 256
MOST_CELLS = 1 << 13  # in the planes of one call, which lie on the stack

DECLINED, EXACT, INEXACT = range(3)
"""What `place` gives: whether the planes are filled, and if so, whether the high parts are all there is."""

_FLOAT64 = np.dtype(np.float64)
_EXACT_CASTS = {np.dtype(code) for code in "efdbBhHiI"}
_INT64 = np.dtype(np.int64)
_FLOATS = {float, np.float64, np.float32}
_INTEGERS = {int, np.int64, np.int32}
_NUMBERS = _FLOATS | _INTEGERS
_ROWS = {list, tuple, np.ndarray}
_MOST_VALUES = 4096
_NOTHING = np.empty((0, 0, 0))
_ONE = mpq(1)
_NDARRAY, _array, _contiguous = np.ndarray, np.array, np.ascontiguousarray  # NumPy's names are slow to look up


def plain_doubles(x: Any, sites: Meaning = NO_MEANING) -> np.ndarray:
    """x as an array of float64, if it is one, or is plainly cast to one without loss. Otherwise an empty 3-D array.

    Named columns must already be in the order of the `sites`.
    """
    if type(x) is np.ndarray:
        if x.dtype is _FLOAT64 or x.dtype == _FLOAT64:
            return x
        return x.astype(_FLOAT64) if x.dtype in _EXACT_CASTS and x.size <= _MOST_VALUES else _NOTHING
    if type(x) in (list, tuple) and len(x) <= _MOST_VALUES and set(map(type, x)) <= _FLOATS:
        return _array(x, _FLOAT64)
    if type(x) is NamedArray and x.meaning.adds_nothing_to(sites):
        return plain_doubles(np.asarray(x))
    return _NOTHING


class CompiledChart(NamedTuple):
    """A `Chart`, as `place` reads it."""

    terms: np.ndarray  # (3, d + 1) double-doubles: each shift, and then the factor. Empty if the chart changes nothing
    limit: float  # a value of this size or more is declined: it is not finite, or may be an integer that was rounded
    are_int64: bool = False  # whether the values only hold the bits of such integers, which may be of any size


NO_CHART = CompiledChart(np.empty((3, 0)), math.inf)


class ValueForm:
    """What some values stand for, which is origin + unit·values in a frame of their own."""

    def __init__(self, frame: Frame, chart: CompiledChart) -> None:
        self.frame = frame
        self.chart = chart  # into the tree's frame

    @functools.cached_property
    def if_whole(self) -> "ValueForm":
        """The same, for values that were cast from integers of any size."""
        return ValueForm(self.frame, self.chart._replace(limit=float(WHOLE_DOUBLES)))

    @functools.cached_property
    def of_int64(self) -> "ValueForm":
        return ValueForm(self.frame, self.chart._replace(are_int64=True))


@functools.lru_cache(256)
def _form(origin: tuple[mpq, ...], unit: mpq, offset: tuple[mpq, ...], scale: mpq, d: int) -> ValueForm:
    """The form of values with this offset and scale, for a tree whose frame has this origin and unit."""
    if (origin, unit) == (offset, scale):
        return ValueForm(Frame(offset, scale), NO_CHART)
    shifts, factor = Frame(origin, unit).chart(Points(np.empty((0, d)), scale, offset))
    terms = np.array([as_double_double(term) for term in (*shifts, factor)]).T.copy()
    return ValueForm(Frame(offset, scale), CompiledChart(terms, math.inf))


Reading = tuple[np.ndarray, int, ValueForm]
"""The values, in C order, as a vector for one point or with a row for each; the number of points; and the form."""

ColumnOrder = Callable[[Meaning], list[int] | None]
"""A tree's rule for points that have a meaning. It raises ValueError if they do not suit the tree."""


class Intake:
    """Reads points for one cloud of sites."""

    def __init__(self, sites: Cloud, most_points: int, column_order: ColumnOrder) -> None:
        self.frame, self.column_order = sites.frame, column_order
        self.d = d = sites.d if sites.source is None else sites.source.d
        self.most_points = min(most_points, MOST_CELLS // ((1 + len(sites.rest)) * sites.d))
        self.point_shape = (d,) if self.most_points else None
        self.floats = _form(self.frame.origin, self.frame.unit, (), _ONE, d)
        self.last_form: tuple[mpq, tuple[mpq, ...], ValueForm] = _ONE, (), self.floats
        self.last_order: tuple[Meaning, list[int] | None] = NO_MEANING, None

    def read(self, x: Any) -> Reading | None:
        kind = type(x)
        if kind is _NDARRAY:
            if x.shape == self.point_shape:  # the commonest call, in the fewest steps
                if x.dtype is _FLOAT64:
                    return _contiguous(x), 1, self.floats
                if x.dtype in _EXACT_CASTS:
                    return x.astype(_FLOAT64), 1, self.floats
            return self._read_array(x, self.floats)
        if kind is list or kind is tuple:
            return self._read_list(x) if 0 < len(x) <= _MOST_VALUES else None
        if kind is NamedArray:
            array, meaning = x, x.meaning
            if x.source:
                cells, values, scale, offset = x.source
                if values.shape == self.point_shape and not self._order(meaning) and x.tolist() == cells:
                    return values, 1, self._form_of(scale, offset).if_whole
        elif kind is Points:
            return self._read_points(x)
        elif hasattr(kind, "to_numpy") and math.prod(getattr(x, "shape", [math.inf])) <= _MOST_VALUES:  # a small table
            array, meaning = lossless_array(x, "queries")
        else:
            return None
        if isinstance(array, Points) or array.shape[-1:] != (self.d,) or array.size > _MOST_VALUES:
            return None
        order = self._order(meaning)
        return self._read_array(array.take(order, axis=-1) if order else array, self.floats)

    def _order(self, meaning: Meaning) -> list[int] | None:
        last = self.last_order
        if last[0] is not meaning:
            last = self.last_order = meaning, self.column_order(meaning)
        return last[1]

    def _form_of(self, scale: mpq, offset: tuple[mpq, ...]) -> ValueForm:
        last = self.last_form
        if last[0] is not scale or last[1] is not offset:
            last = self.last_form = scale, offset, _form(self.frame.origin, self.frame.unit, offset, scale, self.d)
        return last[2]

    def _read_array(self, x: np.ndarray, form: ValueForm) -> Reading | None:
        """`form` is that of the values if they are exactly doubles."""
        shape, dtype = x.shape, x.dtype
        m = 1 if len(shape) == 1 else shape[0] if len(shape) == 2 else 0
        if not 0 < m <= self.most_points or shape[-1] != self.d:
            return None
        if dtype is _FLOAT64 or dtype in _EXACT_CASTS:
            return _contiguous(x, _FLOAT64), m, form
        if dtype == _INT64:
            return _contiguous(x).view(_FLOAT64), m, form.of_int64
        if dtype.kind in "iu":
            return _contiguous(x, _FLOAT64), m, form.if_whole
        return self._read_fractions(x.tolist()) if dtype.hasobject and len(shape) == 1 else None

    def _read_list(self, x: Any) -> Reading | None:
        kinds = set(map(type, x))
        if kinds <= _FLOATS and (len(x),) == self.point_shape:
            return _array(x, _FLOAT64), 1, self.floats
        try:
            if kinds <= _ROWS and len(x) * len(x[0]) <= _MOST_VALUES:
                kinds = set(map(type, chain.from_iterable(x)))
            if kinds <= _INTEGERS:
                return self._read_array(_array(x, _INT64), self.floats)
            if kinds <= _NUMBERS:
                form = self.floats if kinds <= _FLOATS else self.floats.if_whole
                return self._read_array(_array(x, _FLOAT64), form)
        except (TypeError, ValueError, OverflowError):  # a row of no axes, rows of unequal lengths, a huge integer
            return None
        return self._read_fractions(x) if len(x) == self.d and self.most_points else None

    def _read_points(self, x: Points) -> Reading | None:
        m, d = x.values.shape
        if x.has_absent_rows or x.holds_objects or d != self.d or m > self.most_points:
            return None
        x = x.in_order(self._order(x.meaning))
        return self._read_array(x.values, self._form_of(x.scale, x.offset))

    def _read_fractions(self, cells: Any) -> Reading | None:
        """One point of `Fraction`s that are whole in the frame, as those of a row of the tree's own `Points` are."""
        (common, factor, shifts), form = self._lattice
        wholes: list[Any] = []
        for cell in cells:
            if type(cell) is not Fraction:
                return None
            numerator, denominator = cell.as_integer_ratio()
            if common % denominator:
                return None
            wholes.append(common // denominator * numerator - shifts[len(wholes)])
        if factor > 1:
            wholes = [math.nan if whole % factor else whole // factor for whole in wholes]
        try:
            return _array(wholes, _FLOAT64), 1, form
        except OverflowError:
            return None

    @functools.cached_property
    def _lattice(self) -> tuple[WholeLattice, ValueForm]:
        origin, unit = self.frame.origin, self.frame.unit
        return WholeLattice.of(unit, origin, self.d), _form(origin, unit, origin, unit, self.d).if_whole


@kernel
def place(embedding: Embedding, chart: CompiledChart, values: np.ndarray, planes: np.ndarray) -> int:
    """Fill the planes of a cloud, which are its high parts and then its `rest`, from the values of some points."""
    m, d = values.shape
    for i in range(m):
        for axis in range(d):
            high, low = values[i, axis], 0.0
            if chart.are_int64:
                whole = bits_of(high)
                high, low = two_sum(float(whole >> 32) * 2.0**32, float(whole & 0xFFFFFFFF))
            if not abs(high) < chart.limit:
                return DECLINED
            x = DoubleDouble(high, low, 0.0)
            if chart.terms.size:  # only a product of plain doubles gets an error of 0
                x = add(entry(chart.terms, axis), multiply(exactly(high), entry(chart.terms, d)))
                if low != 0:
                    x = add(x, multiply(exactly(low), entry(chart.terms, d)))
            planes[0, axis, i], planes[1, axis, i], planes[2, axis, i] = x.high, x.low, usable_error(x)
    embedding.embed(planes)
    state = EXACT if len(planes) == 3 else INEXACT
    for axis in range(planes.shape[1]):
        for i in range(m):
            if not planes[2, axis, i] < math.inf:
                return DECLINED
            if planes[1, axis, i] != 0 or planes[2, axis, i] != 0:
                state = INEXACT
    return state
