"""Text tables, as people and programs really save them.

One rule governs their lines: a line is skipped only if it cannot be a point, and is a point only if it cannot be a
header. A line that may be either is an error, which names the option that settles it.

`Layout` finds the separator, the header and the first row of data, from the first few hundred lines. It takes the
width and the numeric columns from the *body*, the rows of the commonest width that hold a number, and judges each line
above the first sound point against those. `Table` then reads the whole file. Below the header, every line is a row of
the table's width, a comment, a blank, a repeated heading, or an error.
"""

import csv
import os
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from enum import IntEnum
from itertools import chain, pairwise, repeat
from typing import TextIO

from exactann.files.columns import coordinates, unclear
from exactann.files.decimals import Notation, holds_numbers, is_missing, is_number
from exactann.files.tables.text import Block, Row, TextSource, in_blocks, open_text
from exactann.points.meaning import has_axes, is_label, is_series, is_unit, marks_a_header, may_head_columns, with_unit
from exactann.runtime.atomic import AnyPath
from exactann.runtime.errors import line_error
from exactann.runtime.progress import bar

TABLES = (".csv", ".tsv", ".tab", ".txt", ".dat", ".asc", ".xyz", ".pts")
COMMENT = re.compile(r"\s*(?:#(?!N/A|[A-Z/0]+[!?]|##+[,;\t])|//|%)")  # but #N/A and #REF! are a spreadsheet's cells

