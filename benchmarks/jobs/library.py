"""Jobs through the functions and classes of `exactann`.

A call of 1 or of 100 queries asks an index that is already built. Every other job builds its index too.
"""

import functools
import itertools
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import faiss
import napf
import numpy as np
import vesin
from pykdtree.kdtree import KDTree as PyKDTree
from scipy import spatial
from sklearn.neighbors import NearestNeighbors

import exactann as ea
from benchmarks.jobs.inputs import FEW_DIMENSIONS, embeddings, unit_rows, unit_vectors
from benchmarks.jobs.job import OURS, Job, each

K = 5
CALLS = {1: 500, 100: 30}  # how many calls of each size are timed together


class Tool(NamedTuple):
    """A library's way to answer one question."""

    build: Callable
    ask: Callable  # of the index and the queries
    takes_one_point: bool = True  # or else only a matrix of them

    def whole(self, sites, queries):
        return lambda: self.ask(self.build(sites), queries)

    def in_calls(self, sites, queries, size, calls):
        rows = getattr(queries, "iloc", queries)
        starts = np.linspace(0, len(queries) - size, calls).astype(int).tolist()
        parts = [rows[i] if size == 1 and self.takes_one_point else rows[i : i + size] for i in starts]
        return each(partial(self.ask, self.build(sites)), parts)

    def after(self, convert):
        """The same tool, for a user who must convert the points first."""
        return self._replace(build=lambda x: self.build(convert(x)), ask=lambda index, x: self.ask(index, convert(x)))


def tree_tools(kind, question):
    """Ours, and those of the peers that can answer."""
    box, radius = kind.options.get("boxsize"), kind.radius
    chord = kind.chord(radius)

    def as_scipy(build, r):
        asks = {
            "Nearest": lambda tree, x: tree.query(x, K),
            "Ball": lambda tree, x: tree.query_ball_point(x, r),
            "Count": lambda tree, x: tree.query_ball_point(x, r, return_length=True),
            "Pairs": lambda tree, _: tree.query_pairs(r, output_type="ndarray"),
        }
        return Tool(build, asks[question])

    peers = {"SciPy": as_scipy(partial(spatial.cKDTree, boxsize=box), chord)}
    if box is None and question == "Nearest":
        peers["pykdtree"] = Tool(PyKDTree, lambda tree, x: tree.query(x, K), False)
        peers["napf"] = Tool(napf.KDT, lambda tree, x: tree.knn_search(x, K, 1), False)
    if box is None and question == "Ball":
        # It gives one opaque C++ vector. Taking out each query's row is the least that a user must do with it.
        peers["napf"] = Tool(napf.KDT, lambda tree, x: list(tree.query_ball_point(x, chord**2, False, 1)), False)
    if kind.to_floats is not np.asarray:
        peers = {name: tool.after(kind.to_floats) for name, tool in peers.items()}
    return {OURS: as_scipy(partial(ea.KDTree, **kind.options), radius), **peers}


def tree_calls(load, question, size):
    kind = load()
    calls = {}
    for name, tool in tree_tools(kind, question).items():
        sites, queries = (kind.sites, kind.queries) if name == OURS else kind.for_peers
        if question == "Pairs":
            calls[name] = tool.whole(sites[:size], queries[:0])
        else:
            calls[name] = tool.in_calls(sites, queries, size, CALLS[size]) if size else tool.whole(sites, queries)
    return calls


def in_few_dimensions():
    for row, load in FEW_DIMENSIONS.items():
        load = functools.cache(load)
        for question, size in itertools.product(("Nearest", "Ball", "Count"), (1, 100, None)):
            yield Job(row, f"{question}, {size or 'all'}", partial(tree_calls, load, question, size))
        if "by doubles" not in row:
            for size in (1000, None):
                yield Job(row, f"Pairs, {size or 'all'}", partial(tree_calls, load, "Pairs", size))


def _faiss_index(metric, vectors):
    index = faiss.IndexFlat(vectors.shape[1], metric)
    index.add(vectors)
    return index


def _largest_products(vectors, x):
    products = x @ vectors.T
    best = np.argpartition(products, -K, axis=1)[:, -K:]
    return np.take_along_axis(best, np.argsort(-np.take_along_axis(products, best, 1)), 1)


