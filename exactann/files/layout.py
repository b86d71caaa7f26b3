"""The shape of a text table, from its first lines: the separator, the header, and where the data begin.

A line is passed over as a title only if it cannot be a damaged row of data.
"""

import csv
import math
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from exactann.files.columns import has_axes, is_known

Row = tuple[int, list[str]]
"""A line number, from 1, and the cells there."""

COMMENT = re.compile(r"\s*(?:#(?!N/A|[A-Z/0]+[!?]|##+[,;\t])|//|%)")  # but #N/A and #REF! are a spreadsheet's cells

_NUMBER = re.compile(r"[+−-]?(?:[.,]?\d(?:[.,]?\d|[ '’\xa0\u202f]\d{3}(?!\d))*\.?(?:[eE][+-]?\d+)?|\d+/\d+)")
_MISSING = re.compile(r"[+-]?(?:nan|inf(?:inity)?|n/?a|null|none|#[a-z/0]+[!?]?)", re.IGNORECASE)
_UNIT = re.compile(
    r"[(\[].*[)\]]|[kcmµun]?m|met(er|re)s|ft|feet|in|deg(rees)?|°|rad|px|units?|:?[-=]{3,}:?", re.IGNORECASE
)
_WORD = re.compile(r'"([^"]*)"(?!\S)|(\S+)')
_REMARK = re.compile(r"\s#(?:\s.*)?$")


@dataclass
class Layout:
    separator: str  # " " stands for any run of white space
    width: int
    names: list[str]  # empty without a header
    sample: list[Row]  # the first rows of data
    counted: bool  # whether a line above the data gives the number of rows


def split(lines: Iterable[str], separator: str, strict: bool = True) -> Iterator[Row]:
    """The rows in these lines. A quoted cell may span lines."""
    if separator == " ":
        for number, line in enumerate(lines, 1):
            if '"' in line or "#" in line:
                yield number, [quoted or word for quoted, word in _WORD.findall(_REMARK.sub("", line))]
            else:
                yield number, line.split()
        return
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)
    number = 1
    try:
        for cells in reader:
            yield number, cells
            number = 1 + reader.line_num
    except csv.Error as error:
        raise ValueError(f"line {number}: a quote is out of place or a cell is too long ({error})") from None


def is_number(cell: str) -> bool:
    return bool(_NUMBER.fullmatch(cell))


def rough(cells: Iterable[str]) -> list[float] | None:
    """A column's values, well enough to tell ids from coordinates; None if it is mostly text."""
    filled = [cell for cell in cells if cell]
    if 2 * sum(is_number(cell) or bool(_MISSING.fullmatch(cell)) for cell in filled) < len(filled):
        return None
    return [_roughly(cell) for cell in filled]


def _roughly(cell: str) -> float:
    try:
        return float(cell.replace(",", "."))
    except ValueError:
        return math.nan


def find_layout(head: list[str]) -> Layout:
    lines = ["" if COMMENT.match(line) else line for line in head]
    separator = _separator(lines)
    rows = _rows(lines, separator)
    body = _body(rows)
    if not body:
        raise ValueError("there are no rows of numbers")
    width = len(body[0][1])
    numeric = [i for i in range(width) if rough(cells[i] for _, cells in body)]
    pandas = ["", *map(str, range(width - 1))]  # its header for an unnamed index and unnamed columns
    clean = next((row for row in body if all(is_number(row[1][i]) for i in numeric) and row[1] != pandas), body[0])
    above = [row for row in rows if row[0] < clean[0]]
    start, names = next((row for row in above if row[1] == pandas), None) or _header(above, numeric, width, separator)
    counted = any(is_count(cells, width) for number, cells in above if number > start)
    sample = [row for row in rows if row[0] >= clean[0] or (row[0] > start and _is_data(row[1], numeric, width, names))]
    if not names:
        names = _commented_header(head[: sample[0][0] - 1], separator, width)
    if len(names) == width - 1 > 1 and separator != "," and _has_row_names(body, head):
        names = ["", *names]  # R gives its row names no heading
    elif names and len(_trimmed(names)) <= width and all(len(_trimmed(cells)) <= len(names) for _, cells in body):
        names = (names + [""] * width)[:width]
    elif names:
        number, cells = next((row for row in sample if len(_trimmed(row[1])) != len(names)), sample[0])
        raise ValueError(f"line {number}: {len(cells)} cells, but the header has {len(names)}")
    while width > 1 and not (names and names[width - 1]) and not any(cells[width - 1] for _, cells in body):
        width -= 1
    return Layout(separator, width, names[:width], sample, counted)