_DASHES = re.compile(r"[-–—=_:+ ]*")
_WORD = re.compile(r'"([^"]*)"(?!\S)|(\S+)')
_REMARK = re.compile(r"(?<=\S)\s+#(?:\s.*)?$")
_HEAD_LINES = 200  # the layout is judged from at least this many lines that are not comments
_HEAD_CHARACTERS = 1 << 15
_FEW_ROWS = 10  # among which a point may well equal the table's shape
_CHARACTERS_AT_ONCE = 1 << 18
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
    """`kind` is the extension that the table is read as. The options are those of `read_points`."""

    def __init__(
        self, path: AnyPath, kind: str, delimiter: str | None, header: bool | int | None, comments: bool | None
    ) -> None:
        self.path, self.kind, self.comments = path, kind, comments
        separator = None if delimiter is None else _DELIMITERS.get(delimiter, delimiter)
        if separator is not None and not re.fullmatch(r'[^\w"\r\n.+-]', separator):
            raise ValueError(f"--delimiter must be one mark of punctuation, tab or space; got {delimiter!r}")
        self.layout = layout = Layout(_head(path), separator, header, comments)
        self.names, self.width = layout.names, layout.width
        whole_rows = [cells for _, cells in layout.first_rows if len(cells) >= self.width]
        self.odd_starts = {"", *(cells[0] for cells in layout.headings)}  # the first cell of a blank row or a heading
        self.sample = [[cells[i] for cells in whole_rows] for i in range(self.width)]

    def notation(self) -> Notation:
        return Notation(expects_comma=self.layout.separator == ";")

    def coordinates(self) -> list[int]:
        scan = self.kind == ".xyz" or (self.kind == ".pts" and self.layout.count is not None)
        if self.kind == ".pts" and not scan and self.width in (4, 6, 7) and not has_axes(self.names):
            raise unclear("the columns after the third may be intensity and colour", self.names, self.width)
        return coordinates(self.names, self.sample, self.id_column, scan)

    def blocks(self, chosen: list[int]) -> Iterator[Block]:
        """Most of a file is plain rows, whose cells are split many lines at a time. The rest is read row by row."""
        self.announced = self.layout.count
        self.skipped = -bool(self.names) - (self.announced is not None)  # a header or a count is not called skipped
        self.lines_read = found = 0
        last = self.layout.first_rows[0]
        with open_text(self.path) as file, bar(os.path.getsize(self.path), "reading") as advance:
            while lines := file.readlines(_CHARACTERS_AT_ONCE):
                text = "".join(lines)
                plain = self._plain_block(lines, text)
                for block in [plain] if plain else in_blocks(self._rows(lines, file, chosen)):
                    found += len(block.lines)
                    last = block.lines[-1], block.cells[-self.width :]
                    yield block
                advance(len(text))
        self._check_end(found, *last)

    def _plain_block(self, lines: list[str], text: str) -> Block | None:
        """The next lines, if each is a row of the table's width with no quote or comment, and none may be skipped."""
        separator, first = self.layout.separator, self.lines_read + 1
        if first <= self.layout.first_rows[0][0] or any(mark in text for mark in ('"', "#", "%", "//")):
            return None
        if separator == " ":
            widths, cells = set(map(len, map(str.split, lines))), text.split()
        else:
            widths = {count + 1 for count in set(map(str.count, lines, repeat(separator)))}
            cells = text.removesuffix("\n").replace("\n", separator).split(separator)
        if widths != {self.width} or not self.odd_starts.isdisjoint(map(str.strip, cells[:: self.width])):
            return None
        self.lines_read += len(lines)
        return Block(range(first, first + len(lines)), cells)

    def _rows(self, lines: list[str], file: TextIO, chosen: list[int]) -> Iterator[Row]:
        """The points' rows among the next lines. If a quoted cell runs past the last of them, more are read."""
        first, end = self.lines_read + 1, self.lines_read + len(lines)
        for line, row in split(self._uncommented(chain(lines, file), chosen), self.layout.separator, first):
            if (len(row) == self.width and row[0] not in self.odd_starts) or self._is_point(line, row):
                yield line, row[: self.width]
            if self.lines_read >= end:
                return

    def _is_point(self, line: int, row: list[str]) -> bool:
        """Whether a row takes an index. One that is damaged raises an error, and any other is counted."""
        layout, cells = self.layout, [cell.strip() for cell in row]
        if self.skips_missing and len(cells) == self.width > 1 and not any(cells):  # as pandas writes a row of NaN
            return True
        if not any(cells) or (cells in layout.headings and not all(map(is_number, cells))):
            self.skipped += 1
            return False
        if cells in layout.headings and not layout.has_whole_numbers:
            raise line_error(line, "this may be a point, or the header again: rename the columns")
        if self.announced is not None and _is_count(cells, self.width):
            if self.kind == ".xyz":
                raise line_error(line, "the file holds several frames; --format pts joins them")
            self.announced += int(cells[0])  # one file may hold several scans
            return False
        if len(cells) < self.width or any(cells[self.width :]):
            raise line_error(line, _ragged(cells, self.width))
        return True

    def _check_end(self, found: int, line: int, last_row: list[str]) -> None:
        """What can be judged only once the number of rows and the last of them are known."""
        if self.announced not in (None, found):
            raise line_error(line, f"the file announces {self.announced:,} points, but holds {found:,}")
        if found > 1 and (label := next(filter(_TOTAL.fullmatch, map(str.strip, last_row)), None)):
            raise line_error(line, f"{label!r} looks like a summary, not a point: delete or rename it")
        is_shape = self.layout.first_rows[0][1] == [str(found - 1), str(self.width)]
        if is_shape and found > _FEW_ROWS and self.layout.header is None and not self.names:
            raise self.layout.doubt_about_first_row("the numbers of rows and columns")

    def _uncommented(self, lines: Iterable[str], chosen: list[int]) -> Iterator[str]:
        """Count the lines, and leave blank the comments and all that stands above the data."""
        first_line = self.layout.first_rows[0][0]
        for line in lines:
            self.lines_read += 1
            may_be_left_out = self.lines_read < first_line or line[0] in "#/% \t"
            yield "\n" if may_be_left_out and self._is_left_out(self.lines_read, line, chosen) else line

    def _is_left_out(self, number: int, line: str, chosen: list[int]) -> bool:
        """Whether a line is a comment or stands above the data. A comment that may be a point raises an error."""
        layout = self.layout
        if self.comments is False or not COMMENT.match(line):
            is_empty_row = bool(self.names) and number > layout.header_line and not line.strip(layout.separator + "\n")
            return number < layout.first_rows[0][0] and not is_empty_row
        _, row = next(split([line], layout.separator, strict=False))
        may_be_data = self.comments is None and number > layout.header_line
        fits = len(row) > max(chosen) and not "".join(row[self.width :]).strip()
        if may_be_data and fits and _count_numbers(row, chosen):
            doubt = f"{row[0][:30]!r} may be a label or start a comment"
            raise line_error(number, f"{doubt}: give --no-comments or --comments")
        return True


