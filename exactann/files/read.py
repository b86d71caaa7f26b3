"""A file's points, each value exactly as the file states it. Every error begins with the file's name."""

import contextlib
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from gmpy2 import mpq

from exactann.files.arrays import BINS, VECS, Array, read_bins, read_npy, read_vecs
from exactann.files.columns import Columns, check_signs, one_column, picked
from exactann.files.formats.hdf5 import HDF5, read_dataset, stated_metric
from exactann.files.formats.las import LAS, Las
from exactann.files.formats.pcd import open_pcd
from exactann.files.formats.ply import open_ply
from exactann.files.formats.text_formats import Molecule, Obj, Off, Tsp, is_molecule
from exactann.files.source import Source, unpacked
from exactann.files.tables.parquet import PARQUET, Parquet
from exactann.files.tables.table import TABLES, Table
from exactann.points.convert import as_points, rounded_to
from exactann.points.meaning import (
    LATITUDE,
    LONGITUDE,
    Meaning,
    is_geographic,
    meaning,
    metric_for_names,
    order_by_name,
    unit,
    with_meaning,
)
from exactann.points.pointset import Points
from exactann.runtime.atomic import AnyPath
from exactann.runtime.errors import RowError
from exactann.runtime.fpmode import standard_mode

_READERS = {".ply": open_ply, ".pcd": open_pcd, ".obj": Obj, ".off": Off, ".tsp": Tsp} | dict.fromkeys(LAS, Las)
_READERS |= {".extxyz": Molecule} | dict.fromkeys(PARQUET, Parquet)
_UNREADABLE = "\N{REPLACEMENT CHARACTER}".encode()  # what a byte that is not UTF-8 is read as

POINT_FORMATS = (*TABLES, ".npy", *_READERS, *VECS, *BINS, *HDF5)


def read_points(
    path: AnyPath,
    *,
    columns: Columns = None,
    dtype: Any = None,
    format: str | None = None,
    delimiter: str | None = None,
    header: bool | int | None = None,
    comments: bool | None = None,
) -> np.ndarray | Points:
    """Read the points in a file, without loss.

    Parameters
    ----------
    path : str or path
        A table, an array, a point cloud or a mesh. Of an ann-benchmarks file, this reads `train`. The file may be
        compressed, and "-" is standard input.
    columns : str, int or a sequence of them, optional
        The coordinates, by name, by position from 0, or as a range such as "1-3". By default they are the columns
        named as axes, with latitude before longitude; or else all of them, if they are alike.
    dtype : float type, optional
        Round each coordinate once, to this type, and give a bare array, in which a withheld point's row is NaN.
    format : str, optional
        An extension such as "csv", to use in place of the file's own.
    delimiter : str, optional
        What separates the cells of a table. "space" is any run of white space.
    header : bool or int, optional
        Whether a table has a row of names; or the number of the line that holds them, counted from 1.
    comments : bool, optional
        Whether a table's lines that begin with #, % or // are comments. By default they are, unless one may be a point.

    Returns
    -------
    ndarray or Points, shape (n, d)
        An array if a NumPy type holds every value and the file is plain Euclidean, and otherwise `Points`. Either
        remembers its columns' names and its coordinate system, and `Points` the metric and box of the file.

    Raises
    ------
    ValueError
        If the file is damaged or ambiguous. The message names the place and the cause.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     path = pathlib.Path(folder, "towns.csv")
    ...     _ = path.write_text("name,pop,lon,lat\\nOslo,709000,10.75,59.91\\n")
    ...     points = read_points(path)
    >>> list(points[0])
    [Fraction(5991, 100), Fraction(43, 4)]
    """
    file = open_points(path, columns=columns, format=format, delimiter=delimiter, header=header, comments=comments)
    return (file if file.was_picked else file.in_order([LATITUDE, LONGITUDE])).read(dtype)