def is_count(cells: list[str], width: int) -> bool:
    """Whether this is a scanner's count of the points that follow."""
    return len(cells) == 1 and width >= 2 and cells[0].isascii() and cells[0].isdigit()


def _rows(lines: list[str], separator: str) -> list[Row]:
    rows = ((number, [cell.strip() for cell in cells]) for number, cells in split(lines, separator, strict=False))
    return [row for row in rows if any(row[1])]


def _body(rows: list[Row]) -> list[Row]:
    """The rows that hold a number and have the commonest width."""
    numbered = [row for row in rows if any(map(is_number, row[1]))]
    widths = Counter(len(cells) for _, cells in numbered)
    width = max(widths, key=lambda width: (widths[width], width), default=0)
    return [row for row in numbered if len(row[1]) == width]


def _separator(lines: list[str]) -> str:
    """The separator that leaves the most digits inside numbers. White space must leave nothing but numbers."""
    text = "".join(lines)
    present = [separator for separator in "\t;|," if separator in text]
    if not present:
        return " "
    bodies, digits = {}, {}
    for separator in (*present, " "):
        try:
            bodies[separator] = [cells for _, cells in _body(_rows(lines, separator))]
        except ValueError:
            bodies[separator] = []
        numbers = "".join(cell for cells in bodies[separator] for cell in cells if is_number(cell))
        digits[separator] = sum(map(numbers.count, "0123456789"))
    best = max((s for s in present if bodies[s] and len(bodies[s][0]) > 1), key=digits.__getitem__, default=" ")
    words = bodies[" "]
    if best == " " and "," in present and words and len(words[0]) == 1:
        return ","  # so that 1,5 in a single column is a ragged row, and no decimal
    finer = digits[" "] > digits[best] and len(words[0]) > 1
    if finer and (len(words) > 2 * len(bodies[best]) or all(map(is_number, words[-1]))):
        return " "
    return best


def _header(above: list[Row], numeric: list[int], width: int, separator: str) -> tuple[int, list[str]]:
    """The line number and names of the header among the rows above the first clean one, or (0, [])."""
    worded = [(number, cells) for number, cells in above if not _is_data(cells, numeric, width, [])]
    worded = [row for row in worded if not _are_units(row[1]) and any(map(str.isalpha, "".join(row[1])))]
    for fits in (
        lambda cells: has_axes(cells) and (len(cells) in (width - 1, width) or all(map(is_known, _trimmed(cells)))),
        lambda cells: len(cells) == width and all(re.search(r"\w", cells[i]) for i in numeric[1:] or numeric),
        lambda cells: len(cells) == width - 1 > 1 and (separator != " " or any(map(is_known, cells))),
        lambda cells: all(map(is_known, _trimmed(cells))) or (separator != " " and len(_trimmed(cells)) > 2),
    ):
        for number, cells in reversed(worded):
            if not is_count(cells, width) and fits(cells):
                return number, cells
    return 0, []


def _is_data(cells: list[str], numeric: list[int], width: int, names: list[str]) -> bool:
    """Whether a row above the first clean one is a damaged row of data, and not a title, header or row of units."""
    if is_count(cells, width):
        return False
    if len(cells) != width:
        return all(map(is_number, _trimmed(cells))) or (bool(names) and any(map(is_number, cells)))
    if has_axes(cells):
        return False
    values = [cells[i] for i in numeric]
    if names:
        return not _are_units(values)
    return any(is_number(cell) or _MISSING.fullmatch(cell) for cell in values) or all(
        re.match(r"[+.-]*\d", cell) for cell in values
    )


def _are_units(cells: list[str]) -> bool:
    return any(cells) and all(map(_UNIT.fullmatch, filter(None, cells)))


def _commented_header(above: list[str], separator: str, width: int) -> list[str]:
    """Names in a comment just above the data, as NumPy and CloudCompare write them."""
    for line in reversed(above):
        if mark := COMMENT.match(line):
            for between in (separator, ",", " "):
                for _, cells in _rows([line[mark.end() :]], between):
                    if len(cells) == width and any(map(is_known, cells)):
                        return cells
    return []


def _has_row_names(body: list[Row], head: list[str]) -> bool:
    """Whether the first cells are quoted, or text, or 1, 2, 3…"""
    firsts = [cells[0] for _, cells in body]
    quoted = all(head[number - 1].startswith('"') for number, _ in body)
    return quoted or rough(firsts) is None or firsts == [str(i + 1) for i in range(len(body))]


def _trimmed(cells: list[str]) -> list[str]:
    return cells[: max((i + 1 for i, cell in enumerate(cells) if cell), default=0)]
