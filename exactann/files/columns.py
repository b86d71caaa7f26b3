"""Which columns are coordinates. An id or a row number never is, unless the caller picks it; in doubt, ask."""

import re
from collections.abc import Iterable, Sequence
from itertools import pairwise
from numbers import Integral

Columns = str | int | Sequence[str | int] | None

_ID = re.compile(
    r"|#|unnamed:.*|(.*[\W_])?(id|idx|index|uuid|no|nr|num|number|key)|id[\W_].*|"
    r"(f|o|u|g|p|pt|point|object|row|node|site|vertex|station|sample|record|item|user)(id|no|nr|num|index)|"
    r"row|row.?names?|point|pt|node|site|vertex|station|name|serial|seq|level_0"
)
_ATTRIBUTE = re.compile(r"label|class(ification)?|target|cluster|category|group|code|type|time(stamp)?|date|intensity")
_REMARK = re.compile(r"(remark|note|comment|desc|description)s?")
_LISTED = 16


def bare(name: str) -> str:
    """A column's name without case or unit: "X (m)" is "x"."""
    return re.sub(r"\s*[(\[].*[)\]]$", "", name.strip().casefold())


def is_id(name: str) -> bool:
    return bool(_ID.fullmatch(bare(name)) or re.search(r"[a-z](Id|ID)$", name))


def is_known(name: str) -> bool:
    """Whether this word marks its line as a header rather than a title."""
    return bool(re.fullmatch(r"[xyz]|[xv]\d+|id|index|lat(itude)?|lon(gitude)?|easting|northing", bare(name)))


def picked(columns: Columns, names: Sequence[str], width: int) -> list[int]:
    """The positions of `columns`: names, positions from 0, or ranges such as "1-3", in a list or joined by commas."""
    listed = str(columns).split(",") if isinstance(columns, str) or not isinstance(columns, Iterable) else columns
    positions = [position for column in listed for position in _positions(column, names, width)]
    if not positions or len(set(positions)) < len(positions):
        raise ValueError(f"--columns must name one or more columns, each once; got {columns!r}")
    return positions


def _positions(column: str | int, names: Sequence[str], width: int) -> Sequence[int]:
    text = str(column).strip()
    if not isinstance(column, Integral):
        for form in (str.strip, str.casefold, bare):
            found = [i for i, name in enumerate(names) if text and form(name) == form(text)]
            if len(found) > 1:
                raise ValueError(f"columns {found[0]} and {found[1]} are both named {text!r}: pick by position")
            if found:
                return found
    if (span := re.fullmatch(r"(\d+)(?:-(\d+))?", text)) and int(span[1]) <= int(span[2] or span[1]) < width:
        return range(int(span[1]), int(span[2] or span[1]) + 1)
    raise ValueError(f"there is no column {text!r}; the columns are {listing(names, width)}")


def has_axes(names: Sequence[str]) -> bool:
    return {"x", "y"} <= set(map(bare, names))


def axes(names: Sequence[str]) -> list[int]:
    """The positions of x, y and, if there is one, z. Empty if the names lack x or y."""
    plain = [bare(name) for name in names]
    return picked([axis for axis in "xyz" if axis in plain], plain, len(plain)) if has_axes(names) else []


def coordinates(names: Sequence[str], values: Sequence[list[float] | None], first_three: bool = False) -> list[int]:
    """Choose among columns, given the first values of each: None for text, and an empty list for a blank column."""
    if found := axes(names):
        return found
    filled = [i for i, column in enumerate(values) if column != [] or (names and names[i])]
    kept = [i for i in filled if not (names and _is_label(names[i], values[i]))][: 3 if first_three else None]
    if not kept:
        raise unclear("no column looks like a coordinate", names, len(values))
    for i in kept:
        column, name = values[i], names[i] if names else ""
        title = f"column {name or i!r}"
        if column is None:
            raise unclear(f"{title} holds text", names, len(values))
        if names and (is_id(name) or _ATTRIBUTE.fullmatch(bare(name))):
            raise unclear(f"{title} may not be a coordinate", names, len(values))
        others = [values[j] or [] for j in kept if j != i]
        if others and bare(name) not in ("x", "y", "z") and _looks_like_ids(column, others, i == filled[0]):
            shown = ", ".join(f"{value:.0f}" for value in column[:3])
            raise unclear(f"{title} ({shown}…) may be an id or a row number", names, len(values))
    return kept


def _is_label(name: str, column: list[float] | None) -> bool:
    """Whether a column's name and its values both say that it only labels the points."""
    if not column:
        return is_id(name) or bool(_REMARK.fullmatch(bare(name)) or _ATTRIBUTE.fullmatch(bare(name)))
    return is_id(name) and all(map(float.is_integer, column)) and len(set(column)) == len(column)


def _looks_like_ids(column: list[float], others: list[list[float]], first: bool) -> bool:
    """Whether the values count up by one, or are distinct whole numbers that lead columns of fractions."""
    if len(column) < 2 or not all(value.is_integer() and abs(value) < 2**53 for value in column):
        return False
    stands_out = first and all(any(not value.is_integer() for value in other) for other in others)
    if all(b - a == 1 for a, b in pairwise(column)):
        return len(column) >= (3 if first or column[0] in (0, 1) else 5) or (stands_out and column[0] in (0, 1))
    return stands_out and len(set(column)) == len(column) >= 4 and min(column) >= 0


def unclear(reason: str, names: Sequence[str], width: int) -> ValueError:
    return ValueError(f"{reason}, so pick the coordinates with --columns, from {listing(names, width)}")


def listing(names: Sequence[str], width: int) -> str:
    if not names:
        return f"0-{width - 1}"
    shown = ", ".join(f"{i}: {name[:30]!r}" for i, name in enumerate(names[:_LISTED]))
    return shown + (f", … {width - 1}: {names[-1][:30]!r}" if width > _LISTED else "")
