"""Which columns are coordinates: those that the caller picks, those named as axes, or all of them if they are alike.

Where the names or the first values leave a doubt, an error lists the columns and asks for --columns. Columns that the
caller picks are taken as they are written, unless their signs stand in another column.
"""

import math
import re
from collections.abc import Callable, Iterable, Sequence
from itertools import pairwise
from numbers import Integral

from exactann.files.decimals import holds_numbers
from exactann.points.meaning import (
    HEIGHT,
    LATITUDE,
    LONGITUDE,
    bare,
    doubt_about_units,
    is_geographic,
    is_label,
    is_series,
    meaning,
    sky_angle,
)

Columns = str | int | Sequence[str | int] | None

Cells = Sequence[Sequence[str]]
"""The first cells of each column."""

Sample = list[float] | None
"""The first values of a column: None if it holds text, and empty if it is blank."""

ELEMENTS = 118

_LISTED = 16
_WIDEST_SCAN = 13  # a position, a colour, a normal and a few readings
_HEMISPHERES = {  # the words for the positive one, and for the negative one
    LATITUDE: ({"n", "north", "northern"}, {"s", "south", "southern"}),
    LONGITUDE: ({"e", "east", "eastern"}, {"w", "west", "western"}),
}
_QUADRANTS = {"ne", "nw", "se", "sw"}
_ENOUGH_ROWS = 20  # to show that a column holds nothing but whole numbers


def picked(columns: Columns, names: Sequence[str], width: int) -> list[int]:
    """The positions of `columns`: names, positions from 0, or ranges such as "1-3", in a list or joined by commas."""
    listed = str(columns).split(",") if isinstance(columns, str) or not isinstance(columns, Iterable) else columns
    positions = [position for column in listed for position in _positions(column, names, width)]
    if not positions or len(set(positions)) < len(positions):
        raise ValueError(f"--columns must name one or more columns, each once; got {columns!r}")
    return positions


def one_column(column: str, names: Sequence[str], width: int) -> int:
    """The position of a column that is given by name or by position."""
    position, *more = _positions(column, names, width)
    if more:
        raise ValueError(f"the ids must be in one column; got {column!r}")
    return position


def _positions(column: str | int, names: Sequence[str], width: int) -> Sequence[int]:
    text = str(column).strip()
    if not isinstance(column, Integral):
        for form in (str.strip, str.casefold, bare, _in_full):
            found = [i for i, name in enumerate(names) if text and form(name) == form(text)]
            if len(found) > 1:
                raise ValueError(f"columns {found[0]} and {found[1]} are both named {text!r}: pick by position")
            if found:
                return found
    if span := re.fullmatch(r"(\d+)(?:-(\d+))?", text):
        first, last = int(span[1]), int(span[2] or span[1])
        if first <= last < width:
            return range(first, last + 1)
    raise ValueError(f"there is no column {text!r}; the columns are {_listing(names, width)}")


def _in_full(name: str) -> str:
    return {"lat": LATITUDE, "lon": LONGITUDE, "long": LONGITUDE, "lng": LONGITUDE}.get(bare(name), bare(name))


def named_axes(names: Sequence[str]) -> list[int]:
    """The positions of x, y and any z, in that order, or of other named axes, in the file's. Empty without axes."""
    meanings = [meaning(name) for name in names]

    def the_one(axis: str) -> int:
        found = [i for i, meant in enumerate(meanings) if meant == axis]
        found = [i for i in found if bare(names[i]) == "z"] or found  # z outranks an elevation
        found = [i for i in found if not sky_angle(names[i])] or found  # beside a latitude, Dec is a month
        if len(found) > 1:
            raise unclear(f"columns {found[0]} and {found[1]} may both be {axis}", names, len(names))
        return found[0]

    planar = "x" in meanings and "y" in meanings
    geographic = LATITUDE in meanings and LONGITUDE in meanings and not (planar and any(map(sky_angle, names)))
    if planar and geographic:
        raise unclear("there are both x and y, and latitude and longitude", names, len(names))
    if geographic:
        return sorted([the_one(LATITUDE), the_one(LONGITUDE)])
    if not planar:
        return []
    if "z" not in meanings and HEIGHT in meanings:
        raise unclear(f"column {names[meanings.index(HEIGHT)]!r} may be a third coordinate", names, len(names))
    axes = [the_one(axis) for axis in "xyz" if axis in meanings]
    return axes if bare(names[axes[0]]) == "x" else sorted(axes)


