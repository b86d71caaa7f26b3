"""The error that says where in an input the fault lies, so that a caller can restate the place in its own terms."""

from dataclasses import dataclass


@dataclass(eq=False)
class RowError(ValueError):
    """A fault in one row of an input, or in one line of a file.

    A command replaces the `role` by a file's name, and a search of a shard adds the shard's first row to `row`.
    """

    role: str  # which input: "points", "queries" or a file's name. A reader leaves it empty, and `reading` fills it
    row: int
    problem: str
    unit: str = "row"  # rows count from 0, and lines from 1
    column: str | int | None = None

    def __str__(self) -> str:
        column = "" if self.column is None else f"column {self.column!r}"
        return f"{', '.join(filter(None, [self.role, f'{self.unit} {self.row}', column]))}: {self.problem}"

    def __reduce__(self) -> tuple[type, tuple]:
        return RowError, (self.role, self.row, self.problem, self.unit, self.column)


def line_error(line: int, problem: str, column: str | int | None = None) -> RowError:
    """A fault on a line of the file that is being read."""
    return RowError("", line, problem, "line", column)


def row_error(row: int, problem: str, column: str | int | None = None) -> RowError:
    """A fault in a row of the binary file that is being read."""
    return RowError("", int(row), problem, "row", column)
