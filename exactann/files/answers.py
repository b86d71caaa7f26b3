"""Anyone's answers, read as they were written: no index is checked, sorted or merged, so an audit sees every fault."""

import re
import reprlib
import zipfile
import zlib
from collections.abc import Iterable, Iterator

import numpy as np

from exactann.files.arrays import HDF5, open_hdf5, read_bins, read_dataset, read_npy, read_vecs
from exactann.files.columns import bare, is_id
from exactann.files.decimals import Place
from exactann.files.layout import COMMENT
from exactann.files.read import reading
from exactann.files.table import Table, open_text
from exactann.files.write import CSV_COLUMNS, TRUTHS
from exactann.runtime.atomic import AnyPath, suffix
from exactann.runtime.mode import standard_mode

Answers = tuple[np.ndarray, np.ndarray | None]
Lists = tuple[np.ndarray, np.ndarray, np.ndarray | None]

_TEXTS = (".csv", ".tsv", ".txt")
ANSWER_FORMATS = (*_TEXTS, ".npz", ".npy", ".ivecs", *TRUTHS, *HDF5)

_SEPARATORS = str.maketrans(",;[]", "    ")
_MOST_CELLS = 1 << 27  # of padding, or of queries without a row, that a file may call for


@standard_mode
def read_answers(path: AnyPath, m: int | None = None) -> Answers:
    """(indices, distances or None), both (m, k). Short rows are filled with (−1, inf). `m` is the number of queries.

    Distances keep their stored type and meaning: see `holds_squares`.
    """
    with reading(path):
        starts, indices, distances = _read(path, m)
        lengths = np.diff(starts)
        k = int(lengths.max(initial=0))
        if len(lengths) * k - len(indices) > _MOST_CELLS:
            raise ValueError(f"the rows hold from {lengths.min():,} to {k:,} neighbours, so these are no k nearest")
    present = np.arange(k) < lengths[:, None]

    def padded(values: np.ndarray, filler: float) -> np.ndarray:
        table = np.full(present.shape, filler, values.dtype)
        table[present] = values
        return table

    return padded(indices, -1), None if distances is None else padded(distances, np.inf)


@standard_mode
def read_lists(path: AnyPath, m: int | None = None, n: int | None = None) -> Lists:
    """(starts, indices, distances or None): list i is at starts[i]:starts[i + 1]. `m` is the number of lists.

    Padding at the end of a list is left out: −1, 2³²−1 and, given the number of points `n`, that too.
    """
    with reading(path):
        starts, indices, distances = _read(path, m)
    real = np.concatenate([[0], np.cumsum(~np.isin(indices, [-1, 2**32 - 1, -1 if n is None else n]))])
    kept = real[:-1] < np.repeat(real[starts[1:]], np.diff(starts))  # a real index stands here, or later in this list
    return np.concatenate([[0], np.cumsum(kept)])[starts], indices[kept], None if distances is None else distances[kept]


def holds_squares(path: AnyPath) -> bool:
    """Whether this format stores Euclidean distances squared."""
    return suffix(path) in TRUTHS


def _read(path: AnyPath, m: int | None) -> Lists:
    kind = suffix(path)
    if kind in _TEXTS:
        lists = _text(path, m)
    elif kind == ".npz":
        lists = _archive(path)
    elif kind == ".npy":
        lists = _ragged(read_npy(path))
    elif kind == ".ivecs":
        lists = _ragged(read_vecs(path))
    elif kind in TRUTHS:
        lists = _ragged(*read_bins(path, ["<i4"], ["<i4", "<f4"]))
    elif kind in HDF5:
        with open_hdf5(path) as file:
            names = ["neighbors", "distances"] if "distances" in file else ["neighbors"]
        lists = _ragged(*(read_dataset(path, name) for name in names))
    else:
        raise ValueError(f"the name must end in one of {', '.join(ANSWER_FORMATS)}")
    if m is not None and len(lists[0]) - 1 != m:
        raise ValueError(f"it answers {len(lists[0]) - 1:,} queries, but there are {m:,}")
    return lists


def _ragged(indices: np.ndarray, distances: np.ndarray | None = None) -> Lists:
    if indices.ndim not in (1, 2):
        raise ValueError(f"the indices must have shape (m, k) or (m,); got {indices.shape}")
    if distances is not None and (distances.shape != indices.shape or distances.dtype.kind not in "fiu"):
        raise ValueError(f"the distances must be numbers of shape {indices.shape}; got {distances.shape}")
    starts = np.arange(len(indices) + 1) * (indices.shape[1] if indices.ndim == 2 else 1)
    if distances is not None:
        distances = distances.astype(
            distances.dtype.newbyteorder("=") if distances.dtype.kind == "f" else float
        ).ravel()
    return starts, _whole(indices.ravel(), lambda i: f"row {np.searchsorted(starts, i, 'right') - 1}"), distances


def _whole(values: np.ndarray, place: Place) -> np.ndarray:
    """Indices as int64. An unsigned 2⁶⁴−1 is the −1 that it was written for."""
    if values.dtype.kind not in "fiu":
        raise ValueError(f"the indices must be integers, not {values.dtype}")
    with np.errstate(invalid="ignore"):
        whole = values.astype(np.int64)
    if values.dtype.kind == "f" and (wrong := np.flatnonzero(whole != values)).size:
        raise ValueError(f"{place(wrong[0])}: {values[wrong[0]]} is not an index")
    return whole


