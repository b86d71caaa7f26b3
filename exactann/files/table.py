"""Text tables. Every line below the header is a row of the table's width, a comment, a blank, or an error."""

import os
import re
from collections.abc import Iterator
from typing import TextIO

from exactann.files.columns import Columns, bare, coordinates, has_axes, picked, unclear
from exactann.files.decimals import Notation, Numbers, Place
from exactann.files.layout import COMMENT, find_layout, is_count, is_number, rough, split
from exactann.points.pointset import Points
from exactann.runtime.atomic import AnyPath, suffix
from exactann.runtime.progress import bar

TABLES = (".csv", ".tsv", ".tab", ".txt", ".dat", ".asc", ".xyz", ".pts")

_HEAD_LINES = 200  # the layout is judged from at least this many lines that are not comments
_HEAD_CHARACTERS = 1 << 15
_CELLS_AT_ONCE = 1 << 15
_TOTAL = re.compile(r"(grand )?totals?:?|sum|mean|average", re.IGNORECASE)


def open_text(path: AnyPath) -> TextIO:
    """Digits are ASCII, so a byte that is not UTF-8 can only spoil a label."""
    return open(path, encoding="utf-8-sig", errors="replace")


class Table:
    """A table's layout, and a way through its cells."""

    def __init__(self, path: AnyPath) -> None:
        self.path = path
        head: list[str] = []
        lines = characters = 0
        with open_text(path) as file:
            for line in file:
                if "\0" in line:
                    raise ValueError(f"line {len(head) + 1}: this is UTF-16 or binary; save the table as UTF-8 text")
                head.append(line)
                if line.strip() and not COMMENT.match(line):
                    lines, characters = lines + 1, characters + len(line)
                if lines >= _HEAD_LINES and characters >= _HEAD_CHARACTERS:
                    break
        self.layout = find_layout(head)
        self.head = head[: self.layout.sample[0][0] - 1]

    def chunks(self, chosen: list[int]) -> Iterator[tuple[list[str], Place]]:
        """The chosen cells, row by row, a few thousand at a time."""
        layout, d = self.layout, len(chosen)
        width, names = layout.width, layout.names
        whole = chosen == list(range(width))
        counts = [line.split() for line in self.head if layout.counted and is_count(line.split(), width)]
        promised, found = sum(int(cells[0]) for cells in counts[-1:]), 0
        cells: list[str] = []
        numbers: list[int] = []
        last: list[str] = []

        def place(i: int) -> str:
            return f"line {numbers[i // d]}, column {(names and names[chosen[i % d]]) or chosen[i % d]!r}"

        with open_text(self.path) as file, bar(os.path.getsize(self.path), "reading") as advance:
            position = 0
            for number, row in split(self._uncommented(file, chosen), layout.separator):
                if len(row) != width or not row[0] or row == names:
                    if not "".join(row).strip() or [cell.strip() for cell in row] == names:
                        continue
                    if layout.counted and is_count(row, width):  # one file may hold several scans
                        promised += int(row[0])
                        continue
                    if len(row) < width or "".join(row[width:]).strip():
                        held = f"{len(row)} cell{'s' * (len(row) > 1)}"
                        raise ValueError(f"line {number}: {held}, but other rows have {width}")
                    row = row[:width]
                if len(cells) >= _CELLS_AT_ONCE:
                    yield list(map(str.strip, cells)), place
                    cells, numbers = [], []
                    advance(file.buffer.tell() - position)
                    position = file.buffer.tell()
                cells += row if whole else [row[i] for i in chosen]
                numbers.append(number)
                found += 1
                last = row
        if layout.counted and promised != found:
            raise ValueError(f"line {numbers[-1]}: the file announces {promised:,} points, but holds {found:,}")
        if found > 1 and (label := next(filter(_TOTAL.fullmatch, map(str.strip, last)), None)):
            raise ValueError(f"line {numbers[-1]}: {label!r} looks like a summary, not a point: delete or rename it")
        yield list(map(str.strip, cells)), place

    def _uncommented(self, file: TextIO, chosen: list[int]) -> Iterator[str]:
        """The lines, with comments and all that stands above the data left blank."""
        layout, above = self.layout, len(self.head)
        for number, line in enumerate(file, 1):
            if line[0] in "#/% \t" and (mark := COMMENT.match(line)):
                _, row = next(split([line], layout.separator, strict=False))
                labelled = len(row) == layout.width and not line[mark.end() :][:1].isspace()
                if labelled and all(is_number(row[i].strip()) for i in chosen):
                    raise ValueError(
                        f"line {number}: {row[0]!r} may be a label or start a comment: quote it, or delete the line"
                    )
                line = "\n"
            yield line if number > above else "\n"

    def numbers(self, chosen: list[int]) -> Points:
        numbers = Numbers(Notation(expects_comma=self.layout.separator == ";"))
        for cells, place in self.chunks(chosen):
            numbers.extend(cells, place)
        return numbers.points(len(chosen))


def read_table(path: AnyPath, columns: Columns) -> Points:
    table = Table(path)
    return table.numbers(_chosen(table, columns))


def coordinate_names(path: AnyPath, columns: Columns = None) -> list[str]:
    """The names of the columns that are read; empty for a file that is no table or has no header."""
    if suffix(path) not in TABLES or not (table := Table(path)).layout.names:
        return []
    return [bare(table.layout.names[i]) for i in _chosen(table, columns)]


def _chosen(table: Table, columns: Columns) -> list[int]:
    layout, kind = table.layout, suffix(table.path)
    names, width = layout.names, layout.width
    rows = [cells for _, cells in layout.sample if len(cells) >= width] or [[""] * width]
    if not names and layout.separator != " " and _may_number_columns(rows, width):
        raise ValueError(
            f"line {layout.sample[0][0]}: {','.join(rows[0][:4])!r} may be a point, or the column numbers that pandas "
            "writes: put a header such as x,y,z above it or in its place"
        )
    if columns is not None:
        return picked(columns, names, width)
    scan = kind == ".xyz" or (kind == ".pts" and layout.counted)
    if kind == ".pts" and not scan and width in (4, 6, 7) and not has_axes(names):
        raise unclear("the columns after the third may be intensity and colour", names, width)
    return coordinates(names, [rough(row[i] for row in rows) for i in range(width)], first_three=scan)


def _may_number_columns(rows: list[list[str]], width: int) -> bool:
    """Whether the first row is 0, 1, 2… and unlike a point: longer than two, or whole above nothing but decimals."""
    if len(rows) < 2 or width < 2 or rows[0][:width] != [str(i) for i in range(width)]:
        return False
    return width > 2 or not any(cell.lstrip("-").isdigit() for row in rows[1:] for cell in row)
