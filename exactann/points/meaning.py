"""What a file or a frame says about its points, besides their coordinates: names, a metric, a box, a system.

A `Meaning` only records this. The rules that act on it are in `metrics/matching.py`.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, SupportsIndex

import numpy as np
from gmpy2 import mpq

from exactann.points.names import is_geographic, is_in_radians

SPHERICAL = ("great_circle", "haversine")


@dataclass(frozen=True, eq=False)
class Meaning:
    """A field is empty or None if nothing states it."""

    names: tuple[str, ...] = ()  # of the columns
    metric: str | None = None  # the name of the one that the points are meant for
    p: mpq | float | None = None  # of a Minkowski metric
    boxsize: tuple[mpq, ...] | None = None  # for each column; 0 does not wrap
    system: Any = None  # the coordinate system, which has `==`, `str` and, for a stored index, `spelled`
    unit: str | None = None  # that of x and y in the system, as `names.unit` spells it
    path: str = ""  # of the file
    is_picked: bool = False  # whether the caller chose the file's columns, and so their order
    had_longitude_first: bool = False  # in the file

    @property
    def is_flat(self) -> bool:
        """Whether plain Euclidean distance suits the points."""
        return self.metric in (None, "euclidean") and self.boxsize is None

    @property
    def purpose(self) -> str:
        """What the points are meant for, in the words of a message."""
        box = "" if self.boxsize is None else f" in the periodic box {spelled(self.boxsize)}"
        return f"the metric {self.metric or 'euclidean'}{'' if self.p is None else f' with p = {self.p}'}{box}"

    def adds_nothing_to(self, other: "Meaning") -> bool:
        """Whether queries with this meaning can be taken as they are, in flat space, by points with the other."""
        has_same_columns = self.names == other.names or not (self.names and other.names)
        return has_same_columns and self.is_flat and self.system is None

    def with_columns(self, columns: Sequence[int]) -> "Meaning":
        """That of some columns, in this order. Without both of its angles, a point is no longer on the globe."""
        names = tuple(self.names[i] for i in columns) if self.names else ()
        sizes = tuple(self.boxsize[i] for i in columns) if self.boxsize else ()
        leaves_globe = self.metric in SPHERICAL and not (is_geographic(names) or list(columns) == [0, 1])
        metric = None if leaves_globe else self.metric
        return replace(self, names=names, boxsize=sizes if any(sizes) else None, metric=metric)

    def after_indexing(self, key: Any, shape: tuple[int, ...]) -> "Meaning":
        """That of array[key], for an array of this shape whose last axis holds the coordinates."""
        parts = key if isinstance(key, tuple) else (key,)
        if self is NO_MEANING or not parts:
            return self
        *leading, last = parts
        if len(parts) < len(shape) and not any(part is Ellipsis for part in leading):
            is_mask_of_cells = getattr(last, "dtype", None) == np.bool_ and last.ndim > 1
            return NO_MEANING if is_mask_of_cells or last is None else self
        if last is Ellipsis:
            return self
        is_list_of_columns = np.ndim(last) == 1 and not any(np.ndim(part) for part in leading)
        if isinstance(last, slice) or is_list_of_columns:
            return self.with_columns(np.arange(shape[-1])[last].tolist())
        return NO_MEANING


NO_MEANING = Meaning()


def metric_for_names(names: Sequence[str]) -> str | None:
    """The metric that a file with such columns is meant for, if they say."""
    if not is_geographic(names):
        return None
    return "haversine" if any(map(is_in_radians, names)) else "great_circle"


def spelled(numbers: Sequence[mpq | float]) -> str:
    """Numbers for a person to read, with commas between: short decimals as such, and a double as Python prints it."""

    def word(number: mpq | float) -> str:
        if isinstance(number, float) or number.denominator == 1 or not 1e-300 < abs(number) < 1e300:
            return str(number)
        decimal = repr(float(number))
        return decimal if number in (mpq(decimal), float(number)) else str(number)

    return ",".join(map(word, numbers))


class NamedArray(np.ndarray):
    """An array that remembers what its columns mean. Indexing, copying and pickling keep that; arithmetic does not."""

    meaning = NO_MEANING

    def __getitem__(self, key: Any) -> Any:
        if type(key) is int and self.ndim > 1:  # one point, as in a loop over queries, which has to be quick
            row: Any = super().__getitem__(key)
            row.meaning = self.meaning
            return row
        return with_meaning(np.asarray(self)[key], self.meaning.after_indexing(key, self.shape))

    def copy(self, order: Any = "C") -> Any:
        return with_meaning(np.asarray(self).copy(order), self.meaning)

    def __copy__(self) -> Any:
        return self.copy()

    def __deepcopy__(self, memo: Any) -> Any:
        return self.copy()

    def __reduce_ex__(self, protocol: SupportsIndex) -> tuple[Any, ...]:
        return with_meaning, (np.asarray(self), self.meaning)

    def __array_wrap__(self, array: np.ndarray, context: Any = None, return_scalar: bool = False) -> Any:
        return array[()] if return_scalar else array

    def __repr__(self) -> str:
        return repr(np.asarray(self))


def with_meaning(array: Any, meaning: Meaning) -> Any:
    """A view of an array that remembers the meaning. A number, or an array with nothing to remember, is as it was."""
    if not isinstance(array, np.ndarray) or (not meaning.names and meaning.is_flat and meaning.system is None):
        return array
    named = array.view(NamedArray)
    named.meaning = meaning
    return named
