"""What a file or a data frame says about its points besides their coordinates: names, a metric, a box, a system.

The first half of this file reads column names. A name may say that its column is an axis, a label or one of a series,
and in what unit. Letter case does not matter. The second half is `Meaning`, which records what was said, and
`NamedArray`, which carries it with a plain array. The rules that act on a meaning are in `metrics/matching.py`.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from functools import lru_cache
from itertools import pairwise
from typing import Any, SupportsIndex

import numpy as np
from gmpy2 import mpq

LATITUDE, LONGITUDE = "latitude", "longitude"
HEIGHT = "height"  # perhaps the third axis, and perhaps the size of a thing that stands there
SPHERICAL = ("great_circle", "haversine")  # the metrics on the globe

_REMEMBERED = 1 << 13  # names; an embedding has thousands, and many rules ask about each
_LONG_RISE = 6  # so many numbers seldom rise by chance
_AXES = {
    "x": "x|east(ing)?s?",
    "y": "y|north(ing)?s?",
    "z": "z( in)?|elev(ation)?|alt(itude)?",
    HEIGHT: "h|ht|hgt|height|depth|level|rl|up|down|h(ö|oe?)he",
}
_ANGLES = {LATITUDE: "g?lat|latitud(e|ine)?|breitengrad", LONGITUDE: "g?lon|long|lng|longitud(e|ine)?|l(ä|ae)ngengrad"}
_SKY = {LATITUDE: "dec?|decl(ination)?|delta(?= ?j)", LONGITUDE: "ra|right ?ascension|alpha(?= ?j)"}
_SKY_NAME = r"((obj(ect)?|target|source|src|gal|star|host|coord) )?({})( ?([jb]?\d{{4}}|{}))*"
_SKY_SUFFIXES = "icrs|mean|obj|d|deg(rees)?|rad(ians)?|h|hrs?|hours"
_LENGTHS = {
    "kilometres": "km|kilomet(er|re)s?",
    "metres": "m|met(er|re)s?|masl",
    "centimetres": "cm|centimet(er|re)s?",
    "millimetres": "mm|millimet(er|re)s?",
    "micrometres": "[uμ]m|microns?|micromet(er|re)s?",
    "nanometres": "nm|nanomet(er|re)s?",
    "ångströms": "å|[aå]ngstr[oö]ms?",
    "US survey feet": "(us ?(survey )?|survey |s)(ft|feet|foot)|(ft|feet|foot) ?us",
    "feet": "ft|feet|foot",
    "inches": "inch(es)?",
    "yards": "yd|yards?",
    "miles": "mi|miles?",
}
_UNITS = _LENGTHS | {
    "picometres": "pm",
    "bohrs": "bohrs?",
    "fathoms": "fathoms?",
    "nautical miles": "nmi",
    "astronomical units": "au",
    "parsecs": "pc|parsecs?",
    "kiloparsecs": "kpc",
    "megaparsecs": "mpc",
    "pixels": "px|pixels?|voxels?",
    "slices": "slices?",
    "radians": "rad(ians?)?",
    "degrees": "°|deg(rees?)?",
}
_REVERSED = {LATITUDE: ("south", "s|south(ern)?"), LONGITUDE: ("west", "w|west(ern)?")}
_FILLER = re.compile(
    "|".join(["coord(inate)?s?|pos(ition)?|loc(ation)?|point|cent(er|re|roid)|utm", *_LENGTHS.values()])
)
_LABEL = re.compile(
    r"|#|unnamed:.*|(.*[\W_])?(id|idx|index|uuid|no|nr|num|number|key)|id[\W_].*|"
    r"(f|o|u|g|p|pt|point|object|row|node|site|vertex|station|sample|record|item|user)(id|no|nr|num|index)|"
    r"row|row.?names?|point|pt|node|site|vertex|station|name|word|token|sample|serial|seq|level_0|"
    r"label|class(ification)?|target|cluster|category|group|code|type|time(stamp)?|date|intensity|"
    r"(remark|note|comment|desc|description)s?"
)


def bare(name: str) -> str:
    """A column's name without case or unit: "X (m)" is "x"."""
    return re.sub(r"\s*[(\[].*[)\]]$", "", name.strip().casefold())


