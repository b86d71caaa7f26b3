"""Formats that write their numbers in text. No digit is dropped, even where a header declares too narrow a type."""

import contextlib
import math
import re
import reprlib
from abc import abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import islice
from typing import NamedTuple, TextIO

import numpy as np

from exactann.files.decimals import ErrorAt, Notation, Numbers, scan
from exactann.files.source import Source, as_labels
from exactann.points.convert import as_points, side_by_side
from exactann.points.pointset import Points, may_round_twice
from exactann.runtime.atomic import AnyPath
from exactann.runtime.errors import line_error

Row = tuple[int, list[str]]
"""A line number, from 1, and the cells there."""

_CELLS_AT_ONCE = 1 << 15
# Microsoft's C library prints 1.#INF, -1.#IND, 1.#QNAN or -nan(ind), and "rounds" the first three to such as 1.#J
_WINDOWS_NOT_FINITE = re.compile(
    r"(?<!\S)[-+]?(?:1[.,](?:\$|#(?:[JRT]|[IQS]O|IN[FD]|[QS]NB|[QS]NAN))[-+\de]*|nan\(\w*\))(?!\S)", re.IGNORECASE
)


class Block(NamedTuple):
    """Some thousands of cells of a file."""

    lines: Sequence[int]  # the number of each row's line
    cells: list[str]  # row by row


class Chunk(NamedTuple):
    """The chosen cells of a block."""

    cells: list[str]  # row by row
    error_at: ErrorAt


class DigitsDropped(ValueError):
    """A cell has digits that its type does not hold."""


def open_text(path: AnyPath) -> TextIO:
    """Digits are ASCII, so a byte that is not UTF-8 can only spoil a label."""
    return open(path, encoding="utf-8-sig", errors="replace")


def words_by_line(path: AnyPath, below: int = 0) -> Iterator[Row]:
    """The words of each line that has any before a #, below that many lines."""
    with open_text(path) as file:
        for number, line in enumerate(islice(file, below, None), below + 1):
            if words := (uncommented(line) if "#" in line or "$" in line or "(" in line else line).split():
                yield number, words


def uncommented(line: str) -> str:
    """A line up to its comment, with nan for Windows's infinities and NaNs. Each word ends where it did."""
    return _WINDOWS_NOT_FINITE.sub(lambda word: "nan".rjust(len(word[0])), line).partition("#")[0]


class TextSource(Source):
    """A format that writes its numbers as text. A subclass finds the cells, and this class converts them."""

    types: list[np.dtype] | None = None  # for each column, if the header declares them
    _ids: np.ndarray | None = None  # gathered along with the points, which saves reading the file again

    @abstractmethod
    def blocks(self, chosen: list[int]) -> Iterator[Block]:
        """The rows of the points, with all their columns."""

    def notation(self) -> Notation:
        return Notation(mark=".")

    def chunks(self, chosen: list[int]) -> Iterator[Chunk]:
        """The chosen cells, a few thousand at a time."""
        is_every_column = chosen == list(range(self.width))
        ids = []
        for lines, cells in self.blocks(chosen):
            if self.id_column is not None:
                ids.append(self._labels_in(cells, self.id_column))
            picked = cells
            if not is_every_column:
                picked = [""] * (len(lines) * len(chosen))
                for place, column in enumerate(chosen):
                    picked[place :: len(chosen)] = cells[column :: self.width]
            yield Chunk(list(map(str.strip, picked)), partial(self._error_at, lines, chosen))
        self._ids = np.concatenate(ids) if ids else None

    def _error_at(self, lines: Sequence[int], chosen: list[int], cell: int, problem: str) -> ValueError:
        row, column = divmod(cell, len(chosen))
        name = self.names[chosen[column]] if self.names else ""
        return line_error(lines[row], problem, name or chosen[column])

    def points(self, chosen: list[int]) -> np.ndarray | Points:
        """In the declared types if these hold every digit, and otherwise as the decimals written."""
        if self.types is not None:
            with contextlib.suppress(DigitsDropped):
                columns = self._typed(chosen, [self.types[i] for i in chosen], finite=not self.skips_missing)
                return self._present(side_by_side(columns))
        numbers = Numbers(self.notation(), self.skips_missing)
        for cells, error_at in self.chunks(chosen):
            numbers.extend(cells, error_at)
        self.absent = numbers.absent(len(chosen))
        return numbers.points(len(chosen)) if numbers.count else np.empty((0, len(chosen)))

    def labels(self, column: int) -> np.ndarray:
        """As they are written. All columns count as chosen, so that no comment is in doubt for this column's sake."""
        if column == self.id_column and self._ids is not None:
            return self._ids
        blocks = self.blocks(list(range(self.width)))
        return np.concatenate([as_labels([]), *(self._labels_in(cells, column) for _, cells in blocks)])

    def _labels_in(self, cells: list[str], column: int) -> np.ndarray:
        return as_labels(list(map(str.encode, map(str.strip, cells[column :: self.width]))))

    def fields(self, chosen: list[int]) -> list[np.ndarray]:
        if self.types is not None:
            with contextlib.suppress(DigitsDropped):
                return self._typed(chosen, [self.types[i] for i in chosen], finite=False)
        doubles = self._typed(chosen, [np.dtype(float)] * len(chosen), finite=False)
        return [_narrowest(column) for column in doubles]

    def _typed(self, chosen: list[int], types: list[np.dtype], finite: bool) -> list[np.ndarray]:
        notation = self.notation()
        parts = [[np.empty(0, dtype)] for dtype in types]
        for chunk in self.chunks(chosen):
            plain = notation.plain(*chunk)
            for column, dtype in enumerate(types):
                cells = plain[column :: len(chosen)]
                try:
                    parts[column].append(_converted(cells, dtype, finite))
                except ValueError:
                    for row, cell in enumerate(cells):
                        _check(cell, dtype, finite, partial(chunk.error_at, row * len(chosen) + column))
                    raise
        return [np.concatenate(part) for part in parts]


