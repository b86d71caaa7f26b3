"""Answers into files, as each format's own tools expect them. A format that would lose a value is refused."""

import decimal
import os
from typing import IO, Any

import numpy as np

from exactann.files.arrays import write_vectors
from exactann.files.formats.hdf5 import HDF5, THEIR_METRICS, write_hdf5
from exactann.points.convert import as_points
from exactann.points.ragged import starts_of
from exactann.runtime.atomic import AnyPath, replacing, suffix
from exactann.runtime.extras import require
from exactann.runtime.fpmode import standard_mode
from exactann.runtime.progress import bar

# Numbers as rows of ASCII bytes, padded with zero bytes.
#
# A distance is spelled as a decimal that reads back as its double and is not below it. So it holds its neighbour as a
# radius whether it is read as a double or, as this package reads text, exactly. Nothing here needs compiling.

_DIGITS = 18  # rounding up to this many moves a double by under a fifth of its last place
_DECADES = np.array([float(f"1e{e}") for e in range(-4, 16)])
_MOST_PLACES = _DIGITS + 3
_POWERS = np.array([float(10**e) for e in range(_MOST_PLACES + 1)])  # each is exact
_WHOLE_POWERS = 10 ** np.arange(20, dtype=np.uint64)
_UPWARD = [decimal.Context(digits, decimal.ROUND_CEILING) for digits in (1, 15, 16, 17, _DIGITS)]


def format_counts(counts: np.ndarray, least_digits: np.ndarray | int = 1) -> np.ndarray:
    """Whole numbers, with leading zeros up to `least_digits`."""
    width = max(len(str(counts.max())), int(np.max(least_digits)))
    text = np.empty((width, len(counts)), np.uint8)
    for place in range(width):
        rest = counts // 10
        digit = (counts - 10 * rest).astype(np.uint8)
        text[width - 1 - place] = (digit + ord("0")) * ((counts > 0) | (place < least_digits))
        counts = rest
    return text.T


def format_distances(distances: np.ndarray) -> np.ndarray:
    moderate = (_DECADES[0] <= distances) & (distances < _DECADES[-1])
    digits, places = _rounded_up(np.where(moderate, distances, np.pi))
    whole, fraction = np.divmod(digits, _WHOLE_POWERS.take(places, mode="clip"))
    point = np.full((len(distances), 1), ord("."), np.uint8)
    text = np.hstack([format_counts(whole), point, format_counts(fraction, places)])
    if moderate.all():
        return text
    distinct, which = np.unique(distances[~moderate], return_inverse=True)
    words = np.array([_spell(x) for x in distinct.tolist()], "S")
    others = np.zeros((len(distances), words.itemsize), np.uint8)
    others[~moderate] = words.view(np.uint8).reshape(len(words), -1)[which]
    return np.hstack([text * moderate[:, None], others])


def _spell(x: float) -> str:
    if decimal.Decimal(repr(x)) >= decimal.Decimal.from_float(x):
        return repr(x)
    upward = (context.normalize(context.create_decimal_from_float(x)) for context in _UPWARD)
    return next(f"{word:g}" for word in upward if float(word) == x)