def coordinates(names: Sequence[str], cells: Cells, id_column: int | None = None, scan: bool = False) -> list[int]:
    """Choose by the first `cells` of each column, and any `names`. A `scan` begins each row with x, y and z."""
    chosen = named_axes(names) or _alike(names, [_sample(column) for column in cells], id_column, scan)
    titles = [names[i] for i in chosen if names]
    if doubt := doubt_about_units(titles):
        raise unclear(doubt, names, len(cells), ". Convert the numbers; or, to take them as they are written,")
    if is_geographic(titles) and any(map(sky_angle, titles)):
        doubt = "these are angles on the sky, and a right ascension may be in hours"
        raise unclear(doubt, names, len(cells), ". If it is not, they can be searched as on the globe:")
    return chosen


def _sample(cells: Sequence[str]) -> Sample:
    """Rough values, which are good enough to tell ids from coordinates."""
    return [_roughly(cell) for cell in cells if cell] if holds_numbers(cells) else None


def _roughly(cell: str) -> float:
    try:
        return float(cell.replace(",", "."))
    except ValueError:
        return math.nan


def check_signs(names: Sequence[str], cells: Cells, chosen: list[int], whole: Callable[[int], Iterable[str]]) -> None:
    """Refuse an angle that is never negative, beside a column of hemispheres or quadrants with an S or a W.

    This holds for picked columns too. Without names, any column that hemispheres follow may be an angle. The first
    `cells` show which columns are suspect, and only those are read `whole`.
    """

    def has_signs(column: int) -> bool:
        return any(cell.startswith(("-", "−")) for cell in whole(column))

    is_on_the_globe = bool(names) and is_geographic([names[i] for i in chosen])
    for j, column in enumerate(cells if is_on_the_globe else ()):
        words = {cell.casefold() for cell in column if cell}
        if words and words <= _QUADRANTS and words != {"ne"} and not any(map(has_signs, chosen)):
            raise _signs_apart(names[j], "the angles")
    for i in chosen:
        for angle, (positive, negative) in _HEMISPHERES.items():
            if names and meaning(names[i]) != angle:
                continue
            for j in range(len(cells)) if names else range(i + 1, len(cells))[:1]:
                words = {cell.casefold() for cell in cells[j] if cell}
                is_bearing = all(words & (plus | minus) for plus, minus in _HEMISPHERES.values())  # as of the wind
                if is_bearing or 2 * len(words & (positive | negative)) <= len(words):
                    continue
                if negative & set(map(str.casefold, whole(j))) and not has_signs(i):
                    raise _signs_apart(names[j] if names else j, f"column {names[i] if names else i!r}")


def _signs_apart(column: str | int, angles: str) -> ValueError:
    return ValueError(
        f"column {column!r} may hold the signs of {angles}. Make the angles to the south and west negative; or, if "
        "that column holds no signs, remove it"
    )


def _alike(names: Sequence[str], samples: Sequence[Sample], id_column: int | None, scan: bool) -> list[int]:
    """Every column but the labels, unless one of them may be no coordinate."""
    others = (i for i in range(len(samples)) if i != id_column)
    kept = [i for i in others if not _is_left_out(names[i] if names else "", samples[i], bool(names))]
    chosen = kept[:3] if scan else kept
    if not chosen:
        raise unclear("no column looks like a coordinate", names, len(samples))
    titles = [f"column {(names and names[i]) or i!r}" for i in kept]
    values = [samples[i] or [] for i in kept]
    for place, i in enumerate(chosen):
        if samples[i] is None:
            raise unclear(f"{titles[place]} holds text", names, len(samples))
        if names and is_label(names[i]):
            raise unclear(f"{titles[place]} may not be a coordinate", names, len(samples))
        if _counts_rows(values[: len(chosen)], place, leading=i == 0):
            shown = ", ".join(f"{value:.0f}" for value in values[place][:3])
            raise unclear(f"{titles[place]} ({shown}…) may be an id or a row number", names, len(samples))
    if scan:
        doubt = _doubt_about_scan(values, titles)
    elif names:
        doubt = _doubt_about_names([names[i] for i in chosen])
    else:
        doubt = _doubt_about_values(values, titles)
    if doubt:
        raise unclear(doubt, names, len(samples))
    return chosen


