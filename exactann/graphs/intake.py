"""A graph as the caller has it: lists in any form that `certify_lists` takes, or an index of faiss."""

from typing import Any

import numpy as np

from exactann.clarkson.certify import as_lists
from exactann.points.ragged import Ragged
from exactann.runtime.extras import require


def as_graph(lists: Any, n: int, d: int) -> Ragged:
    if type(lists).__module__.startswith("faiss"):
        lists = faiss_lists(lists, d)
    return Ragged.of(as_lists(lists, n))


def faiss_lists(index: Any, d: int | None) -> np.ndarray:
    """The bottom level of an HNSW index, or the graph of an NSG index, padded with −1. The points have dimension d."""
    faiss = require("faiss", "faiss", "reading an index of faiss")
    if isinstance(index, faiss.IndexIDMap):
        return _by_id(faiss_lists(faiss.downcast_index(index.index), d), faiss.vector_to_array(index.id_map))
    if not isinstance(index, faiss.IndexHNSW | faiss.IndexNSG):
        raise ValueError(f"faiss's {type(index).__name__} is no graph of the points; give an IndexHNSW or an IndexNSG")
    if index.metric_type != faiss.METRIC_L2:
        raise ValueError("this index of faiss is not for Euclidean distance, which is what an audit of a graph judges")
    if d not in (None, index.d):
        raise ValueError(f"this index of faiss is for vectors of dimension {index.d}, but the points have {d}")
    if not index.ntotal:
        return np.empty((0, 0), np.int32)
    if isinstance(index, faiss.IndexHNSW):
        starts = faiss.vector_to_array(index.hnsw.offsets)[:-1].astype(np.intp)
        rows = faiss.vector_to_array(index.hnsw.neighbors)[starts[:, None] + np.arange(index.hnsw.nb_neighbors(0))]
    else:
        graph = index.nsg.get_final_graph()
        rows = faiss.rev_swig_ptr(graph.data, graph.N * graph.K).reshape(graph.N, graph.K)
    has_ended = np.logical_or.accumulate(rows < 0, axis=1)  # what follows the first −1 is not read, and may be anything
    return np.where(has_ended, -1, rows)


def _by_id(rows: np.ndarray, ids: np.ndarray) -> np.ndarray:
    """Ids from 0 to n − 1 are the points' row numbers. Under any others, the points are in the order of adding."""
    order = np.argsort(ids)
    if not np.array_equal(ids[order], np.arange(len(rows))):
        return rows
    return np.where(rows < 0, -1, ids[rows])[order]