def _rounded_up(x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The digits and decimal places of doubles from 1e-4 to 1e15, which an exact power of ten takes to 18 digits."""
    places = _MOST_PLACES + 1 - np.searchsorted(_DECADES, x, side="right")
    power = _POWERS[places]
    product = x * power
    digits = product.astype(np.int64) + np.ceil(_residual(x, power, product)).astype(np.int64)
    spare = np.ceil(np.spacing(x) / 2 * power).astype(np.int64) - 2  # whole steps that surely still read as x
    highest = digits + spare
    shortening = np.arange(len(x))
    while shortening.size:
        shorter, limit = (digits[shortening] + 9) // 10, highest[shortening] // 10
        fits = (shorter <= limit) & (places[shortening] > 1)
        shortening = shortening[fits]
        digits[shortening], highest[shortening] = shorter[fits], limit[fits]
        places[shortening] -= 1
    return digits.astype(np.uint64), places


def _residual(a: np.ndarray, b: np.ndarray, product: np.ndarray) -> np.ndarray:
    """a·b − product exactly, by Dekker's method, since NumPy has no fused multiply-add."""
    a_high, a_low = _halves(a)
    b_high, b_low = _halves(b)
    return a_high * b_high - product + a_high * b_low + a_low * b_high + a_low * b_low


def _halves(x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Two doubles of 26 bits whose sum is x."""
    spread = x * (2**27 + 1)
    high = spread - (spread - x)
    return high, x - high


# Answers into files, as each format's own tools expect them. A format that would lose a value is refused.

TRUTHS = (".ibin", ".bin")
LIST_FORMATS = (".csv", ".npz")
KNN_FORMATS = (*LIST_FORMATS, ".ivecs", *TRUTHS, *HDF5)
_SEPARATORS = {".csv": ",", ".tsv": "\t", ".txt": " "}
SIMPLEX_FORMATS = (*_SEPARATORS, ".npy", ".ivecs")
CSV_COLUMNS = ("query", "rank", "index", "distance")

Target = AnyPath | IO[bytes]
"""A file's name, which gives its format, or an open stream, which takes CSV."""

_ROWS_AT_ONCE = 1 << 15


def check_knn_output(path: AnyPath, points: Any, queries: Any, metric: str) -> None:
    """Refuse a format that cannot hold this search. It is quick, so that a command can ask before it searches."""
    kind = suffix(path)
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
    if not isinstance(target, str | os.PathLike) or suffix(target) == ".csv":
        starts = starts_of(found.sum(axis=1))
        write_lists(target, starts, indices[found], distances[found])
    elif suffix(target) == ".npz":
        with replacing(target) as file:
            np.savez(file, indices=indices, distances=distances)
    else:
        ids = np.where(found, indices.astype(np.int64, copy=False), -1)
        if suffix(target) == ".ivecs":
            write_vectors(target, ids)
        elif suffix(target) in TRUTHS:
            _write_truth(target, ids, distances, squared=metric == "euclidean")
        else:
            datasets = {"train": as_points(points).values, "test": as_points(queries).values}
            write_hdf5(target, datasets | {"neighbors": ids, "distances": distances}, metric)


def write_lists(target: Target, starts: np.ndarray, indices: np.ndarray, distances: np.ndarray) -> None:
    """Write a ragged answer: the neighbours of query i are at starts[i]:starts[i + 1]."""
    if not isinstance(target, str | os.PathLike):
        _write_csv(target, starts, indices, distances)
        return
    if suffix(target) not in LIST_FORMATS:
        raise ValueError(f"{target}: the output's name must end in one of {', '.join(LIST_FORMATS)}")
    with replacing(target) as file:
        if suffix(target) == ".csv":
            _write_csv(file, starts, indices, distances)
        else:
            np.savez(file, starts=starts, indices=indices, distances=distances)


def _write_csv(file: IO[bytes], starts: np.ndarray, indices: np.ndarray, distances: np.ndarray) -> None:
    file.write(",".join(CSV_COLUMNS).encode() + b"\n")
    with bar(len(indices), "writing") as advance:
        for start in range(0, len(indices), _ROWS_AT_ONCE):
            rows = np.arange(start, min(start + _ROWS_AT_ONCE, len(indices)))
            query = np.searchsorted(starts, rows, side="right") - 1
            comma, newline = (np.full((len(rows), 1), byte, np.uint8) for byte in b",\n")
            cells = []
            for counts in (query, rows - starts[query], indices[rows]):
                cells += [format_counts(counts), comma]
            _write_cells(file, [*cells, format_distances(distances[rows]), newline])
            advance(len(rows))


def _write_cells(file: IO[bytes], cells: list[np.ndarray]) -> None:
    """Write blocks of text side by side, without the zero bytes that pad them."""
    text = np.hstack(cells)
    unwritten = text[text != 0].data
    while unwritten:  # unbuffered standard output may take only a part
        unwritten = unwritten[file.write(unwritten) :]


def write_simplices(target: Target, simplices: np.ndarray) -> None:
    """Write a row of indices for each simplex, with no header."""
    if not isinstance(target, str | os.PathLike):
        _write_indices(target, simplices, ",")
    elif suffix(target) == ".ivecs":
        write_vectors(target, simplices)
    else:
        with replacing(target) as file:
            if suffix(target) == ".npy":
                np.save(file, simplices)
            else:
                _write_indices(file, simplices, _SEPARATORS[suffix(target)])


def _write_indices(file: IO[bytes], table: np.ndarray, separator: str) -> None:
    for start in range(0, len(table), _ROWS_AT_ONCE):
        rows, cells = table[start : start + _ROWS_AT_ONCE], []
        for column, ending in zip(rows.T, separator * (table.shape[1] - 1) + "\n", strict=True):
            cells += [format_counts(column), np.full((len(rows), 1), ord(ending), np.uint8)]
        _write_cells(file, cells)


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
