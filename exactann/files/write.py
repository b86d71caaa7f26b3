"""Answers into files, as each format's own tools expect them. A format that would lose a value is refused."""

import contextlib
import importlib
import os
import re
from collections.abc import Iterator
from typing import IO, Any, NamedTuple

import numpy as np

from exactann.files.arrays import write_vectors
from exactann.files.decimals import format_counts, format_distances
from exactann.files.formats.hdf5 import HDF5, THEIR_METRICS, write_hdf5
from exactann.files.source import COMPRESSIONS, format_of
from exactann.points.convert import as_points
from exactann.points.ragged import starts_of
from exactann.runtime.atomic import AnyPath, replacing, suffix
from exactann.runtime.extras import require
from exactann.runtime.fpmode import standard_mode
from exactann.runtime.progress import bar

TRUTHS = (".ibin", ".bin")
LIST_FORMATS = (".csv", ".npz")
KNN_FORMATS = (*LIST_FORMATS, ".ivecs", *TRUTHS, *HDF5)
_SEPARATORS = {".csv": ",", ".tsv": "\t", ".txt": " "}
SIMPLEX_FORMATS = (*_SEPARATORS, ".npy", ".ivecs")
CSV_COLUMNS = ("query", "rank", "index", "distance")

Target = AnyPath | IO[bytes]
"""A file's name, which gives its format, or an open stream, which takes CSV."""

_ROWS_AT_ONCE = 1 << 15
_WRITTEN_COMPRESSIONS = (".gz", ".bz2", ".xz")
_FORMULA = re.compile(r"[\s\0]*[-+=@＋－＝＠]")  # how a cell begins that a spreadsheet would run
_NEGATIVE_NUMBER = re.compile(r"-[0-9]+(\.[0-9]+)?")
_NEEDS_QUOTES = re.compile(r'[",;\t\r\n]')


class Ids(NamedTuple):
    """A string of UTF-8 bytes for each point and for each query, for the columns of a CSV that have these names."""

    id: np.ndarray | None = None
    query_id: np.ndarray | None = None


NO_IDS = Ids()


def output_format(target: Target) -> str:
    """The extension that names the format to write. A stream takes CSV, and only CSV is written compressed."""
    if not isinstance(target, str | os.PathLike):
        return ".csv"
    return ".csv" if format_of(target) == ".csv" and suffix(target) in _WRITTEN_COMPRESSIONS else suffix(target)


@contextlib.contextmanager
def _opened(target: Target) -> Iterator[IO[bytes]]:
    """A stream as it is; or a file, which appears whole or not at all, and is compressed if its name says so."""
    if not isinstance(target, str | os.PathLike):
        yield target
        return
    with replacing(target) as file:
        if suffix(target) not in _WRITTEN_COMPRESSIONS:
            yield file
            return
        module = importlib.import_module(COMPRESSIONS[suffix(target)])
        is_gzip = suffix(target) == ".gz"  # which would otherwise record the draft's name, and take the slowest level
        with module.GzipFile("", "wb", 6, file) if is_gzip else module.open(file, "wb") as stream:
            yield stream


def check_knn_output(path: AnyPath, points: Any, queries: Any, metric: str) -> None:
    """Refuse a format that cannot hold this search. It is quick, so that a command can ask before it searches."""
    kind = output_format(path)
    if kind not in KNN_FORMATS:
        raise ValueError(f"{path}: the output's name must end in one of {', '.join(KNN_FORMATS)}")
    if kind in (".ivecs", *TRUTHS) and len(points) > 2**31:
        raise ValueError(f"{path}: 32-bit indices cannot number {len(points):,} points; use .npz")
    if kind in HDF5:
        require("h5py", "hdf5", "writing HDF5")
        if queries is None or metric not in THEIR_METRICS:
            raise ValueError(f"{path}: an ann-benchmarks file needs queries, and the euclidean or cosine metric")
        if not (as_points(points).is_plain and as_points(queries).is_plain):
            raise ValueError(f"{path}: HDF5 cannot hold these points exactly; round them with --as float32 or float64")


@standard_mode
def write_knn(
    target: Target,
    distances: np.ndarray,
    indices: np.ndarray,
    points: Any,
    queries: Any = None,
    metric: str = "euclidean",
    ids: Ids = NO_IDS,
) -> None:
    """Write the answer of a search for the k nearest.

    Parameters
    ----------
    target : str, path or binary stream
        A file, whose extension names the format, or a stream, which takes CSV.
    distances, indices : ndarray, shape (m, k)
        As `knn` returns them: the index len(points) marks a missing neighbour.
    points, queries : array_like or Points
        What was searched. Only HDF5 stores them, and needs the queries.
    metric : str
        That of the search, on which the benchmarks' formats depend.
    ids : Ids, optional
        Arrays of bytes for the columns `id` and `query_id`, which only CSV has.

    Examples
    --------
    >>> import io
    >>> stream = io.BytesIO()
    >>> write_knn(stream, np.array([[0.5, np.inf]]), np.array([[0, 1]]), points=[[7, 7]])
    >>> stream.getvalue().split()
    [b'query,rank,index,distance', b'0,0,0,0.5']
    """
    found = indices < len(points)
    if isinstance(target, str | os.PathLike):
        check_knn_output(target, points, queries, metric)
    kind = output_format(target)
    if kind == ".csv" or not isinstance(target, str | os.PathLike):
        write_lists(target, starts_of(found.sum(axis=1)), indices[found], distances[found], ids)
    elif kind == ".npz":
        with replacing(target) as file:
            np.savez(file, indices=indices, distances=distances)
    else:
        padded = np.where(found, indices.astype(np.int64, copy=False), -1)
        if kind == ".ivecs":
            write_vectors(target, padded)
        elif kind in TRUTHS:
            _write_truth(target, padded, distances, squared=metric == "euclidean")
        else:
            datasets = {"train": as_points(points).values, "test": as_points(queries).values}
            write_hdf5(target, datasets | {"neighbors": padded, "distances": distances}, metric)