def _archive(path: AnyPath) -> Lists:
    try:
        with open(path, "rb") as file, np.lib.npyio.NpzFile(file) as archive:
            if "indices" not in archive:
                raise ValueError(f"there is no array 'indices'; the file holds {', '.join(archive) or 'nothing'}")
            starts, indices, distances = _ragged(archive["indices"], archive.get("distances"))
            if "starts" in archive:
                starts = _whole(archive["starts"].ravel(), lambda i: f"starts[{i}]")
    except (zipfile.BadZipFile, zlib.error, EOFError) as error:
        raise ValueError(f"the file is cut short, damaged or not .npz ({error})") from None
    if not len(starts) or starts[0] != 0 or starts[-1] != len(indices) or (np.diff(starts) < 0).any():
        raise ValueError(f"'starts' must rise from 0 to the number of indices, {len(indices):,}")
    return starts, indices, distances


def _text(path: AnyPath, m: int | None) -> Lists:
    """Bare rows of indices may differ in length; a file with a header is a table."""
    with open_text(path) as file:
        filled = (cells for _, cells in _lines(file) if cells)
        first, has_more = next(filled, []), next(filled, None) is not None
    if not has_more and first[:3] == list(CSV_COLUMNS[:3]):  # no query has a neighbour
        return np.zeros((m or 0) + 1, np.int64), np.empty(0, np.int64), np.empty(0)
    if all(re.fullmatch(r"[-+.\deE]*\d\.?", cell) for cell in first):
        return _bare_rows(path, m)
    table = Table(path)
    names = [bare(name) for name in table.layout.names]
    if "query" in names and "index" in names:
        return _row_per_neighbour(table, names, m)
    numbered = bool(names) and (names[0] == "query" or is_id(names[0])) and len(names) > 1
    if numbered and re.sub(r"\d", "", names[0]) == re.sub(r"\d", "", names[1]) != "":  # id_0, id_1… are all neighbours
        numbered = False
    chosen = list(range(numbered, table.layout.width))
    indices = [_whole(_floats(cells, place), place) for cells, place in table.chunks(chosen)]
    return _ragged(np.concatenate(indices).reshape(-1, len(chosen)))


def _lines(file: Iterable[str]) -> Iterator[tuple[int, list[str]]]:
    """Each line's cells. A line that opens with a separator has an empty first cell, as pandas's header does."""
    for number, line in enumerate(file, 1):
        if not COMMENT.match(line):
            cells = line.translate(_SEPARATORS).split()
            yield number, ["", *cells] if cells and line[0] in ",;" else cells


def _bare_rows(path: AnyPath, m: int | None) -> Lists:
    """A blank line is an empty list, unless it is at the end or `m` shows that the other lines are all the lists."""
    with open_text(path) as file:
        rows = [(number, _floats(cells, _on_line(number))) for number, cells in _lines(file)]
    if m == sum(len(values) > 0 for _, values in rows):
        rows = [row for row in rows if len(row[1])]
    while len(rows) > (m or 0) and not len(rows[-1][1]):
        rows.pop()
    starts = np.cumsum([0, *(len(values) for _, values in rows)])
    flat = np.concatenate([[], *(values for _, values in rows)])
    return starts, _whole(flat, lambda i: f"line {rows[np.searchsorted(starts, i, 'right') - 1][0]}"), None


def _on_line(number: int) -> Place:
    return lambda _: f"line {number}"


def _row_per_neighbour(table: Table, names: list[str], m: int | None) -> Lists:
    present = [name for name in CSV_COLUMNS if name in names]
    parts: dict[str, list[np.ndarray]] = {name: [] for name in present}
    for cells, place in table.chunks([names.index(name) for name in present]):
        values = _floats(cells, place).reshape(-1, len(present))
        counts = values.copy()
        counts[:, present.index("index") + 1 :] = 0  # only the distance follows the index
        whole = _whole(counts.ravel(), place).reshape(values.shape)
        if (wrong := np.flatnonzero((whole[:, 0] < 0) | (whole[:, 0] >= (_MOST_CELLS if m is None else m)))).size:
            raise ValueError(f"{place(wrong[0] * len(present))}: there is no query {whole[wrong[0], 0]}")
        for i, name in enumerate(present):
            parts[name].append((values if name == "distance" else whole)[:, i])
    column = {name: np.concatenate(part) for name, part in parts.items()}
    order = np.lexsort([column[name] for name in ("rank", "query") if name in column])
    starts = np.concatenate([[0], np.cumsum(np.bincount(column["query"], minlength=m or 0))])
    return starts, column["index"][order], column["distance"][order] if "distance" in column else None


def _floats(cells: list[str], place: Place) -> np.ndarray:
    values: list[float] = []
    try:
        values.extend(map(float, cells))
    except ValueError:
        raise ValueError(f"{place(len(values))}: {reprlib.repr(cells[len(values)])} is not a number") from None
    return np.array(values)