class TextRows(TextSource):
    """A text format whose reader finds one row at a time."""

    @abstractmethod
    def rows(self, chosen: list[int]) -> Iterator[Row]:
        """The row of each point, `width` cells long."""

    def blocks(self, chosen: list[int]) -> Iterator[Block]:
        return in_blocks(self.rows(chosen))


def in_blocks(rows: Iterable[Row]) -> Iterator[Block]:
    lines: list[int] = []
    cells: list[str] = []
    for line, row in rows:
        lines.append(line)
        cells += row
        if len(cells) >= _CELLS_AT_ONCE:
            yield Block(lines, cells)
            lines, cells = [], []
    if lines:
        yield Block(lines, cells)


def _check(cell: str, dtype: np.dtype, finite: bool, error: Callable[[str], ValueError]) -> None:
    try:
        _converted([cell], dtype, finite)
    except DigitsDropped:
        raise DigitsDropped(error(f"{dtype} cannot hold {reprlib.repr(cell)}")) from None
    except ValueError:
        raise error(f"{reprlib.repr(cell)} is not a {'finite ' * finite}{dtype}") from None


def _converted(cells: list[str], dtype: np.dtype, finite: bool) -> np.ndarray:
    """The cells, each rounded once. Unless they must be `finite`, an empty one is NaN."""
    if dtype.kind != "f":
        try:
            return np.array(list(map(int, cells)), dtype)
        except OverflowError:
            raise ValueError from None
    doubles = np.array([float(cell or "nan") for cell in cells])
    with np.errstate(over="ignore", invalid="ignore"):
        values = doubles.astype(dtype)
        halfway = np.flatnonzero((values != doubles) & may_round_twice(doubles, dtype))
    if finite and not np.isfinite(values).all():
        raise ValueError
    if halfway.size:
        values[halfway] = as_points([[cells[i]] for i in halfway]).astype(dtype)[:, 0]
    form, written = np.finfo(dtype), scan(cells)
    in_range = np.isfinite(values) & (np.abs(values) >= form.smallest_normal)
    surely_held = written.done & (written.digits < 10**form.precision) & in_range
    doubtful = np.flatnonzero(~surely_held)
    if not all(_gives_back(value, cells[i]) for i, value in zip(doubtful, values[doubtful].tolist(), strict=True)):
        raise DigitsDropped
    return values


def _gives_back(value: float, cell: str) -> bool:
    """Whether printing the value to as many significant digits as the cell has gives those digits."""
    digits = cell.lower().partition("e")[0].replace(".", "").lstrip("+-").strip("0")
    if not digits.isdigit():  # 0, nan or inf
        return True
    printed = f"{math.fabs(value):.{len(digits) - 1}e}".partition("e")[0].replace(".", "")
    return printed == digits or repr(value) == cell


def _narrowest(doubles: np.ndarray) -> np.ndarray:
    """Whole numbers in a type of integer, since viewers want a colour in bytes."""
    for dtype in (np.uint8, np.uint16, np.int32):
        with np.errstate(invalid="ignore"):
            whole = doubles.astype(dtype)
        if np.array_equal(whole, doubles):
            return whole
    return doubles
