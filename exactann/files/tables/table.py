"""Text tables. Every line below the header is a row of the table's width, a comment, a blank, or an error."""

import csv
import os
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import TextIO

from exactann.files.tables.columns import coordinates, unclear
from exactann.files.tables.decimals import Notation, holds_numbers, is_missing, is_number
from exactann.files.tables.text import Row, TextSource, open_text
from exactann.points.meaning import has_axes, is_label, is_unit, marks_a_header, may_head_columns, with_unit
from exactann.runtime.atomic import AnyPath
from exactann.runtime.progress import bar

# The shape of a text table, from its first lines: the separator, the header, and where the data begin.
#
# A line is skipped only if it cannot be a point, and is a point only if it cannot be a header.

COMMENT = re.compile(r"\s*(?:#(?!N/A|[A-Z/0]+[!?]|##+[,;\t])|//|%)")  # but #N/A and #REF! are a spreadsheet's cells

_DASHES = re.compile(r"[-–—=_:+ ]*")
_WORD = re.compile(r'"([^"]*)"(?!\S)|(\S+)')
_REMARK = re.compile(r"(?<=\S)\s+#(?:\s.*)?$")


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


def count_numbers(cells: Sequence[str], columns: Iterable[int]) -> int:
    """How many of these columns hold a number; or 0, if one of them holds other text."""
    values = [cells[i].strip() for i in columns if 0 <= i < len(cells)]
    return sum(map(is_number, values)) if all(is_number(value) or is_missing(value) for value in values) else 0


def is_count(cells: list[str], width: int) -> bool:
    """Whether this is a scanner's count of the points that follow."""
    return len(cells) == 1 and width >= 2 and cells[0].isascii() and cells[0].isdigit()


