"""Exact search beside SciPy, pykdtree and napf: the same float64 arrays, one thread each."""

import tracemalloc
from functools import partial

import napf
import numpy as np
from pykdtree.kdtree import KDTree as PyKDTree
from scipy import spatial
from threadpoolctl import threadpool_limits

import exactann as ea
from benchmarks.measure import DATA, race, table

BUILDERS = {
    "ours": ea.KDTree,
    "SciPy": spatial.KDTree,
    "pykdtree": PyKDTree,
    "napf": lambda points: napf.KDT(points, metric=2, nthread=1),
}
rng = np.random.default_rng(0)


def doubles(name):
    return np.ascontiguousarray(ea.read_points(DATA / name, dtype=np.float64))


def trees_over(points, peer=None):
    return {name: build(points) for name, build in BUILDERS.items() if peer is None or name in ("ours", peer)}


def row(work, calls, count, rounds=3, collect=False):
    """Race the calls, after a first run of ours, which may compile."""
    calls["ours"]()
    times = race(calls, rounds, collect)
    ours = times.pop("ours")
    peer = min(times, key=times.get)
    return (
        work,
        f"{ours / count * 1e9:,.0f}",
        f"{times[peer] / count * 1e9:,.0f} ({peer})",
        f"{times[peer] / ours:.2f}×",
    )


def searches(work, points, queries, ks=(1, 10), rounds=3):
    trees = trees_over(points)
    for k in ks:
        calls = {name: partial(tree.query, queries, k) for name, tree in trees.items() if name != "napf"}
        calls["napf"] = partial(trees["napf"].knn_search, queries, k, 1)
        yield row(f"{work}, k = {k}", calls, len(queries), rounds)


def batches():
    for d in (2, 3):
        yield from searches(f"1M uniform {d}-D points, 200k queries", rng.random((10**6, d)), rng.random((200_000, d)))
    if DATA.is_dir():
        lidar = doubles("lone-star.laz")
        yield from searches("lone-star.laz, odd rows against even", lidar[::2].copy(), lidar[1::2].copy(), rounds=5)
        for name in ("bun000.ply", "pla85900.txt"):
            yield from searches(f"{name} against itself", doubles(name), doubles(name), rounds=7)
    grid = np.stack(np.meshgrid(*[np.arange(60) * 0.1] * 3, indexing="ij"), axis=-1)
    centres = grid[:-1, :-1, :-1].reshape(-1, 3) + 0.05
    yield from searches("60³ grid, at the cell centres", grid.reshape(-1, 3), centres, rounds=5)
    for d, m in ((4, 20_000), (8, 2000), (12, 500), (16, 200)):
        yield from searches(f"100k uniform {d}-D points, {m:,} queries", rng.random((10**5, d)), rng.random((m, d)))
    yield from searches(
        "100k uniform 3-D points, 4,000 queries", rng.random((10**5, 3)), rng.random((4000, 3)), (50, 500)
    )


def small_calls():
    points, queries = rng.random((10**5, 3)), rng.random((5000, 3))
    trees = trees_over(points, "pykdtree")
    for size in (1, 10, 100):
        parts = np.split(queries, len(queries) // size)
        for k in (1, 10):
            calls = {
                name: lambda tree=tree, k=k, parts=parts: [tree.query(x, k) for x in parts]
                for name, tree in trees.items()
            }
            yield row(f"Calls of {size} on 100k points, k = {k}", calls, len(parts), 7)
    trees = trees_over(points, "SciPy")
    calls = {name: lambda tree=tree: [tree.query_ball_point(x, 0.03) for x in queries] for name, tree in trees.items()}
    yield row("One ball a call, of about 11 points", calls, len(queries), 7)
    calls = {name: lambda build=BUILDERS[name]: [build(points[:100]) for _ in queries] for name in trees}
    yield row("Building a tree of 100 points", calls, len(queries), 7)


def other_questions():
    def each(trees, ask):
        return {name: partial(ask, tree) for name, tree in trees.items()}

    points = rng.random((10**6, 3))
    yield row(
        "Building on 1M points (a point)", {name: partial(build, points) for name, build in BUILDERS.items()}, 10**6
    )
    trees = trees_over(points[: 10**5], "SciPy")
    yield row(
        "Balls of about 20 (a ball)",
        each(trees, lambda tree: tree.query_ball_point(points[-50_000:], 0.037)),
        50_000,
        collect=True,
    )
    for form in ("ndarray", "set"):
        calls = each(trees, lambda tree, form=form: tree.query_pairs(0.037, output_type=form))
        yield row(f"`query_pairs` of a million, as {form} (a pair)", calls, len(calls["ours"]()), collect=True)
    trees, radii = trees_over(points[:20_000], "SciPy"), np.linspace(0.002, 0.1, 50)
    forms = {"": {}, ", weighted": {"weights": rng.random(20_000)}, ", not cumulative": {"cumulative": False}}
    for name, form in forms.items():
        calls = each(trees, lambda tree, form=form: tree.count_neighbors(tree, radii, **form))
        yield row(f"`count_neighbors`, 20k points, 50 radii{name} (a point)", calls, 20_000)


def against_ourselves():
    points, queries = rng.random((10**6, 3)), rng.random((10**6, 3))
    tree = ea.KDTree(points)
    for k in (1, 10):
        times = race({workers: partial(tree.query, queries, k, workers=workers) for workers in (1, 2)})
        yield f"Speed of two threads over one, 1M queries, k = {k}", f"{times[1] / times[2]:.2f}×"
    for d in (2, 3):
        points = rng.random((5 * 10**6, d))
        tracemalloc.start()
        ea.KDTree(points).mins.sum()
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        yield f"Peak memory of building on 5M {d}-D points, over the array's size", f"{peak / points.nbytes:.2f}×"


def main():
    with threadpool_limits(1):
        table(["Work", "Ours, ns a query", "Fastest peer", "Speed"], batches())
        table(["Work", "Ours, ns a call", "Peer", "Speed"], small_calls())
        table(["Work, on uniform 3-D points", "Ours, ns", "Peer", "Speed"], other_questions())
        table(["Measure", "Ratio"], against_ourselves())


if __name__ == "__main__":
    main()