def _words(name: str) -> list[str]:
    """The words of a name such as POINT_X, decimalLatitude or xcoord."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])|(?=(?i:coord))", " ", name)
    return re.findall(r"[^\W_]+", bare(spaced))


@lru_cache(_REMEMBERED)
def meaning(name: str) -> str | None:
    """The axis that a name stands for: "x", "y", "z", HEIGHT, LATITUDE or LONGITUDE.

    Any name with the word "lat" in it is a latitude, and so is a declination, but normal_x is no x.
    """
    words = [word for word in _words(name) if not _FILLER.fullmatch(word)]
    for angle, patterns in _ANGLES.items():
        if any(re.fullmatch(patterns, word) for word in words):
            return angle
    if celestial := sky_angle(name):
        return celestial
    for axis, patterns in _AXES.items():
        if re.fullmatch(patterns, " ".join(words)):
            return axis
    if any(re.fullmatch("elev(ation)?|altitude|height|depth", word) for word in words):
        return HEIGHT
    return None


def sky_angle(name: str) -> str | None:
    """LATITUDE for a declination, and LONGITUDE for a right ascension."""
    words = " ".join(_words(name))
    patterns = {angle: _SKY_NAME.format(stem, _SKY_SUFFIXES) for angle, stem in _SKY.items()}
    return next((angle for angle, pattern in patterns.items() if re.fullmatch(pattern, words)), None)


@lru_cache(_REMEMBERED)
def unit(name: str) -> str | None:
    """The unit in a name, in a fixed form: "feet" for Z (ft) and z_feet, "degrees south" for Latitude (°S)."""
    words = _normalized(name)

    def says(patterns: str) -> bool:
        return bool(re.search(f"(?<![^ ])({patterns})(?![^ ])", words))

    stated = next((unit for unit, patterns in _UNITS.items() if " " in words and says(patterns)), None)
    if sky_angle(name) and says("h|hrs?|hours"):
        return "hours"
    direction, patterns = _REVERSED.get(meaning(name) or "", (None, ""))
    return f"{stated or 'degrees'} {direction}" if direction and says(patterns) else stated


def is_unit(cell: str) -> bool:
    """Whether a cell begins with a unit, as "m" and "degrees_north" do, or is in brackets and no number."""
    is_known = re.fullmatch(f"(decimal )?({'|'.join(_UNITS.values())}|in|dd|units?)( \\D*)?", _normalized(cell))
    return bool(is_known or re.fullmatch(r"[(\[](?![-\d.,]+.$).*[)\]]", cell))


def with_unit(name: str, cell: str) -> str:
    """A name with the unit that a cell below it states, unless it states one itself."""
    joined = f"{name} ({cell.strip('()[]')})"
    return joined if is_unit(cell) and unit(joined) != unit(name) and bare(name) == name.casefold() else name


def _normalized(name: str) -> str:
    """Every word of a name, its unit too, in lower case and with spaces between."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).casefold().replace("º", "°")
    return " ".join(re.findall(r"[^\W_]+|°", re.sub(r"[(\[]in[)\]]|[_ ]in$", " inches", spaced)))


def is_reversed(stated: str | None) -> bool:
    """Whether a unit counts south or west."""
    return stated is not None and stated.endswith(("south", "west"))


def doubt_about_units(names: Sequence[str]) -> str | None:
    """Why the numbers under these names, as they are written, may not be coordinates in one space."""
    units = {name: stated for name in names if (stated := unit(name))}
    for name, stated in units.items():
        if is_reversed(stated):
            return f"column {name!r} counts {stated}, which are negative on the globe"
        if stated == "hours":
            return f"column {name!r} is in hours, but the globe takes degrees or radians"
    for (name, stated), (other, other_stated) in pairwise(units.items()):
        if stated != other_stated:
            return f"column {name!r} is in {stated}, but {other!r} is in {other_stated}"
    return None


def order_by_name(names: Sequence[str], wanted: Sequence[str]) -> list[int] | None:
    """The position of each wanted column, if both lists hold the same names, or names of the same axes."""
    for key in (str, bare, _axis):
        ours, theirs = [key(name) for name in names], [key(name) for name in wanted]
        if ours and sorted(ours) == sorted(theirs) and len(set(ours)) == len(ours):
            positions = {name: i for i, name in enumerate(ours)}
            return [positions[name] for name in theirs]
    return None


def _axis(name: str) -> str:
    axis = meaning(name)
    return "z" if axis == HEIGHT else axis or bare(name)


