"""Parquet tables, decoded by pyarrow. Each column keeps its own type, and a column of lists is one vector to a row."""

import re
from collections.abc import Iterator
from functools import cached_property
from typing import Any

import numpy as np

from exactann.files.columns import coordinates, unclear
from exactann.files.decimals import EMPTY_CELL, Notation, Numbers
from exactann.files.source import Source, as_labels, decoding
from exactann.points.convert import side_by_side
from exactann.points.pointset import Points
from exactann.runtime.atomic import AnyPath
from exactann.runtime.errors import row_error
from exactann.runtime.extras import require

PARQUET = (".parquet", ".pq")

_SAMPLED_ROWS = 200
_CELLS_AT_ONCE = 1 << 15


class Parquet(Source):
    """Only the columns that are asked for are decoded."""

    def __init__(self, path: AnyPath) -> None:
        self.path = path
        self.arrow = require("pyarrow", "parquet", "reading Parquet")
        self.reader = require("pyarrow.parquet", "parquet", "reading Parquet").ParquetFile
        with open(path, "rb") as file, decoding("Parquet"):
            self.schema = self.reader(file).schema_arrow
        self.names = [re.sub(r"^__index_level_\d+__$", "", name) for name in self.schema.names]  # from pandas
        self.width = len(self.names)

    @cached_property
    def sample(self) -> list[list[str]]:
        with open(self.path, "rb") as file, decoding("Parquet"):
            first = next(self.reader(file).iter_batches(_SAMPLED_ROWS), None)
        if first is None:
            raise ValueError("there are no points")
        return [self._sample(column) for column in first.columns]

    def coordinates(self) -> list[int]:
        chosen = coordinates(self.names, self.sample, self.id_column)
        for i in chosen:
            if self._is_list(self.schema.types[i]) and len(chosen) > 1:
                raise unclear(f"column {self.names[i]!r} may hold the whole point", self.names, self.width)
        return chosen

    def points(self, chosen: list[int]) -> np.ndarray | Points:
        """Decimals, and numbers kept as text, are read as a text table's are."""
        columns = self._columns(chosen)
        if not all(self._is_written(column.type) for column in columns):
            return self._mixed(columns, chosen)
        numbers = self._written(columns, chosen)
        self.absent = numbers.absent(len(chosen))
        return numbers.points(len(chosen))

    def labels(self, column: int) -> np.ndarray:
        kind = self.schema.types[column]
        if self.arrow.types.is_nested(kind):
            raise ValueError(f"column {self.names[column]!r} holds {str(kind)[:60]}, not text")
        batches = (cells.cast("string").cast("binary").to_pylist() for [cells] in self._batches([column]))
        return np.concatenate([as_labels([text or b"" for text in batch]) for batch in batches])

    def fields(self, chosen: list[int]) -> list[np.ndarray]:
        return [self._field(column, i) for column, i in zip(self._columns(chosen), chosen, strict=True)]

    def _batches(self, chosen: list[int]) -> Iterator[list[Any]]:
        """These columns, some thousands of rows at a time."""
        names = [self.schema.names[i] for i in chosen]
        if twice := [name for name in names if self.schema.names.count(name) > 1]:
            raise ValueError(f"two columns are named {twice[0]!r}: rename one")
        with open(self.path, "rb") as file:
            batches = self.reader(file).iter_batches(_CELLS_AT_ONCE, columns=names, use_threads=False)
            while batch := _next_batch(batches):
                columns = [batch.column(name) for name in names]
                yield [column.dictionary_decode() if hasattr(column, "dictionary") else column for column in columns]

    def _columns(self, chosen: list[int]) -> list[Any]:
        parts = list(zip(*self._batches(chosen), strict=True))
        if not parts:
            raise ValueError("there are no points")
        return [self.arrow.chunked_array(part) for part in parts]

    def _mixed(self, columns: list[Any], chosen: list[int]) -> np.ndarray | Points:
        """Columns of several kinds. Each is converted by itself, so that no integer is rounded to a double."""
        arrays, missing = [], np.zeros(len(columns[0]), bool)
        for column, i in zip(columns, chosen, strict=True):
            if self._is_written(column.type):
                numbers = self._written([column], [i])
                missing[numbers.missing] = True
                arrays.append(numbers.points(1).rationals())
                continue
            if column.null_count:
                is_null = self._array(column.is_null())
                if not self.skips_missing or is_null.all():
                    raise row_error(int(is_null.argmax()), EMPTY_CELL, self.names[i])
                missing |= is_null > 0
                present = self._field(column.drop_null(), i)
                arrays.append(np.zeros((len(column), *present.shape[1:]), present.dtype))
                arrays[-1][is_null == 0] = present
            else:
                arrays.append(self._field(column, i))
        self.absent = None
        values = self._present(side_by_side(arrays))
        if missing.any():
            self.absent = missing if self.absent is None else missing | self.absent
        return values

    def _field(self, column: Any, i: int) -> np.ndarray:
        """In a NumPy type, with NaN for an empty cell."""
        if self._is_list(column.type) and self._is_number(column.type.value_type):
            compute = require("pyarrow.compute", "parquet", "reading Parquet")
            lengths = compute.list_value_length(column).fill_null(0).to_numpy()
            if (wrong := np.flatnonzero(lengths != lengths[0])).size:
                raise row_error(wrong[0], f"{lengths[wrong[0]]} values, but row 0 has {lengths[0]}")
            return compute.list_flatten(column).to_numpy().reshape(len(lengths), lengths[0])
        if self.arrow.types.is_decimal(column.type):
            return np.array([float(cell or "nan") for cell in self._text(column)])
        if not self._is_number(column.type):
            raise ValueError(f"column {self.names[i]!r} holds {str(column.type)[:60]}, not real numbers")
        return np.asarray(column, float) if column.null_count else self._array(column)

    def _array(self, column: Any) -> np.ndarray:
        """Numbers with no empty cell. pyarrow's own `to_numpy` imports pandas, which takes half a second and 40 MB."""
        numbers = column.cast("uint8") if self.arrow.types.is_boolean(column.type) else column
        return np.concatenate([np.from_dlpack(chunk) for chunk in numbers.chunks])

    def _written(self, columns: list[Any], chosen: list[int]) -> Numbers:
        numbers, d = Numbers(Notation(), self.skips_missing), len(columns)
        step = 1 + _CELLS_AT_ONCE // d

        def error_at(cell: int, problem: str) -> ValueError:
            return row_error((numbers.count + cell) // d, problem, self.names[chosen[cell % d]])

        for start in range(0, len(columns[0]), step):
            parts = [self._text(column.slice(start, step)) for column in columns]
            numbers.extend([cell.strip() for row in zip(*parts, strict=True) for cell in row], error_at)
        return numbers

    def _text(self, column: Any) -> list[str]:
        return [text or "" for text in column.cast("string").to_pylist()]

    def _sample(self, column: Any) -> list[str]:
        """The cells as text. A list stands for its values, and a type that has no text stands for its own name."""
        column = column.flatten()[:_SAMPLED_ROWS] if self._is_list(column.type) else column
        try:
            return self._text(column)
        except self.arrow.ArrowException:
            return [str(column.type)]

    def _is_list(self, kind: Any) -> bool:
        types = self.arrow.types
        return types.is_list(kind) or types.is_large_list(kind) or types.is_fixed_size_list(kind)

    def _is_number(self, kind: Any) -> bool:
        types = self.arrow.types
        return types.is_integer(kind) or types.is_floating(kind) or types.is_boolean(kind)

    def _is_written(self, kind: Any) -> bool:
        types = self.arrow.types
        return types.is_decimal(kind) or str(kind) in ("string", "large_string", "string_view")


def _next_batch(batches: Iterator[Any]) -> Any:
    with decoding("Parquet"):
        return next(batches, None)
