"""Neighbour graphs as faiss, DiskANN and hnswlib save them, told apart by their first bytes; and any file of lists."""

import os
import re
import struct

import numpy as np

from exactann.clarkson.certify import as_lists
from exactann.files.answers import ANSWER_FORMATS, read_lists, read_sparse
from exactann.files.arrays import block
from exactann.files.read import reading
from exactann.files.source import unpacked
from exactann.graphs.intake import faiss_lists
from exactann.points.ragged import Ragged
from exactann.runtime.atomic import AnyPath, replacing, suffix
from exactann.runtime.extras import require

_DISKANN = struct.Struct("<QIIQ")  # the file's size, the greatest degree, the start, the number of frozen points
_HNSWLIB = struct.Struct("<6QiI3QdQ")
_FAISS = re.compile(rb"I[A-Za-z][A-Za-z0-9]{2}")  # any index of faiss, whether it is a graph or not


def read_graph(path: AnyPath, n: int, d: int | None = None) -> list[list[int]]:
    """Read one list of neighbours for each of n points.

    Parameters
    ----------
    path : str or path
        An HNSW or NSG index of faiss, the graph of a DiskANN memory index, an index of hnswlib, or any file that
        `read_lists` takes. Of HNSW, the bottom level is read.
    n : int
        The number of points. The count of lists and each index are checked against it.
    d : int, optional
        Their dimension, which an index of faiss must have too.

    Returns
    -------
    list of lists of int

    Examples
    --------
    >>> import pathlib, tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     _ = pathlib.Path(folder, "graph.txt").write_text("1 2\\n0\\n1\\n")
    ...     read_graph(f"{folder}/graph.txt", 3)
    [[1, 2], [0], [1]]
    """
    path, _ = unpacked(path)
    with reading(path):
        with open(path, "rb") as file:
            head = file.read(_HNSWLIB.size)
        is_text = b"\0" not in head
        if len(head) >= _DISKANN.size and _DISKANN.unpack_from(head)[0] == os.path.getsize(path):
            return as_lists(_diskann(path, n), n)
        if _FAISS.match(head) and not is_text:
            return as_lists(_faiss(path, d), n)
        if len(head) == _HNSWLIB.size and not any(head[:8]):
            return as_lists(_hnswlib(path, head), n)
        if suffix(path) == ".npz" and (matrix := read_sparse(path)) is not None:
            return as_lists(matrix, n)
        if suffix(path) not in ANSWER_FORMATS:
            raise ValueError(
                "this is no whole graph of faiss, hnswlib or a DiskANN memory index, "
                f"and the name ends in none of {', '.join(ANSWER_FORMATS)}"
            )
    lists = read_lists(path, n=n)
    with reading(path):
        return as_lists(lists.tolist(), n)


def write_graph(path: AnyPath, lists: list[list[int]]) -> None:
    """Write an .npz file, in which list i is indices[starts[i]:starts[i + 1]]."""
    packed = Ragged.of(lists)
    with replacing(path) as file:
        np.savez(file, starts=packed.starts, indices=packed.indices.astype(np.int64))


def _faiss(path: AnyPath, d: int | None) -> np.ndarray:
    faiss = require("faiss", "faiss", "reading an index of faiss")
    try:
        index = faiss.read_index(os.fspath(path))
    except RuntimeError as error:
        raise ValueError(f"faiss cannot read this index: {str(error).splitlines()[0]}") from None
    return faiss_lists(index, d)


def _diskann(path: AnyPath, n: int) -> list[list[int]]:
    """After the header, each list is its length and then its entries, in 32-bit words."""
    frozen = int(block(path, "<u8", (1,), _DISKANN.size - 8)[0])
    words = block(path, "<u4", ((os.path.getsize(path) - _DISKANN.size) // 4,), _DISKANN.size)
    lists: list[list[int]] = []
    at = 0
    while at < len(words):
        end = at + 1 + int(words[at])
        if end > len(words):
            raise ValueError(f"list {len(lists):,} runs past the end of the file")
        lists.append(words[at + 1 : end].tolist())
        at = end
    if frozen and len(lists) != n:
        raise ValueError(
            f"there are {len(lists):,} lists for {n:,} points. The last {frozen:,} are for DiskANN's frozen points, "
            "whose coordinates end its .data file"
        )
    return lists


def _hnswlib(path: AnyPath, head: bytes) -> list[list[int]]:
    """Each point has a record: a count, its entries, its coordinates and its label. Entries name records."""
    _, _, count, size, label_at, coordinates_at, *_ = _HNSWLIB.unpack(head)
    if not (8 <= coordinates_at <= label_at == size - 8 and coordinates_at % 4 == 0):
        raise ValueError("the header is not that of an index of hnswlib")
    records = block(path, "u1", (count, size), _HNSWLIB.size)
    labels = records[:, label_at:].copy().view("<u8")[:, 0]
    words = records[:, :coordinates_at].copy().view("<u4")
    if not np.array_equal(np.sort(labels), np.arange(count)):
        raise ValueError(f"its labels are not the row numbers from 0 to {count - 1}")
    if (words[:, 0] >> 16).any():
        raise ValueError("some of its points are marked as deleted")
    rows = [words[i, 1 : 1 + words[i, 0]] for i in np.argsort(labels)]
    if words[:, 0].max(initial=0) >= words.shape[1] or any(row.max(initial=0) >= count for row in rows):
        raise ValueError("a list is damaged")
    return [labels[row].tolist() for row in rows]
