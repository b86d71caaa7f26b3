"""An exact point set: row i is offset + scale·values[i], with nothing rounded.

Arrays keep their own type. Decimals and lidar are integers on a lattice, which compiled code can use as they are.
"""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
from gmpy2 import mpq

from exactann.arithmetic.numbers import binary_exponent, fraction, nearest, rational

WHOLE_DOUBLES = 2**53  # every integer up to here is a double

_ONE = mpq(1)
_rationals = np.frompyfunc(rational, 1, 1)
_mpqs = np.frompyfunc(mpq, 1, 1)  # faster, but it takes no long double
_fractions = np.frompyfunc(fraction, 1, 1)


def may_round_twice(doubles: np.ndarray, dtype: Any) -> np.ndarray:
    """Rounding twice differs from rounding once only where the double is halfway between two narrower floats."""
    return np.ldexp(np.frexp(doubles)[0], np.finfo(dtype).nmant + 2) % 1 == 0


class Points:
    """n points in d dimensions, held exactly. Every call that takes points takes these.

    It slices like an array. `np.asarray(points)` holds the exact values, as `Fraction`s where no NumPy type can;
    `points.astype(float)` rounds them.
    """

    __slots__ = ("offset", "scale", "values")

    def __init__(self, values: np.ndarray, scale: mpq = _ONE, offset: tuple[mpq, ...] = ()) -> None:
        self.values = values  # (n, d) and finite: a NumPy number type, or objects that are all `int` or all `mpq`
        self.scale = scale  # positive
        self.offset = offset if any(offset) else ()

    @property
    def shape(self) -> tuple[int, ...]:
        return self.values.shape

    @property
    def d(self) -> int:
        return self.values.shape[1]

    @property
    def is_plain(self) -> bool:
        """Whether `values` is an ordinary NumPy array of the coordinates themselves."""
        return not self.offset and self.scale == 1 and self.values.dtype.kind != "O"

    @property
    def holds_integers(self) -> bool:
        """Whether the type of `values` is an integer one, of any width."""
        kind = self.values.dtype.kind
        return kind in "iu" or (kind == "O" and self.values.size > 0 and isinstance(self.values.flat[0], int))

    @property
    def holds_doubles(self) -> bool:
        """Whether `values` can be cast to float64 without loss."""
        values = self.values
        if values.dtype.kind == "f":
            return values.itemsize <= 8
        if values.dtype.kind == "O":
            return False
        return values.itemsize < 8 or max(int(values.max(initial=0)), -int(values.min(initial=0))) <= WHOLE_DOUBLES

    def take(self, rows: Any) -> "Points":
        """The points at a slice, a mask or an array of indices."""
        return Points(self.values[rows], self.scale, self.offset)

    def copy(self) -> "Points":
        return Points(np.array(self.values), self.scale, self.offset)

    def rationals(self) -> np.ndarray:
        """The (n, d) coordinates as `mpq` objects."""
        exact = (_rationals if self.values.itemsize > 8 else _mpqs)(self.values.astype(object))
        if self.scale != 1:
            exact = exact * self.scale
        return exact + np.array(self.offset, object) if self.offset else exact

    def row(self, i: int) -> tuple[mpq, ...]:
        """One point, as `mpq`s."""
        scaled = [rational(value) * self.scale for value in self.values[i].tolist()]
        return tuple(x + shift for x, shift in zip(scaled, self.offset, strict=True)) if self.offset else tuple(scaled)

    def astype(self, dtype: Any) -> np.ndarray:
        """The coordinates rounded once, to the nearest value of a float type; or as `Fraction`s, for `object`."""
        dtype = np.dtype(dtype)
        if dtype.kind == "O":
            return _fractions(self.rationals())
        if dtype.kind != "f" or dtype.itemsize > 8:
            raise ValueError(f"points can be rounded to float16, float32 or float64, not to {dtype}")
        with np.errstate(over="ignore"):
            rounded = self.values.astype(dtype) if self.is_plain else self._rounded(dtype)
        if not np.isfinite(rounded).all():
            raise ValueError(f"row {np.argwhere(~np.isfinite(rounded))[0, 0]} is too large for {dtype}")
        return rounded

    def _rounded(self, dtype: np.dtype) -> np.ndarray:
        form = np.finfo(dtype)

        def round_once(value: mpq) -> float:
            if not value:
                return 0.0
            last_place = mpq(2) ** (max(binary_exponent(value), form.minexp) - form.nmant)
            rounded = round(value / last_place) * last_place
            return nearest(rounded) if abs(rounded) < 2**1024 else np.inf

        numerators, denominators = self._ratios()
        try:
            doubles = (numerators / denominators).astype(np.float64)  # Python rounds a ratio of integers correctly
        except OverflowError:
            return np.frompyfunc(round_once, 1, 1)(self.rationals()).astype(dtype)
        if dtype != np.float64:
            halfway = may_round_twice(doubles, dtype)
            ratios = zip(numerators[halfway], np.broadcast_to(denominators, self.shape)[halfway], strict=True)
            doubles[halfway] = [round_once(mpq(*ratio)) for ratio in ratios]
        return doubles.astype(dtype)

    def _ratios(self) -> tuple[np.ndarray, np.ndarray]:
        """Numerators and denominators of the coordinates, as Python integers that broadcast together."""
        if not self.holds_integers:
            return np.frompyfunc(lambda x: (int(x.numerator), int(x.denominator)), 1, 2)(self.rationals())
        common = math.lcm(*(int(x.denominator) for x in (self.scale, *self.offset)))
        shifts = np.array([int(shift * common) for shift in self.offset] or [0], object)
        return self.values.astype(object) * int(self.scale * common) + shifts, np.array([common], object)

    def __len__(self) -> int:
        return len(self.values)

    def __iter__(self) -> Iterator[np.ndarray]:
        return (self[i] for i in range(len(self)))

    def __getitem__(self, key: Any) -> Any:
        values = self.values[key]
        offset = np.broadcast_to(np.array(self.offset or 0, object), self.shape)
        if np.ndim(values) == 2 and (not isinstance(key, tuple) or isinstance(key[-1], slice)):
            shifts = offset[key if isinstance(key, tuple) else slice(None)][:1]
            return Points(values, self.scale, tuple(map(rational, shifts.flat)))
        if self.is_plain:
            return values
        return _fractions(_rationals(np.asarray(values).astype(object)) * self.scale + offset[key])

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        if dtype is None:
            return np.array(self.values, copy=copy) if self.is_plain else self.astype(object)
        return self.astype(dtype)

    def __repr__(self) -> str:
        return f"<{len(self):,} exact points in {self.d}-D>"
