"""The shape of a text table, from its first lines: the separator, the header, and where the data begin.

A line is passed over as a title only if it cannot be a damaged row of data.
"""

import csv
import math
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from exactann.files.text import Row
from exactann.points.names import has_axes, marks_a_header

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


def find_layout(head: list[str], separator: str | None = None, header: bool | None = None) -> Layout:
    """The layout of a table that begins with these lines. What the caller states is not guessed."""
    lines = ["" if COMMENT.match(line) else line for line in head]
    separator = separator or _separator(lines)
    rows = _rows(lines, separator)
    body = _body(rows)
    if not body:
        raise ValueError("there are no rows of numbers")
    width = len(body[0][1])
    numeric = [i for i in range(width) if rough(cells[i] for _, cells in body)]
    pandas = ["", *map(str, range(width - 1))]  # its header for an unnamed index and unnamed columns
    clean_rows = (line for line, cells in body if cells != pandas and all(is_number(cells[i]) for i in numeric))
    first_clean = next(clean_rows, body[0][0])
    above = [(line, cells) for line, cells in rows if line < first_clean]
    header_line, names = 0, list[str]()
    if header is not False:
        numbered = [(line, cells) for line, cells in above if cells == pandas]
        header_line, names = numbered[0] if numbered else _header(above, numeric, width, separator)

    def is_data(line: int, cells: list[str]) -> bool:
        if line >= first_clean or (header is False and len(cells) == width):
            return True
        return line > header_line and _is_data(cells, numeric, width, names)

    counted = any(is_count(cells, width) for line, cells in above if line > header_line)
    sample = [row for row in rows if is_data(*row)]
    if not names and header is not False:
        names = _commented_header(head[: sample[0][0] - 1], separator, width)
    if header and not names:
        (_, names), *sample = sample
        if not sample:
            raise ValueError("there are no rows below the header")
    if names:
        names = _fitted(names, body, sample, has_row_names=separator != "," and _has_row_names(body, head))
    while width > 1 and not (names and names[width - 1]) and not any(cells[width - 1] for _, cells in body):
        width -= 1
    return Layout(separator, width, names[:width], sample, counted)


def _fitted(names: list[str], body: list[Row], sample: list[Row], has_row_names: bool) -> list[str]:
    """One name for each cell of a row."""
    width = len(body[0][1])
    if len(names) == width - 1 > 1 and has_row_names:
        return ["", *names]  # R gives its row names no heading
    if len(_trimmed(names)) <= width and all(len(_trimmed(cells)) <= len(names) for _, cells in body):
        return (names + [""] * width)[:width]
    line, cells = next((row for row in sample if len(_trimmed(row[1])) != len(names)), sample[0])
    raise ValueError(f"line {line}: {len(cells)} cells, but the header has {len(names)}")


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

    def is_worded(cells: list[str]) -> bool:
        has_letters = any(map(str.isalpha, "".join(cells)))
        return has_letters and not _is_data(cells, numeric, width, []) and not _are_units(cells)

    def is_all_known(cells: list[str]) -> bool:
        return all(map(marks_a_header, _trimmed(cells)))

    def names_axes(cells: list[str]) -> bool:
        return has_axes(cells) and (len(cells) in (width - 1, width) or is_all_known(cells))

    def names_every_column(cells: list[str]) -> bool:
        return len(cells) == width and all(re.search(r"\w", cells[i]) for i in numeric[1:] or numeric)

    def omits_row_names(cells: list[str]) -> bool:
        return len(cells) == width - 1 > 1 and (separator != " " or any(map(marks_a_header, cells)))

    def has_another_width(cells: list[str]) -> bool:
        return is_all_known(cells) or (separator != " " and len(_trimmed(cells)) > 2)

    worded = [(line, cells) for line, cells in above if is_worded(cells)]
    for fits in (names_axes, names_every_column, omits_row_names, has_another_width):  # the surest sign first
        for line, cells in reversed(worded):
            if fits(cells):
                return line, cells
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
                    if len(cells) == width and (has_axes(cells) or any(map(marks_a_header, cells))):
                        return cells
    return []


def _has_row_names(body: list[Row], head: list[str]) -> bool:
    """Whether the first cells are quoted, or text, or 1, 2, 3…"""
    firsts = [cells[0] for _, cells in body]
    quoted = all(head[number - 1].startswith('"') for number, _ in body)
    return quoted or rough(firsts) is None or firsts == [str(i + 1) for i in range(len(body))]


def _trimmed(cells: list[str]) -> list[str]:
    return cells[: max((i + 1 for i, cell in enumerate(cells) if cell), default=0)]
