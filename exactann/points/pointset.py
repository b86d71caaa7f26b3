"""An exact point set: row i is offset + scale·values[i], with nothing rounded.

An array of numbers is its own `values`, in its own type. Decimals and lidar are integers on a lattice, which compiled
code can use as they are. The subclasses in `storage.py` hold numbers that fit no one NumPy type. They override the
private methods that read `values`, so that no Python number is made for each coordinate.

An *absent* row keeps its index but is no point: its `values` mean nothing, and an array shows it as NaN.
"""

import copy
import functools
import math
from collections.abc import Callable, Iterator, Sequence
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np
from gmpy2 import mpq
from numpy.lib.array_utils import normalize_axis_tuple
from numpy.lib.mixins import NDArrayOperatorsMixin

from exactann.arithmetic.double_double import Terms, fill_double_doubles
from exactann.arithmetic.numbers import binary_exponent, exact_sum, fraction, rational, round_to_nearest
from exactann.points.meaning import NO_MEANING, Meaning, NamedArray, order_by_name, with_meaning
from exactann.runtime.fpmode import standard_mode
from exactann.runtime.locks import CachesAttributes

WHOLE_DOUBLES = 2**53  # every integer up to here is a double

_ONE = mpq(1)
_INDICES = (int, np.intp)
_rationals = np.frompyfunc(rational, 1, 1)
_mpqs = np.frompyfunc(mpq, 1, 1)  # faster, but it takes no long double
_fractions = np.frompyfunc(fraction, 1, 1)
_exact_cells = np.frompyfunc(lambda x: x if x != x else fraction(rational(x)), 1, 1)  # the NaN of an absent row stays


def may_round_twice(doubles: np.ndarray, dtype: Any) -> np.ndarray:
    """Rounding twice differs from rounding once only where the double is halfway between two narrower floats."""
    return np.ldexp(np.frexp(doubles)[0], np.finfo(dtype).nmant + 2) % 1 == 0


class WholeLattice(NamedTuple):
    """An offset and a scale over one denominator: a value v on an axis is (shifts[axis] + factor·v) / common."""

    common: int
    factor: int
    shifts: list[int]

    @classmethod
    def of(cls, scale: mpq, offset: tuple[mpq, ...], d: int) -> "WholeLattice":
        common = math.lcm(*(int(x.denominator) for x in (scale, *offset)))
        return cls(common, int(scale * common), [int(x * common) for x in offset] or [0] * d)


class _ArrayArithmetic(NDArrayOperatorsMixin):
    """Operators and NumPy's ufuncs, done on `np.asarray(self)`.

    Points never change, since an index may share them. So `points -= x` binds the name to a new object.
    """

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        if any(isinstance(x, _ArrayArithmetic) for x in options.get("out", ())):
            del options["out"]
        arrays = [np.asarray(x) if isinstance(x, _ArrayArithmetic) else x for x in inputs]
        return getattr(ufunc, method)(*arrays, **options)


