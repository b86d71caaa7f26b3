"""Anyone's answers, read as they were written: no index is checked, sorted or merged, so an audit sees every fault.

Only the rows of a sparse matrix, which have no order, are sorted.
"""

import os
import re
import reprlib
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from exactann.files.arrays import VECS, block, read_bins, read_npy, read_vecs
from exactann.files.decimals import ErrorAt
from exactann.files.formats.hdf5 import HDF5, dataset_names, read_dataset
from exactann.files.read import reading
from exactann.files.source import decoding, format_of, unpacked
from exactann.files.tables.table import COMMENT, Table
from exactann.files.tables.text import open_text
from exactann.files.write import CSV_COLUMNS, TRUTHS
from exactann.points.meaning import bare, is_label
from exactann.points.ragged import Ragged, starts_of
from exactann.runtime.atomic import AnyPath, suffix
from exactann.runtime.errors import line_error, row_error
from exactann.runtime.fpmode import standard_mode

_TEXTS = (".csv", ".tsv", ".txt")
_BIG_ANN = (*TRUTHS, ".rangeres")
ANSWER_FORMATS = (*_TEXTS, ".npz", ".npy", ".ivecs", *_BIG_ANN, *HDF5)

_SEPARATORS = str.maketrans(",;[]", "    ")
_MOST_CELLS = 1 << 27  # of padding, or of queries without a row, that a file may call for


class Answers(NamedTuple):
    """k neighbours for each of m queries, in arrays of shape (m, k)."""

    indices: np.ndarray
    distances: np.ndarray | None


class Conventions(NamedTuple):
    """What the distances in a format are, by the custom of the tools that write it."""

    squared: bool  # if they are Euclidean
    doubled_cosine: bool  # they may be DiskANN's 2(1 − cos)
    float32_arithmetic: bool  # they may be float32 results, though stored as float64


@standard_mode
def read_answers(path: AnyPath, m: int | None = None) -> Answers:
    """Read the k neighbours of each query.

    Parameters
    ----------
    path : str or path
        Rows of indices, the CSV of `exactann knn`, .npz, .npy, .ivecs, .ibin, .bin or HDF5. It may be compressed.
    m : int, optional
        The number of queries, which is checked.

    Returns
    -------
    Answers
        Short rows are filled with (−1, inf). Distances keep their stored type and meaning: see `conventions`.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     _ = pathlib.Path(folder, "near.txt").write_text("4 2\\n7\\n")
    ...     read_answers(f"{folder}/near.txt").indices.tolist()
    [[4, 2], [7, -1]]
    """
    path, _ = unpacked(path)
    with reading(path):
        lists = _read(path, m, ragged=False)
        sizes = lists.sizes
        k = int(sizes.max(initial=0))
        if len(sizes) * k - len(lists.indices) > _MOST_CELLS:
            raise ValueError(f"the rows hold from {sizes.min():,} to {k:,} neighbours, so these are no k nearest")
    distances = None if lists.distances is None else lists.padded(lists.distances, np.inf)
    return Answers(lists.padded(lists.indices, -1), distances)


@standard_mode
def read_lists(path: AnyPath, m: int | None = None, n: int | None = None) -> Ragged:
    """Read a list of neighbours for each query, such as a ball's points or a graph's edges.

    Parameters
    ----------
    path : str or path
        What `read_answers` takes, or big-ann's truth for a range search.
    m, n : int, optional
        The number of lists, which is checked, and the number of points.

    Returns
    -------
    Ragged
        `starts`, `indices` and `distances`, which may be None: list i is at starts[i]:starts[i + 1] of the other two.
        Padding at the end of a list is left out: −1, 2³²−1 and n.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     _ = pathlib.Path(folder, "near.txt").write_text("4 2\\n7 -1\\n")
    ...     lists = read_lists(f"{folder}/near.txt")
    >>> lists.starts.tolist(), lists.indices.tolist()
    ([0, 2, 3], [4, 2, 7])
    """
    path, _ = unpacked(path)
    with reading(path):
        lists = _read(path, m, ragged=True)
    is_padding = np.isin(lists.indices, [-1, 2**32 - 1, -1 if n is None else n])
    real_before = starts_of(~is_padding)
    real_by_list_end = np.repeat(real_before[lists.starts[1:]], lists.sizes)
    kept = real_before[:-1] < real_by_list_end  # a real index stands here, or later in this list
    return lists.where(kept)


def conventions(path: AnyPath) -> Conventions:
    """How to understand the distances in a file of this name."""
    big_ann = format_of(path) in _BIG_ANN
    return Conventions(squared=big_ann, doubled_cosine=big_ann, float32_arithmetic=format_of(path) in HDF5)


