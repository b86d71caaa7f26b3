"""Text tables. Every line below the header is a row of the table's width, a comment, a blank, or an error."""

import os
import re
from collections.abc import Iterator
from typing import TextIO

from exactann.files.columns import coordinates, unclear
from exactann.files.decimals import Notation
from exactann.files.layout import COMMENT, find_layout, is_count, is_number, rough, split
from exactann.files.text import Row, TextSource, open_text
from exactann.points.names import has_axes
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
    """`kind` is the extension that the table is read as. `delimiter` and `header` are found out unless given."""

    def __init__(self, path: AnyPath, kind: str, delimiter: str | None = None, header: bool | None = None) -> None:
        self.path, self.kind, self.header = path, kind, header
        separator = None if delimiter is None else _DELIMITERS.get(delimiter, delimiter)
        if separator is not None and not re.fullmatch(r'[^\w"\r\n.+-]', separator):
            raise ValueError(f"--delimiter must be one mark of punctuation, tab or space; got {delimiter!r}")
        head = _head(path)
        self.layout = find_layout(head, separator, header)
        self.names, self.width = self.layout.names, self.layout.width
        first_line, _ = self.layout.sample[0]
        self.above = head[: first_line - 1]
        self.sample = [cells for _, cells in self.layout.sample if len(cells) >= self.width] or [[""] * self.width]

    def notation(self) -> Notation:
        return Notation(expects_comma=self.layout.separator == ";")

    def coordinates(self) -> list[int]:
        scan = self.kind == ".xyz" or (self.kind == ".pts" and self.layout.counted)
        if self.kind == ".pts" and not scan and self.width in (4, 6, 7) and not has_axes(self.names):
            raise unclear("the columns after the third may be intensity and colour", self.names, self.width)
        self._check_first_row()
        samples = [rough(row[i] for row in self.sample) for i in range(self.width)]
        return coordinates(self.names, samples, scan)

    def rows(self, chosen: list[int]) -> Iterator[Row]:
        self._check_first_row()
        width, names, counted = self.width, self.names, self.layout.counted
        counts = [int(line) for line in self.above if counted and is_count(line.split(), width)]
        announced = counts[-1] if counts else 0
        found = passed = last_line = 0
        last_row: list[str] = []
        with open_text(self.path) as file:
            for line, row in split(self._uncommented(file, chosen), self.layout.separator):
                if len(row) != width or not row[0] or row == names:
                    if not "".join(row).strip() or [cell.strip() for cell in row] == names:
                        passed += 1
                        continue
                    if counted and is_count(row, width):  # one file may hold several scans
                        announced += int(row[0])
                        continue
                    if len(row) < width or "".join(row[width:]).strip():
                        held = f"{len(row)} cell{'s' * (len(row) > 1)}"
                        raise ValueError(f"line {line}: {held}, but other rows have {width}")
                    row = row[:width]
                found += 1
                last_line, last_row = line, row
                yield line, row
        if counted and announced != found:
            raise ValueError(f"line {last_line}: the file announces {announced:,} points, but holds {found:,}")
        if found > 1 and (label := next(filter(_TOTAL.fullmatch, map(str.strip, last_row)), None)):
            raise ValueError(f"line {last_line}: {label!r} looks like a summary, not a point: delete or rename it")
        if self.header is None and not names and found > _FEW_ROWS and self.sample[0] == [str(found - 1), str(width)]:
            raise self._doubtful_first_row("the numbers of rows and columns")
        self.skipped = passed - bool(names) - counted

    def _uncommented(self, file: TextIO, chosen: list[int]) -> Iterator[str]:
        """The lines, with comments and all that stands above the data left blank."""
        above, position = len(self.above), 0
        with bar(os.path.getsize(self.path), "reading") as advance:
            for number, line in enumerate(file, 1):
                if line[0] in "#/% \t" and (mark := COMMENT.match(line)):
                    _, row = next(split([line], self.layout.separator, strict=False))
                    labelled = len(row) == self.width and not line[mark.end() :][:1].isspace()
                    if labelled and all(is_number(row[i].strip()) for i in chosen):
                        doubt = f"{row[0]!r} may be a label or start a comment"
                        raise ValueError(f"line {number}: {doubt}: quote it, or delete the line")
                    line = "\n"
                if not number % _LINES_A_TICK:
                    advance(file.buffer.tell() - position)
                    position = file.buffer.tell()
                yield line if number > above else "\n"

    def _check_first_row(self) -> None:
        """Ask about a first row 0, 1, 2… that is unlike a point: longer than two, or above nothing but decimals."""
        first, *others = self.sample
        if self.names or self.header is not None or self.layout.separator == " " or not others or self.width < 2:
            return
        if first[: self.width] != [str(i) for i in range(self.width)]:
            return
        if self.width > 2 or not any(cell.lstrip("-").isdigit() for row in others for cell in row):
            raise self._doubtful_first_row("the column numbers that pandas writes")

    def _doubtful_first_row(self, other: str) -> ValueError:
        line, cells = len(self.above) + 1, ",".join(self.sample[0][:4])
        return ValueError(f"line {line}: {cells!r} may be a point, or {other}: give --header or --no-header")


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