class Layout:
    """Of a table that begins with the lines in `head`. What the caller states is not guessed."""

    names: list[str]  # empty without a header
    sample: list[Row]  # the first rows of data

    def __init__(self, head: list[str], separator: str | None, header: bool | None, comments: bool | None) -> None:
        lines = ["" if comments is not False and COMMENT.match(line) else line for line in head]
        if stated := re.fullmatch(r'"?sep=(.)"?\W*', "".join(lines[:1]), re.IGNORECASE):  # as Excel reads it
            lines[0], separator = "", separator or stated[1]
        self.separator = separator or _separator(lines)  # " " stands for any run of white space
        rows = _rows(lines, self.separator)
        if not (body := _body(rows)):
            raise _no_numbers(rows, has_comments=lines != head)
        self.width = width = len(body[0][1])
        self.numeric = [i for i in range(width) if holds_numbers(cells[i] for _, cells in body)]

        first_point = next((line for line, cells in body if self._has_coordinates(cells)), body[-1][0])
        candidates = [(self._as_header(cells), line, cells) for line, cells in rows if line < first_point]
        sureness, self.header_line, self.names = max(candidates, default=(0, 0, []))
        if header is False or not sureness:
            self.header_line, self.names = 0, []
        below = [row for row in rows if row[0] > self.header_line]
        start = next(i for i, (line, cells) in enumerate(below) if line >= first_point or self._is_data(cells, header))
        passed, self.sample = [cells for _, cells in below[:start]], below[start:]
        self.count = next((int(cells[0]) for cells in reversed(passed) if is_count(cells, width)), None)  # of points

        if not self.names and header is not False:
            self.names = _commented_header(head[: self.sample[0][0] - 1], self.separator, width)
        pandas = ["", *map(str, range(width - 1))]  # its header for an unnamed index and unnamed columns
        if not self.names and (header or (header is None and self.sample[0][1] == pandas)):
            (_, first), *self.sample = self.sample
            self.names = first if len(first) == width else []  # or else it is a title
            if not self.sample:
                raise ValueError("there are no rows below the header")
        names = self._fitted(self.names, body, head) if self.names else []
        self.headings = [names, *(cells for cells in passed if len(cells) == width)] if names else []  # as written
        for units in self.headings[1:]:
            names = list(map(with_unit, names, units))
        self.width = max(len(_trimmed(cells)) for cells in [names, *(cells for _, cells in body)])
        self.names, self.numeric = names[: self.width], [i for i in self.numeric if i < self.width]

    def _has_coordinates(self, cells: list[str], shift: int = 0) -> bool:
        return count_numbers(cells, (i + shift for i in self.numeric)) >= (2 if len(self.numeric) > 1 else 1)

    def _is_data(self, cells: list[str], header: bool | None) -> bool:
        """Whether a row below any header, and above the first sound point, is a damaged point."""
        if not self.names:
            return self._may_be_point(cells) or (header is False and len(cells) == self.width)
        is_filled = len(cells) == self.width or any(map(is_number, cells))
        return is_filled and not is_count(cells, self.width) and not self._are_units(cells)

    def _may_be_point(self, cells: list[str]) -> bool:
        """Whether a row with no header above it may be a point, perhaps damaged."""
        if len(cells) == self.width:
            values = [cells[i] for i in self.numeric if cells[i]]
            is_wordless = bool(values) and not any(re.match(r"\W*[^\W\d]", value) for value in values)
            has_value = any(is_number(value) or is_missing(value) for value in values)
            return has_value or (is_wordless and not self._are_units(cells))
        extra = len(cells) - self.width
        leading = extra if len(self.numeric) < self.width else min(extra, 1)  # a label may have split into many cells
        shifts = range(min(extra, 0), max(leading, 0) + 1)
        is_telling = len(self.numeric) > 1  # one number amid words, as in "Run 3 of the day", is not
        fits = any(self._has_coordinates(cells, shift) for shift in shifts if is_telling or shift in (0, extra))
        return fits or (all(map(is_number, _trimmed(cells))) and not is_count(cells, self.width))

    def _as_header(self, cells: list[str]) -> int:
        """How sure it is that a row is the header, and no title: from 0 to 4."""
        width, is_all_known = self.width, all(map(marks_a_header, _trimmed(cells)))
        if has_axes(cells) and (len(cells) in (width - 1, width) or is_all_known):
            return 4
        if self._may_be_point(cells) or not any(map(str.isalpha, "".join(cells))):
            return 0
        if all(is_unit(cell) or _DASHES.fullmatch(cell) for cell in cells[min(self.numeric, default=0) :]):
            return int(len(cells) == width and all(cells))
        if len(cells) == width and all(cells[i] for i in self.numeric[1:] or self.numeric):
            return 3 if len({cells[i] for i in self.numeric}) == len(self.numeric) else 2
        if len(cells) == width - 1 > 1 and (self.separator != " " or any(map(marks_a_header, cells))):
            return 2  # R gives its row names no heading
        return int(is_all_known or (self.separator != " " and len(_trimmed(cells)) > 2))

    def _are_units(self, cells: list[str]) -> bool:
        """Whether a row is all dashes, or has units where numbers would stand: two, or one and no number."""
        values = [cells[i] for i in self.numeric if i < len(cells)]
        return all(map(_DASHES.fullmatch, cells)) or sum(map(is_unit, values)) > any(map(is_number, values))

    def _fitted(self, names: list[str], body: list[Row], head: list[str]) -> list[str]:
        """One name for each cell of a row. R's row names are quoted, or text, or 1, 2, 3…"""
        firsts = [cells[0] for _, cells in body]
        is_quoted = all(head[line - 1].startswith('"') for line, _ in body)
        has_row_names = is_quoted or not holds_numbers(firsts) or firsts == [str(i + 1) for i in range(len(body))]
        if len(names) == self.width - 1 > 1 and self.separator != "," and has_row_names:
            return ["", *names]
        if len(_trimmed(names)) <= self.width and all(len(_trimmed(cells)) <= len(names) for _, cells in body):
            return (names + [""] * self.width)[: self.width]
        line, cells = next((row for row in self.sample if len(_trimmed(row[1])) != len(names)), self.sample[0])
        raise ValueError(f"line {line}: {len(cells)} cells, but the header has {len(names)}; --no-header skips a title")


def _no_numbers(rows: list[Row], has_comments: bool) -> ValueError:
    """Name the first cell that begins as a number would, or else the first below what may be a header."""
    message = "there are no rows of numbers" + ", unless --no-comments finds some" * has_comments
    if cells := [(line, i, cell) for line, row in rows for i, cell in enumerate(row) if cell]:
        line, i, cell = min(cells, key=lambda found: (not re.match(r"\W*\d", found[2]), found[0] == rows[0][0]))
        message = f"line {line}, column {i}: {cell[:30]!r} is not a number, and {message}"
    return ValueError(message)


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
    if best == " " and (not words or (len(words[0]) == 1 and "," in present)):
        return "," if words else max(present, key=text.count)  # so 1,5 in a single column is ragged, and no decimal
    finer = digits[" "] > digits[best] and len(words[0]) > 1
    return " " if finer and (len(words) > 2 * len(bodies[best]) or all(map(is_number, words[-1]))) else best