def _read(path: AnyPath, m: int | None, ragged: bool) -> Ragged:
    kind = suffix(path)
    if kind in _TEXTS:
        lists = _text(path, m)
    elif kind == ".npz":
        matrix = read_sparse(path)
        lists = _archive(path) if matrix is None else _matrix_rows(matrix)
    elif kind == ".npy":
        lists = _ragged(read_npy(path))
    elif kind == ".ivecs":
        lists = _ragged(read_vecs(path, VECS[kind]))
    elif kind in _BIG_ANN:
        lists = _big_ann(path, ragged)
    elif kind in HDF5:
        distances = read_dataset(path, "distances") if "distances" in dataset_names(path) else None
        lists = _ragged(read_dataset(path, "neighbors"), distances)
    else:
        raise ValueError(f"the name must end in one of {', '.join(ANSWER_FORMATS)}")
    if m is not None and lists.n_rows != m:
        raise ValueError(f"it answers {lists.n_rows:,} queries, but there are {m:,}")
    return lists


def _big_ann(path: AnyPath, ragged: bool) -> Ragged:
    """The truth of a range search is m, the total, m counts, the indices and the distances; otherwise k replaces both.

    The size tells which. A few tiny files fit either, and are taken for the kind that the caller expects.
    """
    m, total = block(path, "<u4", (2,), 0).tolist()
    size = os.path.getsize(path)
    if size == 8 + 4 * m + 8 * total:
        starts = starts_of(block(path, "<u4", (m,), 8))
        fits_k_nearest = size in (8 + 4 * m * total, 8 + 8 * m * total)
        if starts[-1] == total and (ragged or not fits_k_nearest):
            indices = block(path, "<i4", (total,), 8 + 4 * m)
            return Ragged(starts, indices.astype(np.int64), block(path, "<f4", (total,), size - 4 * total))
        if not fits_k_nearest:
            raise ValueError(f"the header announces {total:,} neighbours, but the counts add up to {starts[-1]:,}")
    return _ragged(*read_bins(path, ["<i4"], ["<i4", "<f4"]))


def _ragged(indices: np.ndarray, distances: np.ndarray | None = None) -> Ragged:
    if indices.ndim not in (1, 2):
        raise ValueError(f"the indices must have shape (m, k) or (m,); got {indices.shape}")
    if distances is not None and (distances.shape != indices.shape or distances.dtype.kind not in "fiu"):
        raise ValueError(f"the distances must be numbers of shape {indices.shape}; got {distances.shape}")
    starts = np.arange(len(indices) + 1) * (indices.shape[1] if indices.ndim == 2 else 1)
    if distances is not None:
        native = distances.dtype.newbyteorder("=") if distances.dtype.kind == "f" else float
        distances = distances.astype(native).ravel()
    whole = _whole(indices.ravel(), lambda i, problem: row_error(_list_of(i, starts), problem))
    return Ragged(starts, whole, distances)


def _whole(values: np.ndarray, error_at: ErrorAt) -> np.ndarray:
    """Indices as int64. An unsigned 2⁶⁴−1 is the −1 that it was written for."""
    if values.dtype.kind not in "fiu":
        raise ValueError(f"the indices must be integers, not {values.dtype}")
    with np.errstate(invalid="ignore"):
        whole = values.astype(np.int64)
    if values.dtype.kind == "f" and (wrong := np.flatnonzero(whole != values)).size:
        raise error_at(wrong[0], f"{values[wrong[0]]} is not an index")
    return whole


def read_sparse(path: AnyPath) -> Any:
    """The matrix in a file from `scipy.sparse.save_npz`, or None for any other .npz."""
    with open(path, "rb") as file, decoding(".npz"), np.lib.npyio.NpzFile(file) as archive:
        if not {"format", "shape", "data"} <= set(archive):
            return None
        matrix = sparse.load_npz(path)
        if hasattr(matrix, "check_format"):  # SciPy's compiled code trusts the indices
            matrix.check_format(full_check=True)
    if matrix.ndim != 2 or matrix.shape[0] > _MOST_CELLS or matrix.dtype.kind not in "fiub":
        raise ValueError(f"a sparse matrix of {matrix.dtype} with shape {matrix.shape} holds no lists of neighbours")
    return matrix


def _matrix_rows(matrix: Any) -> Ragged:
    """A row has no order of its own, so its entries are ranked by value. Values that are all 1 are no distances."""
    entries = matrix.tocoo()
    if matrix.format == "bsr":  # its blocks are filled up with zeros; elsewhere a stored 0 is the distance to a copy
        entries.eliminate_zeros()
    order = np.lexsort([entries.data, entries.row])
    distances = None if (entries.data == 1).all() else entries.data[order]
    flat = _ragged(entries.col[order], distances)
    return flat._replace(starts=starts_of(np.bincount(entries.row, minlength=matrix.shape[0])))