class Likeness(IntEnum):
    """How much a line is like a header, as against a title. The likest line is the header, and of equals the last."""

    NONE = 0
    SLIGHT = 1  # it has units, or several cells, but does not fit the columns
    REPEATED_NAMES = 2  # it has a name for each numeric column, but some are equal; or it lacks the first, as in R
    DISTINCT_NAMES = 3
    AXES = 4


class Layout:
    """The shape of a table that begins with the lines in `head`. What the caller states is not guessed."""

    separator: str  # " " stands for any run of white space
    width: int
    numeric: list[int]  # the columns that hold numbers
    names: list[str]  # empty without a header
    header_line: int  # 0 if the names stand in a comment or nowhere
    headings: list[list[str]]  # the header and the rows of units, as they are written
    count: int | None  # of points, if a scanner has announced it
    first_rows: list[Row]  # of data

    def __init__(
        self, head: list[str], separator: str | None, header: bool | int | None, comments: bool | None
    ) -> None:
        self.header = header
        stated_line = 0 if header is None or isinstance(header, bool) else header
        if not 0 <= stated_line <= len(head) or (header is not False and header == 0):
            raise ValueError(f"the header must be on one of the lines 1 to {len(head)}; got {header}")
        lines = ["" if comments is not False and COMMENT.match(line) else line for line in head]
        if stated := re.fullmatch(r'"?sep=(.)"?\W*', "".join(lines[:1]), re.IGNORECASE):  # as Excel reads it
            lines[0], separator = "", separator or stated[1]
        lines[:stated_line] = [""] * stated_line
        self.separator = separator or _separator(lines)
        rows = _rows(lines, self.separator)
        if not (body := _body(rows)):
            raise _no_numbers(rows, has_comments=lines[stated_line:] != head[stated_line:])
        self.width = len(body[0][1])
        self.numeric = [i for i in range(self.width) if holds_numbers(cells[i] for _, cells in body)]

        first_point = next((line for line, cells in body if self._has_coordinates(cells)), body[-1][0])
        self.header_line, self.names = self._find_header(head, rows, first_point, stated_line)
        below = [row for row in rows if row[0] > self.header_line]
        start = next(i for i, (line, cells) in enumerate(below) if line >= first_point or self._is_data(cells))
        passed, self.first_rows = [cells for _, cells in below[:start]], below[start:]
        self.count = next((int(cells[0]) for cells in reversed(passed) if _is_count(cells, self.width)), None)
        if not self.names and header is not False:
            self.names = _commented_header(head[: self.first_rows[0][0] - 1], self.separator, self.width)
        is_settled = header is False or bool(stated_line) or self._take_first_row_as_header()

        names = self._fitted(self.names, body, head) if self.names else []
        self.headings = [names, *(cells for cells in passed if len(cells) == self.width)] if names else []
        for units in self.headings[1:]:
            names = list(map(with_unit, names, units))
        self.width = max(len(_trimmed(cells)) for cells in [names, *(cells for _, cells in body)])
        self.names, self.numeric = names[: self.width], [i for i in self.numeric if i < self.width]

        others = [cells for _, cells in self.first_rows[0 if is_settled else 1 :] if len(cells) >= self.width]
        others = [cells for cells in others if cells not in self.headings]
        self.has_whole_numbers = any(row[i].lstrip("-").isdigit() for row in others for i in self.numeric)
        if not is_settled:
            self._check_first_row(others)

    def _find_header(self, head: list[str], rows: list[Row], first_point: int, stated_line: int) -> Row:
        """The header's line and its names; or line 0 and no names."""
        if stated_line:
            text = head[stated_line - 1]
            mark = COMMENT.match(text)
            found = _rows([text[mark.end() :] if mark else text], self.separator)
            if not found:
                raise line_error(stated_line, "it is blank, and so is no header")
            return stated_line, found[0][1]
        candidates = [(self._likeness(cells), line, cells) for line, cells in rows if line < first_point]
        likeness, line, names = max(candidates, default=(Likeness.NONE, 0, []))
        return (line, names) if likeness and self.header is not False else (0, [])

    def _take_first_row_as_header(self) -> bool:
        """Where no names were found, do so if the caller says that there is a header, or if it is that of pandas.

        Return whether that leaves no doubt. A row with words among its numbers may be a title above the header.
        """
        line, first = self.first_rows[0]
        is_from_pandas = first == ["", *map(str, range(self.width - 1))]  # an unnamed index, and unnamed columns
        if self.names or not (self.header or is_from_pandas):
            return False
        del self.first_rows[0]
        if not self.first_rows:
            raise ValueError("there are no rows below the header")
        if len(first) == self.width:  # or else it is a title
            self.header_line, self.names = line, first
        return len(first) == self.width and all(is_number(first[i]) for i in self.numeric if i)

    def _check_first_row(self, others: list[list[str]]) -> None:
        """Ask about a first row of data that may be a header, since it is unlike the `others`.

        Names above it do not settle that, for they may be a title's words, unless they name axes or form a series.
        """
        line, first = self.first_rows[0]
        advice = f"if the line is a title or a header, give {'--header-line' if self.header else '--header'}"
        if len(first) < self.width or any(first[self.width :]):
            raise line_error(line, _ragged(first, self.width) + ("" if self.names else f"; {advice}"))
        for i in () if self.names else self.numeric:
            if not is_number(first[i]) and not is_missing(first[i]):
                raise line_error(line, f"{first[i][:30]!r} is not a number; {advice}", i)
        numeric = [i for i in self.numeric if is_number(first[i])]
        labels = [i for i in range(self.width) if i not in numeric and (first[i] or i == 0)]
        numbers, *numbers_below = ([row[i] for i in numeric] for row in (first, *others))
        is_whole = bool(numbers) and all(map(str.isdigit, numbers))
        is_heading = any(is_label(first[i]) and first[i] not in ["#", *(row[i] for row in others)] for i in labels)
        if labels:
            stands_out = numbers[:1] == ["0"] or not any(map(may_head_columns, numbers_below))
        else:  # pandas numbers its columns from 0, and parts them by commas
            stands_out = numbers[:3] == ["0", "1", "2"] and self.separator != " "
        stands_out = stands_out or (is_whole and not self.has_whole_numbers)
        if has_axes(self.names) or not others:
            return
        if self.names and is_series([self.names[i] for i in numeric]):
            stands_out = False
        is_odd_one_out = bool(labels) and len(numbers) > 2 and not self.has_whole_numbers
        is_whole_heading = is_whole and (is_heading or (is_odd_one_out and _rise(numbers))) and not self.names
        if is_whole_heading or ((stands_out or is_heading) and may_head_columns(numbers)):
            raise self.doubt_about_first_row("a header of numbers")

    def doubt_about_first_row(self, other_meaning: str) -> ValueError:
        line, cells = self.first_rows[0]
        doubt = f"{','.join(cells[:4])!r} may be a point, or {other_meaning}"
        if self.names or self.header:
            return line_error(line, f"{doubt} below a title: give --header-line, with the line that holds the names")
        return line_error(line, f"{doubt}: give --header or --no-header")

    def _has_coordinates(self, cells: list[str], shift: int = 0) -> bool:
        return _count_numbers(cells, (i + shift for i in self.numeric)) >= (2 if len(self.numeric) > 1 else 1)

    def _is_data(self, cells: list[str]) -> bool:
        """Whether a row below any header, and above the first sound point, is a damaged point."""
        if not self.names:
            return self._may_be_point(cells) or (self.header is False and len(cells) == self.width)
        is_filled = len(cells) == self.width or any(map(is_number, cells))
        return is_filled and not _is_count(cells, self.width) and not self._are_units(cells)

    def _may_be_point(self, cells: list[str]) -> bool:
        """Whether a row with no header above it may be a point, perhaps damaged."""
        if len(cells) == self.width:
            values = [cells[i] for i in self.numeric if cells[i]]
            is_wordless = bool(values) and not any(re.match(r"\W*[^\W\d]", value) for value in values)
            has_value = any(is_number(value) or is_missing(value) for value in values)
            return has_value or (is_wordless and not self._are_units(cells))
        extra = len(cells) - self.width
        if extra < 0:  # a point that has lost its first or its last cells
            has_number = any(_count_numbers(cells, (i + shift for i in self.numeric)) for shift in range(extra, 1))
            return has_number and not _is_count(cells, self.width)
        if len(self.numeric) == 1:  # one number amid words, as in "Run 3 of the day", is no point
            return self._has_coordinates(cells) or (
                (self.width > 1 or extra == 1) and self._has_coordinates(cells, extra)
            )
        most_leading = extra if len(self.numeric) < self.width else 1  # a label may have split into many cells
        return any(self._has_coordinates(cells, shift) for shift in range(most_leading + 1))

    def _likeness(self, cells: list[str]) -> Likeness:
        width, is_all_known = self.width, all(map(marks_a_header, _trimmed(cells)))
        if has_axes(cells) and (len(cells) in (width - 1, width) or is_all_known):
            return Likeness.AXES
        if self._may_be_point(cells) or not any(map(str.isalpha, "".join(cells))):
            return Likeness.NONE
        if all(is_unit(cell) or _DASHES.fullmatch(cell) for cell in cells[min(self.numeric, default=0) :]):
            return Likeness.SLIGHT if len(cells) == width and all(cells) else Likeness.NONE
        if len(cells) == width and all(cells[i] for i in self.numeric[1:] or self.numeric):
            are_distinct = len({cells[i] for i in self.numeric}) == len(self.numeric)
            return Likeness.DISTINCT_NAMES if are_distinct else Likeness.REPEATED_NAMES
        if len(cells) == width - 1 > 1 and (self.separator != " " or any(map(marks_a_header, cells))):
            return Likeness.REPEATED_NAMES  # R gives its row names no heading
        has_several_cells = self.separator != " " and len(_trimmed(cells)) > 2
        return Likeness.SLIGHT if is_all_known or has_several_cells else Likeness.NONE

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
        line, cells = next((row for row in self.first_rows if len(_trimmed(row[1])) != len(names)), self.first_rows[0])
        raise line_error(line, f"{len(cells)} cells, but the header has {len(names)}; --no-header skips a title")