def flat_tools(metric, question, radius):
    """faiss searches a ball by its squared radius, or under cosine by the least product of unit vectors."""
    code = {"euclidean": faiss.METRIC_L2, "cosine": faiss.METRIC_INNER_PRODUCT, "manhattan": faiss.METRIC_L1}[metric]
    limit = {"euclidean": radius**2, "cosine": 1 - radius, "manhattan": radius}[metric]
    builds = {
        OURS: partial(ea.FlatIndex, metric=metric),
        "faiss": partial(_faiss_index, code),
        "scikit-learn": lambda x: NearestNeighbors(algorithm="brute", metric=metric).fit(x),
        "NumPy": np.asarray,
    }
    if question == "Nearest":
        asks = {
            OURS: lambda index, x: index.query(x, K),
            "faiss": lambda index, x: index.search(x, K),
            "scikit-learn": lambda index, x: index.kneighbors(x, K),
            "NumPy": _largest_products,
        }
    else:
        asks = {
            OURS: lambda index, x: index.query_ball_point(x, radius),
            "faiss": lambda index, x: index.range_search(x, limit),
            "scikit-learn": lambda index, x: index.radius_neighbors(x, radius, return_distance=False),
            "NumPy": lambda vectors, x: np.nonzero(x @ vectors.T >= limit),
        }
    tools = {name: Tool(builds[name], asks[name], name == OURS) for name in builds}
    by_products = tools.pop("NumPy")
    if metric == "cosine":
        tools |= {"faiss": tools["faiss"].after(unit_rows), "NumPy": by_products.after(unit_rows)}
    return tools


def flat_calls(d, metric, question, size):
    sites, queries = embeddings(50_000, d, 1), embeddings(1000, d, 2)
    radius = float(np.median(ea.knn(sites, queries[:50], 10, metric=metric).distances[:, -1]))
    tools = flat_tools(metric, question, radius)
    if size is None:
        return {name: tool.whole(sites, queries) for name, tool in tools.items()}
    return {name: tool.in_calls(sites, queries, size, 10 if size == 1 else 1) for name, tool in tools.items()}


def in_many_dimensions():
    for d, metric in ((32, "euclidean"), (128, "euclidean"), (384, "cosine"), (32, "manhattan")):
        for question, size in itertools.product(("Nearest", "Ball"), (1, 100, None)):
            row = f"{d}-D, {metric}"
            yield Job(row, f"{question}, {size or 'all'}", partial(flat_calls, d, metric, question, size))


def list_calls(material, cells, is_full):
    """Atoms at the density of a face-centred cubic lattice, with about 54 neighbours each."""
    spacing, cutoff = 4.05, 6.0
    side = cells * spacing
    corners = np.indices((cells,) * 3).reshape(3, -1).T
    atoms = (corners[:, None] + [[0, 0, 0], [0.5, 0.5, 0], [0.5, 0, 0.5], [0, 0.5, 0.5]]).reshape(-1, 3) * spacing
    if "liquid" in material:
        atoms = (atoms + np.random.default_rng(0).normal(0, 0.7, atoms.shape)) % side
    if "float32" in material:
        atoms = atoms.astype(np.float32)
    finder = vesin.NeighborList(cutoff=cutoff, full_list=is_full, n_threads=1)
    calls = {
        "vesin": partial(finder.compute, atoms, np.eye(3, dtype=atoms.dtype) * side, True, "ijd" if is_full else "P")
    }
    if is_full:
        return calls | {OURS: partial(ea.within, atoms, radius=cutoff, boxsize=side, workers=1)}
    return calls | {OURS: lambda: ea.KDTree(atoms, boxsize=side).query_pairs(cutoff, output_type="ndarray")}


def neighbour_lists():
    for material in ("A liquid", "A liquid, float32", "A crystal"):
        for cells, is_full in itertools.product((6, 30), (False, True)):
            column = f"{'Lists with distances' if is_full else 'Pairs'}, {4 * cells**3:,} atoms"
            yield Job(material, column, partial(list_calls, material, cells, is_full))


def grid_calls(step, offset, k):
    def grid(step, offset):
        latitudes, longitudes = np.arange(-90 + offset, 90 + step / 4, step), np.arange(offset, 360, step)
        return np.stack(np.meshgrid(latitudes, longitudes, indexing="ij"), -1).reshape(-1, 2)

    sites, queries = grid(1.0, 0), grid(step, offset)
    return {
        OURS: partial(ea.knn, sites, queries, k, metric="great_circle", workers=1),
        "pykdtree": lambda: PyKDTree(unit_vectors(sites)).query(unit_vectors(queries), k),
    }


def regridding():
    targets = {"1° to its cells' centres": (1.0, 0.5), "1° to 0.5°": (0.5, 0), "1° to 0.3°": (0.3, 0)}
    for (row, target), k in itertools.product(targets.items(), (1, 4)):
        yield Job(row, f"k = {k}", partial(grid_calls, *target, k))