class Points(_ArrayArithmetic, CachesAttributes):
    """n points in d dimensions, held exactly. Every call that takes points takes these.

    `read_points` gives them where no NumPy type holds a file's numbers, or where the file is not meant for plain
    Euclidean distance. They remember its columns' names, its metric, its box and its coordinate system. They have
    `shape` and `len`, and slice like an array. `np.asarray(points)` holds the exact values, as `Fraction`s;
    `points.astype(float)` rounds them. Both are bare arrays, in which an absent row is NaN.

    Adding or subtracting one point is exact, and gives `Points` again. Other arithmetic works on `np.asarray(points)`.

    Examples
    --------
    >>> import exactann as ea
    >>> points = ea.KDTree([["0.1", "0.2"], ["0.3", "0.4"]]).points
    >>> points[1].tolist()
    [Fraction(3, 10), Fraction(2, 5)]
    >>> points[[[1, 0]]].astype(float).tolist()
    [[[0.3, 0.4], [0.1, 0.2]]]
    >>> (points - points.min(axis=0)).astype(float).tolist()
    [[0.0, 0.0], [0.2, 0.2]]
    """

    __eq__, __ne__, __hash__ = object.__eq__, object.__ne__, object.__hash__  # records that hold points compare quickly

    ndim = 2
    meaning = NO_MEANING
    _absent: np.ndarray | None = None  # a mask of the rows, in which at least one is True

    def __init__(self, values: np.ndarray, scale: mpq = _ONE, offset: tuple[mpq, ...] = ()) -> None:
        self.values = values  # (n, d) and finite: a NumPy number type, or objects that are all `int` or all `mpq`
        self.scale = scale  # positive
        self.offset = offset if any(offset) else ()

    @property
    def shape(self) -> tuple[int, ...]:
        return self.values.shape

    @property
    def d(self) -> int:
        return self.shape[1]

    @property
    def holds_objects(self) -> bool:
        """Whether `values` holds Python numbers, which makes work on it slow."""
        return self.values.dtype.kind == "O"

    @property
    def is_plain(self) -> bool:
        """Whether `values` is an ordinary NumPy array of the coordinates themselves."""
        return not self.offset and self.scale == 1 and not self.holds_objects

    @property
    def holds_integers(self) -> bool:
        """Whether the type of `values` is an integer one, of any width."""
        kind = self.values.dtype.kind
        return kind in "iu" or (kind == "O" and self.values.size > 0 and isinstance(self.values.flat[0], int))

    @property
    def holds_doubles(self) -> bool:
        """Whether `values` can be cast to float64 without loss."""
        if self.holds_objects:
            return False
        if self.values.dtype.kind == "f":
            return self.values.itemsize <= 8
        return self.values.itemsize < 8 or self.greatest_size() <= WHOLE_DOUBLES

    @property
    def stored_rows(self) -> np.ndarray:
        """A row for each point, as it is stored. Points whose rows are equal are copies."""
        return self.values

    def greatest_size(self) -> mpq:
        """An upper bound on the absolute values in `values`."""
        return max(rational(self.values.max(initial=0)), -rational(self.values.min(initial=0)))

    @property
    def has_absent_rows(self) -> bool:
        return self._absent is not None

    @property
    def absent(self) -> np.ndarray:
        """n booleans, True for each row that keeps its index but is no point, such as a withheld or deleted one."""
        return np.zeros(len(self), bool) if self._absent is None else self._absent.copy()

    def described(self, meaning: Meaning, absent: np.ndarray | None = None) -> "Points":
        """The same coordinates, with this meaning and these absent rows."""
        absent = absent if absent is not None and absent.any() else None
        if meaning is self.meaning and absent is self._absent:
            return self
        points = copy.copy(self)
        points.meaning, points._absent = meaning, absent
        return points

    def bare(self) -> "Points":
        """Forget the names, the metric, the box and the coordinate system.

        Returns
        -------
        Points
            The same coordinates, exactly, which every call takes by position and as those of flat space.

        Examples
        --------
        >>> import exactann as ea
        >>> ring = ea.KDTree([[1], [9]], boxsize=10).points
        >>> ea.knn(ring).distances.tolist(), ea.knn(ring.bare()).distances.tolist()
        ([[2.0], [2.0]], [[8.0], [8.0]])
        """
        return self.described(NO_MEANING, self._absent)

    def take(self, rows: Any) -> "Points":
        """The points at a slice, a mask or an array of indices."""
        return self._like_self(self._take(rows), rows)

    def copy(self) -> "Points":
        return self._like_self(self._copy(), slice(None))

    def in_order(self, columns: list[int] | None) -> "Points":
        """The points with these columns, in this order. None leaves them as they are."""
        if columns is None:
            return self
        return self._with_columns(columns).described(self.meaning.with_columns(columns), self._absent)

    def _like_self(self, taken: "Points", rows: Any) -> "Points":
        """Some rows of these points, with the meaning and the absent rows that they had here."""
        if self.meaning is NO_MEANING and self._absent is None:
            return taken
        return taken.described(self.meaning, None if self._absent is None else self._absent[rows])

    def _take(self, rows: Any) -> "Points":
        return Points(take_rows(self.values, rows), self.scale, self.offset)

    def _copy(self) -> "Points":
        return Points(np.array(self.values), self.scale, self.offset)

    def rationals(self) -> np.ndarray:
        """The (n, d) coordinates as `mpq` objects."""
        exact = (_rationals if self.values.itemsize > 8 else _mpqs)(self.values.astype(object))
        if self.scale != 1:
            exact = exact * self.scale
        return exact + np.array(self.offset, object) if self.offset else exact

    def row(self, i: int) -> tuple[mpq, ...]:
        """One point, as `mpq`s."""
        return tuple(self.take([i]).rationals()[0])

    def exact_array(self) -> np.ndarray:
        """A new array: of float64 if that loses nothing, and otherwise of the exact values."""
        return self.astype(np.float64) if self.is_plain and self.holds_doubles else np.array(self)

    def double_doubles(self, shifts: Sequence[mpq], factor: mpq) -> np.ndarray:
        """shifts + factor·values as double-doubles, in an array of shape (3, d, n). See `fill_double_doubles`."""
        triples = np.empty((3, self.d, len(self)))
        for axis, (terms, factors) in enumerate(self._columns()):

            def exact(rows: np.ndarray, axis: int = axis) -> list[mpq]:
                return [factor * rational(value) for value in self.take(rows).values[:, axis]]

            fill_double_doubles(triples[:, axis], terms, [factor * own for own in factors], shifts[axis], exact)
        return triples

    def _columns(self) -> Iterator[tuple[Terms, Sequence[mpq]]]:
        """Each column of `values` as terms, with their factors."""
        if self.holds_doubles:
            return ((Terms(column.astype(np.float64)), [_ONE]) for column in self.values.T)
        if self.holds_integers and self.greatest_size() < WHOLE_DOUBLES**2:
            return ((Terms.of_integers(column), [_ONE]) for column in self.values.T)
        return ((Terms(np.full(len(self), np.nan)), [_ONE]) for _ in range(self.d))

    @standard_mode
    def astype(self, dtype: Any) -> np.ndarray:
        """The coordinates as an array.

        Parameters
        ----------
        dtype : float16, float32, float64 or object

        Returns
        -------
        ndarray of shape (n, d)
            Each coordinate rounded once, to the nearest float; or exactly, as a `Fraction`. An absent row is NaN.

        Examples
        --------
        >>> import exactann as ea
        >>> ea.KDTree([["1/3"]]).points.astype(float).tolist()
        [[0.3333333333333333]]
        """
        dtype = np.dtype(dtype)
        if self._absent is not None:
            present = self._take(~self._absent).astype(dtype)
            array = np.full(self.shape, math.nan, dtype)
            array[~self._absent] = present
            return array
        if dtype.kind == "O":
            return _fractions(self.rationals())
        if dtype.kind != "f" or dtype.itemsize > 8:
            raise ValueError(f"points can be rounded to float16, float32 or float64, not to {dtype}")
        # NumPy casts a long double to float16 by way of float32, and so rounds it twice.
        can_cast = self.is_plain and (self.values.dtype.type, dtype.type) != (np.longdouble, np.float16)
        with np.errstate(over="ignore", invalid="ignore"):
            rounded = self.values.astype(dtype) if can_cast else self._rounded(dtype)
        if not np.isfinite(rounded).all():
            raise ValueError(f"row {np.argwhere(~np.isfinite(rounded))[0, 0]} is too large for {dtype}")
        return rounded

    def _rounded(self, dtype: np.dtype) -> np.ndarray:
        """Round by way of doubles, and then in rationals wherever that may differ from rounding once."""
        doubles = self._quotients()
        unsure = np.zeros(self.shape, bool)
        if doubles is None:
            high, low, error = self.double_doubles(self.offset or [mpq(0)] * self.d, self.scale)
            # Rounding keeps order, so if both ends of an interval round to the high part, so does all between them.
            most = np.where(error == 0, low, np.nextafter(low + error, np.inf))
            least = np.where(error == 0, low, np.nextafter(low - error, -np.inf))
            doubles, unsure = high.T, ((high + most != high) | (high + least != high)).T
        if dtype != np.float64:
            unsure |= may_round_twice(doubles, dtype) & (doubles != doubles.astype(dtype))
        rounded = doubles.astype(dtype, order="C")
        if unsure.any():
            rows, columns = np.nonzero(unsure)
            exact = self.take(rows).rationals()[np.arange(len(rows)), columns]
            rounded[rows, columns] = [_round_once(value, dtype) for value in exact]
        return rounded

    def _quotients(self) -> np.ndarray | None:
        """The nearest doubles, if each coordinate is a ratio of two whole doubles: division rounds those correctly."""
        if self.holds_objects or not self.holds_integers:
            return None
        common = math.lcm(*(int(x.denominator) for x in (self.scale, *self.offset)))
        factor = self.scale * common
        shifts = [shift * common for shift in self.offset]
        if max(common, (self.greatest_size() + 1) * factor + max(map(abs, shifts), default=0)) > WHOLE_DOUBLES:
            return None
        numerators = self.values * np.float64(int(factor))
        for axis, shift in enumerate(shifts):
            numerators[:, axis] += float(int(shift))
        return np.divide(numerators, common, out=numerators)

    def min(self, axis: int | None = None, **options: Any) -> Any:
        """The least coordinates, exactly. Absent rows are left out. `np.min(points, axis)` calls this.

        Parameters
        ----------
        axis : int, optional
            0 for each column, 1 for each row. By default, the least of all.

        Returns
        -------
        ndarray or number
            In the type of `np.asarray(points)`, which is `Fraction` unless a NumPy type holds the points.

        Examples
        --------
        >>> import exactann as ea
        >>> ea.KDTree([["0.1", "0.7"], ["0.3", "0.5"]]).points.min(axis=0).tolist()
        [Fraction(1, 10), Fraction(1, 2)]
        """
        return self._reduced(np.min, Points._corners, axis, options)

    def max(self, axis: int | None = None, **options: Any) -> Any:
        """The greatest coordinates, exactly. Absent rows are left out. `np.max(points, axis)` calls this.

        Parameters
        ----------
        axis : int, optional
            0 for each column, 1 for each row. By default, the greatest of all.

        Returns
        -------
        ndarray or number
            As for `min`.

        Examples
        --------
        >>> import exactann as ea
        >>> ea.KDTree([["0.1", "0.7"], ["0.3", "0.5"]]).points.max()
        Fraction(7, 10)
        """
        return self._reduced(np.max, Points._corners, axis, options)

    def mean(self, axis: int | None = None, dtype: Any = None, **options: Any) -> Any:
        """The exact mean of the coordinates. Absent rows are left out. `np.mean(points, axis)` calls this.

        Parameters
        ----------
        axis : int, optional
            0 for the centroid, 1 for each row. By default, the mean of all.
        dtype : float type, optional
            The type to which the exact mean is rounded.

        Returns
        -------
        ndarray or number
            Of `Fraction`, unless a type is given.

        Examples
        --------
        >>> import exactann as ea
        >>> ea.KDTree([[0, 1], [0, 1], [1, 1]]).points.mean(axis=0).tolist()
        [Fraction(1, 3), Fraction(1, 1)]
        """
        mean = self._reduced(lambda array, **kw: np.mean(_exact_cells(array), **kw), Points._centroid, axis, options)
        if dtype is None:
            return mean
        round_once = np.frompyfunc(lambda x: x if x != x else _round_once(rational(x), np.dtype(dtype)), 1, 1)
        return np.asarray(round_once(mean), dtype)[()]

    @standard_mode
    def _reduced(
        self, reduce: Callable[..., Any], summarize: Callable[["Points"], "Points"], axis: Any, options: dict[str, Any]
    ) -> Any:
        """A reduction by NumPy. If it runs over the rows, it is given a few rows that have the same result."""
        if axis is not None and 0 not in normalize_axis_tuple(axis, self.ndim):
            with np.errstate(invalid="ignore"):  # an absent row is NaN
                return reduce(np.asarray(self), axis=axis, **options)
        if "where" in options:
            raise TypeError("Points do not take `where`: select the rows first, as in points[mask]")
        present = self if self._absent is None else self._take(~self._absent)
        if not len(present):
            raise ValueError("there are no points, so they have no least, greatest or mean coordinate")
        reduced = reduce(np.asarray(summarize(present)), axis=axis, **options)
        return with_meaning(reduced, self.meaning) if np.shape(reduced)[-1:] == (self.d,) else reduced

    def _corners(self) -> "Points":
        """The lower and the upper corner of the bounding box."""
        return Points(self._value_range(), self.scale, self.offset)

    def _centroid(self) -> "Points":
        return Points(np.array([self._value_sums()], object) / len(self), self.scale, self.offset)

    def _value_range(self) -> np.ndarray:
        """The least and the greatest of each column of `values`, in an array of shape (2, d)."""
        return np.array([[column.min(), column.max()] for column in self.values.T], self.values.dtype).T

    def _value_sums(self) -> list[mpq]:
        """The exact sum of each column of `values`."""
        if self.holds_integers and self.greatest_size() * len(self) < 2**63:
            return [mpq(int(column.sum(dtype=np.int64))) for column in self.values.T]
        if self.holds_doubles:
            return [exact_sum(column.astype(np.float64)) for column in self.values.T]
        if self.holds_integers:
            return [mpq(sum(column.tolist())) for column in self.values.T]
        return Points(self.values).rationals().sum(axis=0).tolist()

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        is_in_place = set(options) == {"out"} and options["out"][0] is self
        if method == "__call__" and ufunc in (np.add, np.subtract) and (is_in_place or not options):
            left, right = inputs
            if isinstance(left, Points) and left._is_one_point(right):
                return left._moved(right, 1 if ufunc is np.add else -1)
            if isinstance(right, Points) and right._is_one_point(left):
                signed = right if ufunc is np.add else right._negated().described(right.meaning, right._absent)
                return signed._moved(left, 1)
        return super().__array_ufunc__(ufunc, method, *inputs, **options)

    def _is_one_point(self, x: Any) -> bool:
        """Whether x would be broadcast to every row alike."""
        shape = x.shape if hasattr(x, "shape") else np.array(x, object).shape
        return shape in ((), (1,), (self.d,), (1, 1), (1, self.d))

    @standard_mode
    def _moved(self, point: Any, direction: int) -> "Points":
        """These points plus direction·point. Only the offset changes."""
        given = point if isinstance(point, np.ndarray) else np.array(point, object)
        steps = [rational(x) for x in given.flat] * (self.d // given.size)
        names = getattr(point, "meaning", NO_MEANING).names or tuple(map(str, getattr(point, "keys", tuple)()))
        if order := order_by_name(names, self.meaning.names):
            steps = [steps[i] for i in order]
        offset = tuple(x + direction * step for x, step in zip(self.offset or (0,) * self.d, steps, strict=True))
        moved = self.copy()
        moved.offset = offset if any(offset) else ()
        return moved

    def _negated(self) -> "Points":
        values = self.values
        if values.dtype.kind in "iu":
            values = values.astype(np.int64 if self.greatest_size() < 2**63 else object)
        return Points(-values, self.scale, tuple(-x for x in self.offset))

    def __len__(self) -> int:
        return self.shape[0]

    def __iter__(self) -> Iterator[np.ndarray]:
        return (self[i] for i in range(len(self)))

    @standard_mode
    def __getitem__(self, key: Any) -> Any:
        if type(key) in _INDICES and self._whole_lattice and self._absent is None:  # as in a loop over queries
            common, factor, shifts = self._whole_lattice
            values = self.values[key]
            row = [Fraction(s + factor * v, common) for s, v in zip(shifts, values.tolist(), strict=True)]
            found = with_meaning(np.fromiter(row, object, len(row)), self.meaning)
            if type(found) is NamedArray:
                found.source = row, values.astype(np.float64), self.scale, self.offset
            return found
        found = self._item(key)
        if isinstance(found, np.ndarray):
            return with_meaning(found, self.meaning.after_indexing(key, self.shape))
        return found

    @functools.cached_property
    def _whole_lattice(self) -> WholeLattice | None:
        """If the points are NumPy's integers on a lattice."""
        is_lattice = not (self.is_plain or self.holds_objects) and self.holds_integers
        return WholeLattice.of(self.scale, self.offset, self.d) if is_lattice else None

    def _item(self, key: Any) -> Any:
        rows, *columns = key if isinstance(key, tuple) and key else (key,)
        if not isinstance(rows, slice):
            rows = np.asarray(rows)
        if isinstance(rows, slice) or (rows.ndim == 1 and rows.dtype.kind == "b"):
            taken, shape = self.take(rows), None
        elif rows.dtype.kind in "iu" or not rows.size:
            taken, shape = self.take(rows.astype(np.intp).ravel()), rows.shape
        else:
            return np.asarray(self)[key]
        if len(columns) == 1 and isinstance(columns[0], slice):
            taken = taken if columns[0] == slice(None) else taken.in_order(list(range(self.d)[columns[0]]))
        elif columns:
            every = slice(None) if isinstance(rows, slice) else np.arange(len(taken)).reshape(shape or len(taken))
            return taken._cells((0 if shape == () else every, *columns))
        if shape is None or len(shape) == 1:
            return taken
        return GatheredPoints(taken, (*shape, taken.d)) if shape else np.asarray(taken)[0]

    def _with_columns(self, columns: list[int]) -> "Points":
        offset = tuple(self.offset[i] for i in columns) if self.offset else ()
        return Points(self.values.take(columns, axis=1), self.scale, offset)

    def _cells(self, key: tuple) -> Any:
        """np.asarray(self)[key], without converting the other cells."""
        if self._absent is not None:
            return np.asarray(self)[key]
        if self.is_plain:
            return self.values[key]
        offsets = np.broadcast_to(np.array(self.offset or 0, object), self.shape)[key]
        return _fractions(_rationals(np.asarray(self.values[key]).astype(object)) * self.scale + offsets)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        if dtype is None and self._absent is not None:
            return self.astype(np.float64 if self.is_plain and self.holds_doubles else object)
        if dtype is None:
            return np.array(self.values, copy=copy) if self.is_plain else self.astype(object)
        return self.astype(dtype)

    def __repr__(self) -> str:
        purpose = "" if self.meaning.is_flat else f", for {self.meaning.purpose}"
        absent = "" if self._absent is None else f", of which {np.count_nonzero(self._absent):,} are absent"
        return f"<{len(self):,} exact points in {self.d}-D{absent}{purpose}>"


class GatheredPoints(_ArrayArithmetic):
    """`points[indices]` for an array of indices of two or more axes, such as an answer's.

    `astype(float)` and further indexing work at the speed of arrays. All else is done on its array of `Fraction`s.
    """

    def __init__(self, points: Points, shape: tuple[int, ...]) -> None:
        self.points, self.shape, self.ndim = points, shape, len(shape)

    def astype(self, dtype: Any) -> np.ndarray:
        return self.points.astype(dtype).reshape(self.shape)

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, key: Any) -> Any:
        keys = key if isinstance(key, tuple) else (key,)
        if not all(isinstance(part, int | np.integer | slice) for part in keys):
            return np.asarray(self)[key]
        rows = np.arange(len(self.points)).reshape(self.shape[:-1])
        return self.points[rows[keys[: rows.ndim]], *keys[rows.ndim :]]

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return self.points.__array__(dtype, copy).reshape(self.shape)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or not hasattr(np.ndarray, name):
            raise AttributeError(name)
        return getattr(np.asarray(self), name)

    def __repr__(self) -> str:
        return f"<exact points of shape {self.shape}>"


def take_rows(array: np.ndarray, rows: Any) -> np.ndarray:
    """array[rows]. `take` is several times faster, unless it must first copy the whole array."""
    if isinstance(rows, np.ndarray) and rows.dtype.kind in "iu" and array.flags.c_contiguous and array.flags.aligned:
        return np.asarray(array).take(rows, axis=0)
    return array[rows]


def _round_once(value: mpq, dtype: np.dtype) -> float:
    form = np.finfo(dtype)
    ulp = mpq(2) ** (max(binary_exponent(value), form.minexp) - form.nmant)
    rounded = round(value / ulp) * ulp
    return round_to_nearest(rounded) if abs(rounded) < 2**1024 else np.inf