def _head(path: AnyPath) -> list[str]:
    """The first lines, unless they show that this is no table."""
    head: list[str] = []
    lines = characters = 0
    with open_text(path) as file:
        for number, line in enumerate(file, 1):
            for sign, advice in _OTHER_FORMATS.items():
                if re.fullmatch(sign, line.strip()):
                    raise line_error(number, f"{line.strip()[:30]!r} marks {advice}")
            if "\0" in line:
                raise line_error(number, "this is UTF-16 or binary; save the table as UTF-8 text")
            head.append(line)
            if line.strip() and not COMMENT.match(line):
                lines += 1
                characters += len(line)
            if lines >= _HEAD_LINES and characters >= _HEAD_CHARACTERS:
                break
    return head


def split(lines: Iterable[str], separator: str, first: int = 1, strict: bool = True) -> Iterator[Row]:
    """The rows in these lines, which are numbered from `first`. A quoted cell may span lines."""
    if separator == " ":
        for number, line in enumerate(lines, first):
            if '"' in line or "#" in line:
                yield number, [quoted or word for quoted, word in _WORD.findall(_REMARK.sub("", line))]
            else:
                yield number, line.split()
        return
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)
    number = first
    try:
        for cells in reader:
            yield number, cells
            number = first + reader.line_num
    except csv.Error as error:
        raise line_error(number, f"a quote is out of place or a cell is too long ({error})") from None