def _is_left_out(name: str, sample: Sample, headed: bool) -> bool:
    """Whether a column is blank, or its name and its values both say that it only labels the points."""
    if not headed:
        return sample == []
    return is_label(name) and (not sample or (_is_whole(sample) and len(set(sample)) == len(sample)))


def _is_whole(column: list[float]) -> bool:
    return all(value.is_integer() and abs(value) < 2**53 for value in column)


def _has_fractions(column: list[float]) -> bool:
    return any(0 < value % 1 < 1 for value in column)


def _counts_rows(columns: list[list[float]], place: int, leading: bool) -> bool:
    """Whether a column counts up by one, or holds distinct whole numbers that lead columns of fractions."""
    column = columns[place]
    if len(columns) < 2 or len(column) < 2 or not _is_whole(column):
        return False
    stands_out = leading and all(map(_has_fractions, columns[1:]))
    if all(b - a == 1 for a, b in pairwise(column)):
        from_the_start = column[0] in (0, 1)
        return len(column) >= (3 if leading or from_the_start else 5) or (stands_out and from_the_start)
    return stands_out and len(set(column)) == len(column) >= 4 and min(column) >= 0


def _doubt_about_names(names: list[str]) -> str | None:
    if len(names) > 2 and not is_series(names):
        return "the columns are named neither as axes nor as a series such as v1, v2, v3"
    return None


def _doubt_about_scan(columns: list[list[float]], titles: list[str]) -> str | None:
    """An atomic number or an id may stand before the position."""
    if len(columns) > 3 and _is_whole(columns[0]):
        elements = len(columns) == 4 and all(1 <= value <= ELEMENTS for value in columns[0])
        if elements or _has_fractions(columns[3]):
            return f"{titles[0]} may be an element or an id"
    return None


def _doubt_about_values(columns: list[list[float]], titles: list[str]) -> str | None:
    """Why columns without names may not all be coordinates."""
    rows = len(columns[0])
    if 6 <= len(columns) <= _WIDEST_SCAN:
        for start in range(3, len(columns) - 2):
            for kind, fits in (("colour", _is_colour), ("normal", _is_normal)):
                if fits(columns[start : start + 3]) and not fits(columns[:3]):
                    return f"{titles[start]} and the next two may be a {kind}"
    if len(columns) > 3 and rows >= 2:
        suspects = range(len(columns))
    else:
        suspects = range(2, len(columns) if rows >= _ENOUGH_ROWS else 0)
    for i in suspects if any(map(_has_fractions, columns)) else ():
        is_flat = len(set(columns[i])) == 1 and (i < 3 or columns[i][0] == 0)  # as in a plane, or a grid's first rows
        if _is_whole(columns[i]) and not is_flat:
            return f"{titles[i]} holds whole numbers beside fractions, as a label or a reading would"
    return None


def _is_colour(columns: list[list[float]]) -> bool:
    values = [value for column in columns for value in column]
    return min(values, default=-1) >= 0 and 0 < max(values) <= (255 if _is_whole(values) else 1)


def _is_normal(columns: list[list[float]]) -> bool:
    squares = [x * x + y * y + z * z for x, y, z in zip(*columns, strict=False)]
    return any(squares) and all(square == 0 or 0.98 < square < 1.02 for square in squares)


def unclear(reason: str, names: Sequence[str], width: int, joint: str = ", so") -> ValueError:
    return ValueError(f"{reason}{joint} pick the coordinates with --columns, from {_listing(names, width)}")


def _listing(names: Sequence[str], width: int) -> str:
    if not names:
        return f"0-{width - 1}"
    shown = ", ".join(f"{i}: {name[:30]!r}" for i, name in enumerate(names[:_LISTED]))
    return shown + (f", … {width - 1}: {names[-1][:30]!r}" if width > _LISTED else "")
