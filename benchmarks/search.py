"""Exact search beside SciPy, pykdtree and napf: the same float64 arrays, one thread each."""

import tracemalloc

import napf
import numpy as np
from pykdtree.kdtree import KDTree as PyKDTree
from scipy import spatial
from threadpoolctl import threadpool_limits

import exactann as ea
from benchmarks.measure import DATA, race, table
from exactann.points.intake import as_points

BUILDERS = {
    "ours": ea.KDTree,
    "SciPy": spatial.KDTree,
    "pykdtree": PyKDTree,
    "napf": lambda points: napf.KDT(points, metric=2, nthread=1),
}
rng = np.random.default_rng(0)


def doubles(name):
    return np.ascontiguousarray(ea.read_points(DATA / name, dtype=np.float64))


def workloads():
    for d in (2, 3):
        yield f"1M uniform {d}-D points, 200k queries", 2.5, rng.random((10**6, d)), rng.random((200_000, d))
    if DATA.is_dir():
        lidar = doubles("lone-star.laz")
        yield "lone-star.laz, odd rows against even", 1.0, lidar[::2].copy(), lidar[1::2].copy()
        for name in ("bun000.ply", "pla85900.txt"):
            yield f"{name} against itself", 1.0, doubles(name), doubles(name)
    grid = np.stack(np.meshgrid(*[np.arange(60) * 0.1] * 3, indexing="ij"), axis=-1)
    yield "60³ grid, at the cell centres", 0.4, grid.reshape(-1, 3), grid[:-1, :-1, :-1].reshape(-1, 3) + 0.05


def row(work, target, times, count):
    ours = times.pop("ours")
    peer = min(times, key=times.get)
    return (
        work,
        f"{ours / count * 1e9:,.0f}",
        f"{times[peer] / count * 1e9:,.0f} ({peer})",
        f"{times[peer] / ours:.2f}×",
        f"{target}×",
    )


def searches(work, target, points, queries):
    trees = {name: build(points) for name, build in BUILDERS.items()}
    for k in (1, 10):
        calls = {name: lambda tree=tree, k=k: tree.query(queries, k) for name, tree in trees.items()}
        calls["napf"] = lambda k=k: trees["napf"].knn_search(queries, k, 1)
        yield row(f"{work}, k = {k}", target, race(calls, 3 if len(points) >= 10**6 else 7), len(queries))


def against_peers():
    for workload in workloads():
        yield from searches(*workload)
    points, queries = rng.random((10**6, 3)), rng.random((100_000, 3))
    trees = {name: BUILDERS[name](points) for name in ("ours", "SciPy")}
    radius = (20 / len(points) * 3 / (4 * np.pi)) ** (1 / 3)
    times = race({name: lambda tree=tree: tree.query_ball_point(queries, radius) for name, tree in trees.items()}, 3)
    yield row("Radius search, 20 neighbours a query, 1M points", 1.5, times, len(queries))
    times = race({name: lambda build=build: build(points) for name, build in BUILDERS.items()}, 3)
    yield row("Building on 1M uniform 3-D points (a point)", 0.9, times, len(points))
    for k in (1, 10):
        times = race(
            {name: lambda tree=tree, k=k: [tree.query(q, k) for q in queries[:5000]] for name, tree in trees.items()}
        )
        yield row(f"One query a call, k = {k}", 1.0, times, 5000)


def exact_over_doubles(points):
    def search(both):
        return lambda: ea.knn(both[::2], both[1::2], 10, workers=1)

    times = race({"exact": search(points), "doubles": search(points.astype(np.float64))}, 3)
    return f"{times['exact'] / times['doubles']:.2f}×"


def against_ourselves():
    points, queries = rng.random((10**6, 3)), rng.random((10**6, 3))
    tree = ea.KDTree(points)
    for k in (1, 10):
        times = race({w: lambda w=w, k=k: tree.query(queries, k, workers=w) for w in (1, 2)})
        yield f"Speed of two threads over one, 1M queries, k = {k}", f"{times[1] / times[2]:.2f}×", "at least 1.7×"
    if DATA.is_dir():
        yield (
            "Time on lone-star.laz over its doubles",
            exact_over_doubles(ea.read_points(DATA / "lone-star.laz")),
            "at most 3×",
        )
    for digits in (4, 19):
        decimals = as_points(np.char.mod(f"%.{digits - 1}e", points[:200_000]))
        yield f"Time on {digits}-digit decimals over their doubles", exact_over_doubles(decimals), "at most 3×"
    points = rng.random((10**7, 3))
    tracemalloc.start()
    ea.KDTree(points)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    yield "Peak memory of building on 10M points, over the array's size", f"{peak / points.nbytes:.2f}×", "under 3×"


def main():
    with threadpool_limits(1):
        table(["Work", "Ours, ns", "Fastest peer, ns", "Speed", "Target"], against_peers())
        table(["Measure", "Ratio", "Target"], against_ourselves())


if __name__ == "__main__":
    main()