@dataclass(frozen=True)
class PointFile:
    """A file whose coordinates have been chosen, but not yet read."""

    source: Source
    chosen: list[int]
    was_picked: bool  # by the caller

    @property
    def path(self) -> AnyPath:
        return self.source.path

    @property
    def names(self) -> list[str]:
        """Of the coordinates; empty if they have none."""
        return [self.source.names[i] for i in self.chosen] if self.source.names else []

    @property
    def meaning(self) -> Meaning:
        """What the header says of the coordinates."""
        names, box = tuple(self.names), self.source.boxsize
        if box is not None:
            sides = dict(zip("xyz", box, strict=True))
            box = tuple(sides.get(meaning(name) or "", mpq(0)) for name in names)
        return Meaning(
            names=names,
            metric=self.source.metric or metric_for_names(names),
            boxsize=box if any(box or ()) else None,
            system=self.source.system,
            unit=unit(f"x ({stated.name})") if (stated := getattr(self.source.system, "unit", None)) else None,
            path=str(self.path),
            is_picked=self.was_picked,
            had_longitude_first=is_geographic(names) and meaning(self.source.names[min(self.chosen)]) == LONGITUDE,
        )

    def with_columns(self, order: Sequence[int] | None) -> "PointFile":
        """With its coordinates in another order; or for None, as it is."""
        return self if order is None else replace(self, chosen=[self.chosen[i] for i in order])

    def in_order(self, names: Sequence[str]) -> "PointFile":
        """With its coordinates in the order of these, if they mean the same; and otherwise as it is."""
        return self.with_columns(order_by_name(self.names, names))

    @standard_mode
    def read(self, dtype: Any = None) -> np.ndarray | Points:
        """What `read_points` gives."""
        points = self.points(dtype)
        if dtype is not None:
            return points.astype(dtype) if points.has_absent_rows else points.values
        is_array = points.is_plain and points.meaning.is_flat and not points.has_absent_rows
        return with_meaning(points.values, points.meaning) if is_array else points

    @standard_mode
    def points(self, dtype: Any = None) -> Points:
        """With their meaning and their absent rows, even if they are rounded."""
        with reading(self.path):
            points = as_points(self.source.points(self.chosen)).described(self.meaning, self.source.absent)
            if not len(points):
                raise ValueError("there are no points")
            return points if dtype is None else rounded_to(points, dtype)

    def ids(self, column: str | None = None) -> np.ndarray | None:
        """The labels in a column, by default the id column if there is one, for each row that takes an index."""
        source = self.source
        with reading(self.path):
            position = source.id_column if column is None else one_column(column, source.names, source.width)
            if position is None:
                return None
            ids = source.labels(position)
            if ids.ndim > 1:
                raise ValueError("the column of ids holds several values in each row")
            if _UNREADABLE in ids.tobytes():
                spoilt = next(text for text in ids.tolist() if _UNREADABLE in text).decode(errors="replace")
                raise ValueError(f"the id {spoilt[:40]!r} is not UTF-8; save the table as UTF-8 text")
        return ids


@standard_mode
def open_points(
    path: AnyPath,
    *,
    columns: Columns = None,
    format: str | None = None,
    delimiter: str | None = None,
    header: bool | int | None = None,
    comments: bool | None = None,
    dataset: str = "train",
    id_column: str | None = None,
    skip_missing: bool = False,
) -> PointFile:
    """Read a file's header and choose its coordinates.

    The first options are those of `read_points`. `dataset` is the one to read of an HDF5 file, and `id_column` the
    column that `PointFile.ids` gives. Under `skip_missing`, a row with an empty or non-finite coordinate is absent.
    """
    path, kind = unpacked(path, format)
    with reading(path):
        if kind not in POINT_FORMATS:
            known = ", ".join(name[1:] for name in POINT_FORMATS)
            raise ValueError(f"{kind or 'a name without an extension'} is no known format: give --format, from {known}")
        kind = ".extxyz" if kind == ".xyz" and is_molecule(path) else kind
        source = Table(path, kind, delimiter, header, comments) if kind in TABLES else _source(path, kind, dataset)
        source.skips_missing = skip_missing
        source.id_column = None if id_column is None else one_column(id_column, source.names, source.width)
        chosen = source.coordinates() if columns is None else picked(columns, source.names, source.width)
        check_signs(source.names, source.sample, chosen, lambda i: map(bytes.decode, source.labels(i).tolist()))
    return PointFile(source, chosen, was_picked=columns is not None)


def _source(path: AnyPath, kind: str, dataset: str) -> Source:
    if kind == ".npy":
        return Array(path, read_npy(path))
    if kind in VECS:
        return Array(path, read_vecs(path, VECS[kind]))
    if kind in BINS:
        [array] = read_bins(path, [BINS[kind]])
        return Array(path, array)
    if kind in HDF5:
        return Array(path, read_dataset(path, dataset), stated_metric(path))
    return _READERS[kind](path)


@contextlib.contextmanager
def reading(path: AnyPath) -> Iterator[None]:
    """Check that there is a file to read, and put its name before any error from inside the block."""
    size = os.path.getsize(path)
    try:
        if not os.path.isfile(path):
            raise ValueError("this is a folder or a pipe, not a file")
        if not size:
            raise ValueError("the file is empty")
        yield
    except RowError as error:
        raise replace(error, role=str(path)) from None
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from None