def has_axes(names: Sequence[str]) -> bool:
    return is_geographic(names) or {"x", "y"} <= set(map(meaning, names))


def is_geographic(names: Sequence[str]) -> bool:
    return {LATITUDE, LONGITUDE} <= set(map(meaning, names))


def is_in_radians(name: str) -> bool:
    return bool(re.search(r"(?<![a-z])rad(ians?)?(?![a-z])", name.casefold()))


def is_label(name: str) -> bool:
    """Whether the name is that of an id, a note or a class."""
    return bool(_LABEL.fullmatch(bare(name)) or re.search(r"[a-z](Id|ID)$", name))


def marks_a_header(name: str) -> bool:
    """Whether this word marks its line as a header rather than a title."""
    return bool(re.fullmatch(r"[xyz]|[xv]\d+|id|index|lat(itude)?|lon(gitude)?|easting|northing", bare(name)))


def may_head_columns(numbers: Sequence[str]) -> bool:
    """Whether numbers rise evenly or for long, as positions and wavelengths do. Two must be 0 and 1, or years."""
    if not all(re.fullmatch(r"[0-9]{1,9}(\.[0-9]{1,9})?", number) for number in numbers):
        return False
    if len(numbers) == 2:
        return numbers[0].isdigit() and int(numbers[0]) not in range(1, 1000) and numbers[1] == str(int(numbers[0]) + 1)
    steps = {Decimal(b) - Decimal(a) for a, b in pairwise(numbers)}
    return min(steps, default=0) > 0 and (len(steps) == 1 or len(numbers) >= _LONG_RISE)


def is_series(names: Sequence[str]) -> bool:
    """Whether the names differ only by a number, as V1, V2, V3 do, or by successive letters, as px, py, pz do."""
    plain = [bare(name) for name in names]
    if len({re.sub(r"\d+", "0", name) for name in plain}) == 1:
        return True
    if len(set(map(len, plain))) > 1:
        return False
    varying = [letters for letters in zip(*plain, strict=True) if len(set(letters)) > 1]
    return len(varying) == 1 and all(ord(b) == ord(a) + 1 for a, b in pairwise(varying[0]))


@dataclass(frozen=True, eq=False)
class Meaning:
    """What is known about some points besides their coordinates. A field is empty or None if nothing states it."""

    names: tuple[str, ...] = ()  # of the columns
    metric: str | None = None  # the name of the one that the points are meant for
    p: mpq | float | None = None  # of a Minkowski metric
    boxsize: tuple[mpq, ...] | None = None  # for each column; 0 does not wrap
    system: Any = None  # the coordinate system, as its name or as an object that has `==`, `str` and `as_json`
    unit: str | None = None  # that of x and y in the system, in the standard form that `unit` gives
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
        box = "" if self.boxsize is None else f" in the periodic box {format_numbers(self.boxsize)}"
        return f"the metric {self.metric or 'euclidean'}{'' if self.p is None else f' with p = {self.p}'}{box}"

    def adds_nothing_to(self, other: "Meaning") -> bool:
        """Whether queries with this meaning can be taken as they are, in flat space, by points with the other."""
        has_same_columns = self.names == other.names or not (self.names and other.names)
        return has_same_columns and self.is_flat and self.system is None

    def with_columns(self, columns: Sequence[int]) -> "Meaning":
        """The meaning of some columns, in this order. Without both of its angles, a point is no longer on the globe."""
        names = tuple(self.names[i] for i in columns) if self.names else ()
        sizes = tuple(self.boxsize[i] for i in columns) if self.boxsize else ()
        leaves_globe = self.metric in SPHERICAL and not (is_geographic(names) or list(columns) == [0, 1])
        metric = None if leaves_globe else self.metric
        return replace(self, names=names, boxsize=sizes if any(sizes) else None, metric=metric)

    def after_indexing(self, key: Any, shape: tuple[int, ...]) -> "Meaning":
        """The meaning of array[key], for an array of this shape whose last axis holds the coordinates."""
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


def format_numbers(numbers: Sequence[mpq | float]) -> str:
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
    source: tuple[list[Any], np.ndarray, mpq, tuple[mpq, ...]] | None = None
    """Of one row of `Points`: the cells that it was made with, which may since have changed; their whole values,
    rounded to doubles; and their scale and offset. A search reads these faster than it reads `Fraction`s."""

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