def _commented_header(above: list[str], separator: str, width: int) -> list[str]:
    """Names in a comment just above the data, as NumPy and CloudCompare write them."""
    for line in reversed(above):
        if mark := COMMENT.match(line):
            for between in (separator, ",", " "):
                for _, cells in _rows([line[mark.end() :]], between):
                    if len(cells) == width and (has_axes(cells) or any(map(marks_a_header, cells))):
                        return cells
    return []


def _trimmed(cells: list[str]) -> list[str]:
    return cells[: max((i + 1 for i, cell in enumerate(cells) if cell), default=0)]


# Text tables. Every line below the header is a row of the table's width, a comment, a blank, or an error.

TABLES = (".csv", ".tsv", ".tab", ".txt", ".dat", ".asc", ".xyz", ".pts")

_HEAD_LINES = 200  # the layout is judged from at least this many lines that are not comments
_HEAD_CHARACTERS = 1 << 15
_FEW_ROWS = 10  # among which a point may well equal the table's shape
_LINES_A_TICK = 1 << 12
_TOTAL = re.compile(r"(grand )?totals?:?|sum|mean|average", re.IGNORECASE)
_DELIMITERS = {"tab": "\t", "\\t": "\t", "space": " "}
_OTHER_FORMATS = {
    r"(?i:ncols|nrows|rows:|cols:)\s+\d+|DSAA": "a raster, whose rows are not points: export it as x y z",
    r"end_header": "PLY: give --format ply",
    r"DATA\s+(ascii|binary\w*)": "PCD: give --format pcd",
    r"[STCN]*OFF[\d\s]*": "OFF: give --format off",
    r"NODE_COORD_SECTION": "TSPLIB: give --format tsp",
}


