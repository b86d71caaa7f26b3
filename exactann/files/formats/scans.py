"""What PLY, PCD and OFF share. Their text is a stream of values, whatever its lines, and a scan has blank pixels."""

from collections.abc import Iterable, Iterator

import numpy as np

from exactann.files.source import Source
from exactann.files.tables.text import Row, words_by_line
from exactann.runtime.atomic import AnyPath
from exactann.runtime.errors import line_error

_NOT_FINITE = {
    sign + word
    for sign in ("", "+", "-")
    for lower in ("nan", "inf", "infinity")
    for word in (lower, lower.upper(), lower.title(), "NaN")
}


class Values:
    """The words below a header, whatever the lines that they stand on."""

    def __init__(self, path: AnyPath, below: int) -> None:
        self._lines = words_by_line(path, below)
        self._words: list[str] = []
        self.line = below  # that of the last value taken
        self.taken = 0  # from that line

    def take(self, count: int) -> list[str]:
        """The next values. Raises EOFError if there are too few."""
        values = self._words[self.taken : self.taken + count]
        self.taken += count
        while len(values) < count:
            self._next_line()
            self.taken = count - len(values)
            values += self._words[: self.taken]
        return values

    def take_list(self) -> list[str]:
        """The values that follow their own number."""
        if self.taken == len(self._words):
            self._next_line()
        length = self._words[self.taken]
        if not length.isdecimal() or len(length) > 18:
            raise line_error(self.line, f"the length of a list belongs where {length[:40]!r} is")
        self.taken += 1
        return self.take(int(length))

    def _next_line(self) -> None:
        try:
            self.line, self._words = next(self._lines)
        except StopIteration:
            raise EOFError from None
        self.taken = 0

    def skip_line(self) -> None:
        self.taken = len(self._words)

    def vertices(self, rows: Iterable[list[str]]) -> Iterator[Row]:
        """The rows, which draw on this stream, each with its last line.

        A value too few or too many would shift all later ones. So the last vertex must end a line.
        """
        suspect = 0  # the first line that holds other than one whole vertex
        last_line = self.line
        try:
            for row in rows:
                if not suspect and (self.taken < len(self._words) or self.taken < len(row)):
                    suspect = last_line + 1
                last_line = self.line
                yield last_line, row
            if self.taken == len(self._words):
                return
        except EOFError:
            if not suspect:
                raise
        raise line_error(suspect, "from here on, the values do not make the vertices that the header announces")

    def check_end(self) -> None:
        try:
            self.take(1)
        except EOFError:
            return
        raise line_error(self.line, "there are more values than the header announces")


class RangeScan(Source):
    """A row whose x, y or z is not finite is a blank pixel, which is skipped and takes no index."""

    blanks: np.ndarray = np.empty(0, np.intp)  # the rows that the last reading skipped

    @property
    def axes(self) -> list[int]:
        """The columns that can mark a row as blank. Under `skips_missing` none can, since the row keeps its index."""
        if self.skips_missing:
            return []
        return [i for i, name in enumerate(self.names) if name.lower() in ("x", "y", "z")]

    def seen_rows(self, rows: Iterable[Row]) -> Iterator[Row]:
        axes, blanks = self.axes, []
        for number, row in enumerate(rows):
            cells = row[1]
            if _NOT_FINITE.isdisjoint(cells) or _NOT_FINITE.isdisjoint(cells[i] for i in axes):
                yield row
            else:
                blanks.append(number)
        self.blanks, self.skipped = np.array(blanks, np.intp), len(blanks)

    def seen_columns(self, columns: dict[int, np.ndarray], chosen: list[int]) -> list[np.ndarray]:
        """The chosen columns, from at least those and the axes."""
        is_seen = np.logical_and.reduce([np.isfinite(columns[i]) for i in self.axes] or [True])
        self.blanks = np.flatnonzero(~is_seen)
        self.skipped = len(self.blanks)
        return [columns[i][is_seen] if self.skipped else columns[i] for i in chosen]
