"""The shape of a text table, from its first lines: the separator, the header, and where the data begin.

A line is skipped only if it cannot be a point, and is a point only if it cannot be a header.
"""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from exactann.files.decimals import holds_numbers, is_missing, is_number
from exactann.files.text import Row
from exactann.points.names import bare, has_axes, is_unit, marks_a_header

COMMENT = re.compile(r"\s*(?:#(?!N/A|[A-Z/0]+[!?]|##+[,;\t])|//|%)")  # but #N/A and #REF! are a spreadsheet's cells

_DASHES = re.compile(r"[-–—=_:+ ]*")
_BRACKETED = re.compile(r"[(\[](?![-\d.,]+.$).*[)\]]")  # but (12.5) is an accountant's negative number
_WORD = re.compile(r'"([^"]*)"(?!\S)|(\S+)')
_REMARK = re.compile(r"(?<=\S)\s+#(?:\s.*)?$")


@dataclass
class Layout:
    separator: str  # " " stands for any run of white space
    width: int
    numeric: list[int]  # the columns that hold numbers
    names: list[str]  # empty without a header
    headings: list[list[str]]  # the header and any row of units, as they are written
    sample: list[Row]  # the first rows of data
    count: int | None  # of the rows, if a line above them gives it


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


def has_coordinates(cells: Sequence[str], columns: Sequence[int], shift: int = 0) -> bool:
    """Whether these columns hold no text, and two numbers: or one, if there is no second column."""
    values = [cells[i + shift].strip() for i in columns if 0 <= i + shift < len(cells)]
    enough = sum(map(is_number, values)) >= min(2, len(columns) or 1)
    return enough and all(is_number(value) or is_missing(value) for value in values)


def is_count(cells: list[str], width: int) -> bool:
    """Whether this is a scanner's count of the points that follow."""
    return len(cells) == 1 and width >= 2 and cells[0].isascii() and cells[0].isdigit()


def find_layout(head: list[str], separator: str | None, header: bool | None, comments: bool | None) -> Layout:
    """The layout of a table that begins with these lines. What the caller states is not guessed."""
    lines = ["" if comments is not False and COMMENT.match(line) else line for line in head]
    if stated := re.fullmatch(r'"?sep=(.)"?\W*', lines[0] if lines else "", re.IGNORECASE):  # as Excel reads it
        lines[0], separator = "", separator or stated[1]
    separator = separator or _separator(lines)
    rows = _rows(lines, separator)
    if not (body := _body(rows)):
        raise _no_numbers(rows)
    width = len(body[0][1])
    numeric = [i for i in range(width) if holds_numbers(cells[i] for _, cells in body)]
    first_point = next((line for line, cells in body if has_coordinates(cells, numeric)), body[-1][0])
    above = [row for row in rows if row[0] < first_point]
    header_line, names = (0, []) if header is False else _header(above, numeric, width, separator)

    def is_data(line: int, cells: list[str]) -> bool:
        if line >= first_point or (header is False and len(cells) == width):
            return True
        if names and not is_count(cells, width) and not _are_units(cells, numeric):
            return len(cells) == width or any(map(is_number, cells))
        return _may_be_point(cells, numeric, width)

    below = [row for row in rows if row[0] > header_line]
    start = next(i for i, row in enumerate(below) if is_data(*row))
    passed, sample = [cells for _, cells in below[:start]], below[start:]
    if not names and header is not False:
        names = _commented_header(head[: sample[0][0] - 1], separator, width)
    pandas = ["", *map(str, range(width - 1))]  # its header for an unnamed index and unnamed columns
    if not names and (header or (header is None and sample[0][1] == pandas)):
        (_, first), *sample = sample
        names = first if len(first) == width else []  # or else it is a title
        if not sample:
            raise ValueError("there are no rows below the header")
    if names:
        names = _fitted(names, body, sample, has_row_names=separator != "," and _has_row_names(body, head))
    headings = [names, *(cells for cells in passed if len(cells) == width)] if names else []
    for units in headings[1:]:
        names = [_with_unit(name, cell) for name, cell in zip(names, units, strict=True)]
    count = next((int(cells[0]) for cells in reversed(passed) if is_count(cells, width)), None)
    while width > 1 and not (names and names[width - 1]) and not any(cells[width - 1] for _, cells in body):
        width -= 1
    return Layout(separator, width, [i for i in numeric if i < width], names[:width], headings, sample, count)


