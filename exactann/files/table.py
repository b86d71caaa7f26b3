"""Text tables. Every line below the header is a row of the table's width, a comment, a blank, or an error."""

import os
import re
from collections.abc import Iterator
from typing import TextIO

from exactann.files.columns import coordinates, unclear
from exactann.files.decimals import Notation, is_missing, is_number
from exactann.files.layout import COMMENT, Layout, count_numbers, is_count, split
from exactann.files.text import Row, TextSource, open_text
from exactann.points.names import has_axes, is_label, may_head_columns
from exactann.runtime.atomic import AnyPath
from exactann.runtime.progress import bar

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
