"""Audit and repair real neighbour graphs.

    python -m benchmarks.graphs [plane] [bigann] [vamana] [--diskann FILE]

FILE is the graph of a DiskANN memory index on the first 2,000 rows of bigann10k.
"""

import argparse
import tempfile
import time
from pathlib import Path

import faiss
import numpy as np

import exactann as ea
from benchmarks.measure import DATA, table
from exactann.checker import verify
from exactann.files.graphs import read_graph
from exactann.graphs.intake import as_graph

HEADER = ["graph", "mean degree", "dead ends", "least ε", "recall, stored / new", "audit, s"]
HEADER += [
    "repair to",
    "sites that fail",
    "edges added",
    "greatest degree",
    "least ε after",
    "recall after",
    "repair, s",
]


def timed(call):
    began = time.perf_counter()
    return call(), f"{time.perf_counter() - began:.1f}"


def built(index, points):
    """On one thread, so that the graph is the same in every run."""
    faiss.omp_set_num_threads(1)
    index.add(points.astype(np.float32))
    return as_graph(index, len(points)).tolist()


def vamana(points, a):
    """DiskANN's pruning over all the points, which makes the graph a-reachable. Small integers keep it exact."""
    x = points.astype(float)
    squares = (x * x).sum(axis=1)[:, None] + (x * x).sum(axis=1) - 2 * x @ x.T
    lists = []
    for own in squares:
        rivals, members = np.argsort(own, kind="stable")[np.count_nonzero(own == 0) :], []
        while len(rivals):
            members.append(int(rivals[0]))
            rivals = rivals[a * a * squares[rivals[0], rivals] > own[rivals]]
        lists.append(members)
    return lists


def recall(points, lists, queries):
    stored = points[np.random.default_rng(0).integers(len(points), size=len(queries))]
    return f"{greedy_recall(points, lists, stored)} / {greedy_recall(points, lists, queries)}"


def greedy_recall(points, lists, queries):
    """The share of queries for which the plain greedy walk, from a random start, ends at a nearest point."""
    x, hits = points.astype(float), 0
    starts = np.random.default_rng(1).integers(len(x), size=len(queries)).tolist()
    for q, s, nearest in zip(queries.astype(float), starts, ea.knn(points, queries, k=1)[1].ravel(), strict=True):
        while True:
            around = [s, *lists[s]]
            squares = np.square(x[around] - q).sum(axis=1)
            if squares.argmin() == 0:
                break
            s = around[squares.argmin()]
        hits += squares[0] == np.square(x[nearest] - q).sum()
    return f"{hits / len(queries):.1%}"


def spelled_bounds(report):
    low, high = map(float, report.eps_bounds)
    return "none" if high == np.inf else f"{low:,.5g} to {high:,.5g}"


def row(name, points, lists, queries, eps=None):
    report, auditing = timed(lambda: ea.audit_graph(points, lists, eps))
    repaired, repairing = timed(lambda: ea.repair_lists(points, lists, eps))
    after = ea.audit_graph(points, repaired)
    dead_ends = np.count_nonzero(report.stuck)
    return [
        name,
        f"{report.degrees.mean():.1f}",
        f"{dead_ends / len(points):.1%}",
        spelled_bounds(report),
        recall(points, lists, queries),
        auditing,
        "navigable" if eps is None else f"ε = {eps}",
        f"{(dead_ends if eps is None else len(report.failures)) / len(points):.1%}",
        f"{after.degrees.sum() / report.degrees.sum() - 1:.1%}",
        f"{report.degrees.max()} → {after.degrees.max()}",
        spelled_bounds(after),
        recall(points, repaired, queries),
        repairing,
    ]


def rows(parts, diskann):
    if "plane" in parts:
        points, queries = np.split(np.random.default_rng(0).random((101_000, 2), np.float32), [100_000])
        yield row("HNSW, M = 16, 100,000 in 2-D", points, built(faiss.IndexHNSWFlat(2, 16), points), queries, "1/10")
    if "bigann" in parts:
        points, queries = bigann()
        yield row("HNSW, M = 16, bigann10k", points, built(faiss.IndexHNSWFlat(128, 16), points), queries)
        yield row("NSG, R = 32, bigann10k", points, built(faiss.IndexNSGFlat(128, 32), points), queries)
    if diskann:
        points, queries = bigann(2000)
        yield row("DiskANN, 2,000 of bigann10k", points, read_graph(diskann, 2000), queries)


def bigann(n=None):
    """The set's own queries are stored points, so these are other SIFT vectors, each ten times."""
    base, queries = (
        np.asarray(ea.read_points(DATA / name)) for name in ("bigann10k_base.u8bin", "siftsmall_query.fvecs")
    )
    return base[:n], np.tile(queries, (10, 1))


def guarantee():
    points, queries = bigann(2000)
    lists = vamana(points, 1.2)
    report, auditing = timed(lambda: ea.audit_graph(points, lists))
    high = report.eps_bounds[1]
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "proof.cert")
        _, proving = timed(lambda: ea.certify_lists(points, lists, high, step=0).certificate.save(path))
        _, checking = timed(lambda: verify(points, path, eps=high, step=0, lists=lists))
        size = f"{path.stat().st_size / 1e6:.1f}"
    found = [f"{report.degrees.mean():.0f}", f"{report.reachability:.4f}", spelled_bounds(report)]
    table(
        [
            "graph",
            "mean degree",
            "a",
            "least ε",
            "recall, stored / new",
            "audit, s",
            "certify, s",
            "certificate, MB",
            "check, s",
        ],
        [["Vamana, 2,000 of bigann10k", *found, recall(points, lists, queries), auditing, proving, size, checking]],
    )


def main(arguments=()):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=["plane", "bigann", "vamana"])
    parser.add_argument("--diskann")
    options = parser.parse_args(arguments)
    for d in (2, 128):  # compile first
        points = np.random.default_rng(0).random((30, d), np.float32)
        ea.audit_graph(points, ea.repair_lists(points, [[]] * 30, 1), "1/10")
    table(HEADER, rows(options.parts, options.diskann))
    if "vamana" in options.parts:
        guarantee()


if __name__ == "__main__":
    main(None)