def _archive(path: AnyPath) -> Ragged:
    with open(path, "rb") as file, decoding(".npz"), np.lib.npyio.NpzFile(file) as archive:
        names = list(archive)
        arrays = {name: np.asarray(archive[name]) for name in {"starts", "indptr", "indices", "distances"} & {*names}}
    if "indices" not in arrays:
        raise ValueError(f"there is no array 'indices'; the file holds {', '.join(names) or 'nothing'}")
    starts, indices, distances = _ragged(arrays["indices"], arrays.get("distances"))
    if (stated := arrays.get("starts", arrays.get("indptr"))) is not None:
        starts = _whole(stated.ravel(), lambda i, problem: ValueError(f"starts[{i}]: {problem}"))
    if not len(starts) or starts[0] != 0 or starts[-1] != len(indices) or (np.diff(starts) < 0).any():
        raise ValueError(f"'starts' must rise from 0 to the number of indices, {len(indices):,}")
    return Ragged(starts, indices, distances)


def _text(path: AnyPath, m: int | None) -> Ragged:
    """Bare rows of indices may differ in length; a file with a header is a table."""
    with open_text(path) as file:
        filled = (cells for _, cells in _lines(file) if cells)
        first, has_more = next(filled, []), next(filled, None) is not None
    if not has_more and first[:3] == list(CSV_COLUMNS[:3]):  # no query has a neighbour
        return Ragged(np.zeros((m or 0) + 1, np.int64), np.empty(0, np.int64), np.empty(0))
    if all(re.fullmatch(r"[-+.\deE]*\d\.?", cell) for cell in first):
        return _bare_rows(path, m)
    table = Table(path, suffix(path), delimiter=None, header=None, comments=None)
    names = [bare(name) for name in table.names]
    if "query" in names and "index" in names:
        return _row_per_neighbour(table, names, m)
    numbered = bool(names) and (names[0] == "query" or is_label(names[0])) and len(names) > 1
    if numbered and re.sub(r"\d", "", names[0]) == re.sub(r"\d", "", names[1]) != "":  # id_0, id_1… are all neighbours
        numbered = False
    chosen = list(range(numbered, table.width))
    indices = [_whole(_floats(*chunk), chunk.error_at) for chunk in table.chunks(chosen)]
    return _ragged(np.concatenate(indices).reshape(-1, len(chosen)))


def _lines(file: Iterable[str]) -> Iterator[tuple[int, list[str]]]:
    """Each line's cells. A line that opens with a separator has an empty first cell, as pandas's header does."""
    for number, line in enumerate(file, 1):
        if not COMMENT.match(line):
            cells = line.translate(_SEPARATORS).split()
            yield number, ["", *cells] if cells and line[0] in ",;" else cells


def _bare_rows(path: AnyPath, m: int | None) -> Ragged:
    """A blank line is an empty list, unless it is at the end or `m` shows that the other lines are all the lists."""
    with open_text(path) as file:
        rows = [(number, _floats(cells, _on_line(number))) for number, cells in _lines(file)]
    if m == sum(len(values) > 0 for _, values in rows):
        rows = [row for row in rows if len(row[1])]
    while len(rows) > (m or 0) and not len(rows[-1][1]):
        rows.pop()
    starts = starts_of([len(values) for _, values in rows])
    flat = np.concatenate([[], *(values for _, values in rows)])
    indices = _whole(flat, lambda i, problem: line_error(rows[_list_of(i, starts)][0], problem))
    return Ragged(starts, indices)


def _on_line(number: int) -> ErrorAt:
    return lambda _, problem: line_error(number, problem)


def _list_of(entry: int, starts: np.ndarray) -> int:
    return int(np.searchsorted(starts, entry, "right")) - 1


def _row_per_neighbour(table: Table, names: list[str], m: int | None) -> Ragged:
    present = [name for name in CSV_COLUMNS if name in names]
    parts: dict[str, list[np.ndarray]] = {name: [] for name in present}
    for cells, error_at in table.chunks([names.index(name) for name in present]):
        values = _floats(cells, error_at).reshape(-1, len(present))
        counts = values.copy()
        counts[:, present.index("index") + 1 :] = 0  # only the distance follows the index
        whole = _whole(counts.ravel(), error_at).reshape(values.shape)
        if (wrong := np.flatnonzero((whole[:, 0] < 0) | (whole[:, 0] >= (_MOST_CELLS if m is None else m)))).size:
            raise error_at(wrong[0] * len(present), f"there is no query {whole[wrong[0], 0]}")
        for i, name in enumerate(present):
            parts[name].append((values if name == "distance" else whole)[:, i])
    column = {name: np.concatenate(part) for name, part in parts.items()}
    order = np.lexsort([column[name] for name in ("rank", "query") if name in column])
    starts = starts_of(np.bincount(column["query"], minlength=m or 0))
    return Ragged(starts, column["index"][order], column["distance"][order] if "distance" in column else None)


def _floats(cells: list[str], error_at: ErrorAt) -> np.ndarray:
    values: list[float] = []
    try:
        values.extend(map(float, cells))
    except ValueError:
        raise error_at(len(values), f"{reprlib.repr(cells[len(values)])} is not a number") from None
    return np.array(values)