def _count_numbers(cells: Sequence[str], columns: Iterable[int]) -> int:
    """How many of these columns hold a number; or 0, if one of them holds other text."""
    values = [cells[i].strip() for i in columns if 0 <= i < len(cells)]
    return sum(map(is_number, values)) if all(is_number(value) or is_missing(value) for value in values) else 0


def _is_count(cells: list[str], width: int) -> bool:
    """Whether this is a scanner's count of the points that follow."""
    return len(cells) == 1 and width >= 2 and cells[0].isascii() and cells[0].isdigit()


def _rise(whole_numbers: list[str]) -> bool:
    return all(float(a) < float(b) for a, b in pairwise(whole_numbers))


def _ragged(row: list[str], width: int) -> str:
    return f"{len(row)} cell{'s' * (len(row) > 1)}, but other rows have {width}"


def _no_numbers(rows: list[Row], has_comments: bool) -> ValueError:
    """Name the first cell that begins as a number would, or else the first below what may be a header."""
    message = "there are no rows of numbers" + ", unless --no-comments finds some" * has_comments
    if cells := [(line, i, cell) for line, row in rows for i, cell in enumerate(row) if cell]:
        line, i, cell = min(cells, key=lambda found: (not re.match(r"\W*\d", found[2]), found[0] == rows[0][0]))
        return line_error(line, f"{cell[:30]!r} is not a number, and {message}", i)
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