def _no_numbers(rows: list[Row]) -> ValueError:
    """Name the first cell that begins as a number would, or else the first below what may be a header."""
    cells = [(line, i, cell) for line, row in rows for i, cell in enumerate(row) if cell]
    if not cells:
        return ValueError("there are no rows of numbers, but only comments and blank lines")
    line, i, cell = min(cells, key=lambda found: (not re.match(r"\W*\d", found[2]), found[0] == rows[0][0]))
    return ValueError(f"line {line}, column {i}: {cell[:30]!r} is not a number, and there are no rows of numbers")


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
    if not words:
        return max(present, key=text.count) if best == " " else best
    if best == " " and "," in present and len(words[0]) == 1:
        return ","  # so that 1,5 in a single column is a ragged row, and no decimal
    finer = digits[" "] > digits[best] and len(words[0]) > 1
    return " " if finer and (len(words) > 2 * len(bodies[best]) or all(map(is_number, words[-1]))) else best


def _may_be_point(cells: list[str], numeric: list[int], width: int) -> bool:
    """Whether a row is a point, perhaps damaged, where no header stands above it."""
    if len(cells) == width:
        values = [cells[i] for i in numeric if cells[i]]
        wordless = bool(values) and not any(re.match(r"\W*[^\W\d]", value) for value in values)
        has_value = any(is_number(value) or is_missing(value) for value in values)
        return has_value or (wordless and not _are_units(cells, numeric))
    extra = len(cells) - width
    leading = extra if len(numeric) < width else min(extra, 1)  # a label may have split into any number of cells
    fits = any(has_coordinates(cells, numeric, shift) for shift in range(min(extra, 0), max(leading, 0) + 1))
    return fits or (all(map(is_number, _trimmed(cells))) and not is_count(cells, width))


def _header(above: list[Row], numeric: list[int], width: int, separator: str) -> tuple[int, list[str]]:
    """The line number and names of the header among the rows above the first point, or (0, [])."""

    def sureness(cells: list[str]) -> int:
        is_all_known = all(map(marks_a_header, _trimmed(cells)))
        if has_axes(cells) and (len(cells) in (width - 1, width) or is_all_known):
            return 4
        if _may_be_point(cells, numeric, width) or not any(map(str.isalpha, "".join(cells))):
            return 0
        if all(_is_unit(cell) or _DASHES.fullmatch(cell) for cell in cells[numeric[0] if numeric else 0 :]):
            return 1 if len(cells) == width and all(cells) else 0
        if len(cells) == width and all(cells[i] for i in numeric[1:] or numeric):
            return 3 if len({cells[i] for i in numeric}) == len(numeric) else 2
        if len(cells) == width - 1 > 1 and (separator != " " or any(map(marks_a_header, cells))):
            return 2  # R gives its row names no heading
        return is_all_known or (separator != " " and len(_trimmed(cells)) > 2)

    best, line, cells = max(((sureness(cells), line, cells) for line, cells in above), default=(0, 0, []))
    return (line, cells) if best else (0, [])


def _are_units(cells: list[str], numeric: list[int]) -> bool:
    """Whether a row is all dashes, or has more units than numbers where numbers would stand."""
    values = [cells[i] for i in numeric if i < len(cells)]
    return all(map(_DASHES.fullmatch, cells)) or sum(map(_is_unit, values)) > sum(map(is_number, values))


def _is_unit(cell: str) -> bool:
    return is_unit(cell) or bool(_BRACKETED.fullmatch(cell))


def _with_unit(name: str, cell: str) -> str:
    return f"{name} ({cell.strip('()[]')})" if is_unit(cell) and bare(name) == name.casefold() else name


def _fitted(names: list[str], body: list[Row], sample: list[Row], has_row_names: bool) -> list[str]:
    """One name for each cell of a row."""
    width = len(body[0][1])
    if len(names) == width - 1 > 1 and has_row_names:
        return ["", *names]
    if len(_trimmed(names)) <= width and all(len(_trimmed(cells)) <= len(names) for _, cells in body):
        return (names + [""] * width)[:width]
    line, cells = next((row for row in sample if len(_trimmed(row[1])) != len(names)), sample[0])
    raise ValueError(f"line {line}: {len(cells)} cells, but the header has {len(names)}")


def _commented_header(above: list[str], separator: str, width: int) -> list[str]:
    """Names in a comment just above the data, as NumPy and CloudCompare write them."""
    for line in reversed(above):
        if mark := COMMENT.match(line):
            for between in (separator, ",", " "):
                for _, cells in _rows([line[mark.end() :]], between):
                    if len(cells) == width and (has_axes(cells) or any(map(marks_a_header, cells))):
                        return cells
    return []


def _has_row_names(body: list[Row], head: list[str]) -> bool:
    """Whether the first cells are quoted, or text, or 1, 2, 3…"""
    firsts = [cells[0] for _, cells in body]
    quoted = all(head[number - 1].startswith('"') for number, _ in body)
    return quoted or not holds_numbers(firsts) or firsts == [str(i + 1) for i in range(len(body))]


def _trimmed(cells: list[str]) -> list[str]:
    return cells[: max((i + 1 for i, cell in enumerate(cells) if cell), default=0)]