def write_lists(
    target: Target, starts: np.ndarray, indices: np.ndarray, distances: np.ndarray, ids: Ids = NO_IDS
) -> None:
    """Write a ragged answer: the neighbours of query i are at starts[i]:starts[i + 1]."""
    if output_format(target) not in LIST_FORMATS:
        raise ValueError(f"{target}: the output's name must end in one of {', '.join(LIST_FORMATS)}")
    with _opened(target) as file:
        if output_format(target) == ".csv":
            _write_csv(file, starts, indices, distances, ids)
        else:
            np.savez(file, starts=starts, indices=indices, distances=distances)


def _write_csv(file: IO[bytes], starts: np.ndarray, indices: np.ndarray, distances: np.ndarray, ids: Ids) -> None:
    added = [name for name, column in ids._asdict().items() if column is not None]
    file.write(",".join([*CSV_COLUMNS, *added]).encode() + b"\n")
    with bar(len(indices), "writing") as advance:
        for start in range(0, len(indices), _ROWS_AT_ONCE):
            rows = np.arange(start, min(start + _ROWS_AT_ONCE, len(indices)))
            query = np.searchsorted(starts, rows, side="right") - 1
            counts = [format_counts(column) for column in (query, rows - starts[query], indices[rows])]
            named = zip(ids, (indices[rows], query), strict=True)
            labels = [_format_ids(column[which]) for column, which in named if column is not None]
            _write_all(file, _lines([*counts, format_distances(distances[rows]), *labels], ","))
            advance(len(rows))


def _format_ids(ids: np.ndarray) -> np.ndarray:
    """As rows of bytes, like a formatted number. Most ids begin with a letter or a digit, and need no quotes."""
    if not ids.astype("S1").tobytes().isalnum() or _NEEDS_QUOTES.search(ids.tobytes().decode(errors="replace")):
        ids = np.array([_as_cell(text.decode(errors="replace")).encode() for text in ids.tolist()], "S")
    return ids.view(np.uint8).reshape(len(ids), -1)


def _as_cell(text: str) -> str:
    """An id as a cell of CSV. An apostrophe before a formula makes a spreadsheet show it, and not run it."""
    if _FORMULA.match(text) and not _NEGATIVE_NUMBER.fullmatch(text):
        text = "'" + text
    return '"' + text.replace('"', '""') + '"' if _NEEDS_QUOTES.search(text) else text


def _lines(columns: list[np.ndarray], separator: str) -> bytes:
    """Formatted columns side by side, without the zero bytes that pad them."""
    blocks = []
    for column, ending in zip(columns, separator * (len(columns) - 1) + "\n", strict=True):
        blocks += [column, np.full((len(column), 1), ord(ending), np.uint8)]
    text = np.hstack(blocks)
    return text[text != 0].tobytes()


def _write_all(file: IO[bytes], text: bytes) -> None:
    unwritten = memoryview(text)
    while unwritten:  # unbuffered standard output may take only a part
        unwritten = unwritten[file.write(unwritten) :]


def write_simplices(target: Target, simplices: np.ndarray) -> None:
    """Write a row of indices for each simplex, with no header."""
    kind = output_format(target)
    if kind == ".ivecs" and isinstance(target, str | os.PathLike):
        write_vectors(target, simplices)
        return
    with _opened(target) as file:
        if kind == ".npy":
            np.save(file, simplices)
            return
        for start in range(0, len(simplices), _ROWS_AT_ONCE):
            columns = [format_counts(column) for column in simplices[start : start + _ROWS_AT_ONCE].T]
            _write_all(file, _lines(columns, _SEPARATORS[kind]))


def _write_truth(path: AnyPath, ids: np.ndarray, distances: np.ndarray, squared: bool) -> None:
    with np.errstate(over="ignore", under="ignore"):
        stored = (distances**2 if squared else distances).astype("<f4")
    out_of_range = np.isinf(stored) | ((stored == 0) & (distances != 0))
    if (lost := np.argwhere((ids >= 0) & out_of_range)).size:
        raise ValueError(
            f"{path}: a distance of query {lost[0, 0]} is outside this format's float32; use .npz or .ivecs"
        )
    with replacing(path) as file:
        for array in (np.array(ids.shape, "<u4"), ids.astype("<i4"), stored):
            file.write(array.tobytes())