class Table(TextSource):
    """`kind` is the extension that the table is read as. An option that is None is found out."""

    def __init__(
        self, path: AnyPath, kind: str, delimiter: str | None, header: bool | None, comments: bool | None
    ) -> None:
        self.path, self.kind, self.comments = path, kind, comments
        separator = None if delimiter is None else _DELIMITERS.get(delimiter, delimiter)
        if separator is not None and not re.fullmatch(r'[^\w"\r\n.+-]', separator):
            raise ValueError(f"--delimiter must be one mark of punctuation, tab or space; got {delimiter!r}")
        self.layout = layout = Layout(_head(path), separator, header, comments)
        self.names, self.width, (self.first_line, self.first_row) = layout.names, layout.width, layout.sample[0]
        self.sample = [cells for _, cells in layout.sample if len(cells) >= self.width]
        others = [cells for cells in self.sample[0 if self.names else 1 :] if cells not in layout.headings]
        self.has_whole_numbers = any(row[i].lstrip("-").isdigit() for row in others for i in layout.numeric)
        self.may_have_header = header is None and not self.names
        if self.may_have_header:
            self._check_first_row(self.first_row, others)

    def notation(self) -> Notation:
        return Notation(expects_comma=self.layout.separator == ";")

    def coordinates(self) -> list[int]:
        scan = self.kind == ".xyz" or (self.kind == ".pts" and self.layout.count is not None)
        if self.kind == ".pts" and not scan and self.width in (4, 6, 7) and not has_axes(self.names):
            raise unclear("the columns after the third may be intensity and colour", self.names, self.width)
        return coordinates(self.names, [[row[i] for row in self.sample] for i in range(self.width)], scan)

    def rows(self, chosen: list[int]) -> Iterator[Row]:
        width, headings, announced = self.width, self.layout.headings, self.layout.count
        odd_starts = {"", *(cells[0] for cells in headings)}
        found = passed = last_line = 0
        last_row: list[str] = []
        with open_text(self.path) as file:
            for line, row in split(self._uncommented(file, chosen), self.layout.separator):
                if len(row) != width or row[0] in odd_starts:
                    cells = [cell.strip() for cell in row]
                    if not any(cells) or (cells in headings and not all(map(is_number, cells))):
                        passed += 1
                        continue
                    if cells in headings and not self.has_whole_numbers:
                        raise ValueError(f"line {line}: this may be a point, or the header again: rename the columns")
                    if announced is not None and is_count(row, width):
                        if self.kind == ".xyz":
                            raise ValueError(f"line {line}: the file holds several frames; --format pts joins them")
                        announced += int(row[0])  # one file may hold several scans
                        continue
                    if len(row) < width or any(cells[width:]):
                        raise ValueError(f"line {line}: {_ragged(row, width)}")
                    row = row[:width]
                found += 1
                last_line, last_row = line, row
                yield line, row
        if announced not in (None, found):
            raise ValueError(f"line {last_line}: the file announces {announced:,} points, but holds {found:,}")
        if found > 1 and (label := next(filter(_TOTAL.fullmatch, map(str.strip, last_row)), None)):
            raise ValueError(f"line {last_line}: {label!r} looks like a summary, not a point: delete or rename it")
        if self.may_have_header and found > _FEW_ROWS and self.first_row == [str(found - 1), str(width)]:
            raise self._doubtful_first_row("the numbers of rows and columns")
        self.skipped = passed - bool(self.names) - (announced is not None)

    def _uncommented(self, file: TextIO, chosen: list[int]) -> Iterator[str]:
        """The lines, with comments and all that stands above the data left blank."""
        first_line, position = self.first_line, 0
        with bar(os.path.getsize(self.path), "reading") as advance:
            for number, line in enumerate(file, 1):
                if line[0] in "#/% \t" and self.comments is not False and COMMENT.match(line):
                    _, row = next(split([line], self.layout.separator, strict=False))
                    may_be_data = self.comments is None and number > self.layout.header_line
                    fits = len(row) > max(chosen) and not "".join(row[self.width :]).strip()
                    if may_be_data and fits and count_numbers(row, chosen):
                        doubt = f"{row[0][:30]!r} may be a label or start a comment"
                        raise ValueError(f"line {number}: {doubt}: give --no-comments or --comments")
                    line = "\n"
                if not number % _LINES_A_TICK:
                    advance(file.buffer.tell() - position)
                    position = file.buffer.tell()
                yield line if number >= first_line else "\n"

    def _check_first_row(self, first: list[str], others: list[list[str]]) -> None:
        """Ask about a first row that may be a header, since it is unlike the others."""
        numeric, advice = self.layout.numeric, "if the line is a title or a header, give --header"
        if len(first) < self.width or any(first[self.width :]):
            raise ValueError(f"line {self.first_line}: {_ragged(first, self.width)}; {advice}")
        for i in numeric:
            if not is_number(first[i]) and not is_missing(first[i]):
                raise ValueError(f"line {self.first_line}, column {i}: {first[i][:30]!r} is not a number; {advice}")
        labels = [i for i in range(self.width) if i not in numeric]
        numbers, *numbers_below = ([row[i] for i in numeric] for row in (first, *others))
        is_whole = all(map(str.isdigit, numbers))
        is_heading = any(is_label(first[i]) and first[i] not in ["#", *(row[i] for row in others)] for i in labels)
        if labels:
            stands_out = numbers[:1] == ["0"] or not any(map(may_head_columns, numbers_below))
        else:  # pandas numbers its columns from 0, and parts them by commas
            stands_out = numbers[:3] == ["0", "1", "2"] and self.layout.separator != " "
        stands_out = stands_out or (is_whole and not self.has_whole_numbers)
        if others and ((is_heading and is_whole) or (stands_out and may_head_columns(numbers))):
            raise self._doubtful_first_row("a header of numbers")

    def _doubtful_first_row(self, other: str) -> ValueError:
        cells = ",".join(self.first_row[:4])
        return ValueError(f"line {self.first_line}: {cells!r} may be a point, or {other}: give --header or --no-header")


def _ragged(row: list[str], width: int) -> str:
    return f"{len(row)} cell{'s' * (len(row) > 1)}, but other rows have {width}"


def _head(path: AnyPath) -> list[str]:
    """The first lines, unless they show that this is no table."""
    head: list[str] = []
    lines = characters = 0
    with open_text(path) as file:
        for number, line in enumerate(file, 1):
            for sign, advice in _OTHER_FORMATS.items():
                if re.fullmatch(sign, line.strip()):
                    raise ValueError(f"line {number}: {line.strip()[:30]!r} marks {advice}")
            if "\0" in line:
                raise ValueError(f"line {number}: this is UTF-16 or binary; save the table as UTF-8 text")
            head.append(line)
            if line.strip() and not COMMENT.match(line):
                lines += 1
                characters += len(line)
            if lines >= _HEAD_LINES and characters >= _HEAD_CHARACTERS:
                break
    return head
