"""Insertion, deletion and masks, against the same tree's own queries and builds: 3-D float64 points, one thread."""

import tracemalloc
from functools import partial

import numpy as np

import exactann as ea
from benchmarks.measure import DATA, race, seconds, table

BATCH = 1000
rng = np.random.default_rng(0)


def rounds(count=100_000):
    """As in an RRT, the tree grows from one point. The queries alone are asked of a tree that has all the points."""
    points, queries = list(rng.random((count, 3))), list(rng.random((count, 3)))
    whole = ea.KDTree(np.array(points))

    def grow(first=points[0], boxsize=None):
        tree = ea.KDTree([first], boxsize=boxsize)
        for point, query in zip(points, queries, strict=True):
            tree.query(query)
            tree.insert(point)

    def ask(exclude=None):
        for query in queries:
            whole.query(query, exclude=exclude)

    calls = {
        "one query": ask,
        "one query with half masked": partial(ask, rng.random(count) < 0.5),
        "one query and one insertion": grow,
        "the same in a periodic box": partial(grow, boxsize=1),
        "the same in a tree that began with decimals": partial(grow, ["0.125", "0.3", "0.77"]),
    }
    times = race(calls, 3)
    for work, time in times.items():
        yield work.capitalize(), f"{time / count * 1e6:.1f} µs", f"{time / times['one query']:.2f}×"


def filled(points):
    tree = ea.KDTree(points[:BATCH])
    for start in range(BATCH, len(points), BATCH):
        tree.insert(points[start : start + BATCH])
    return tree


def thin(tree, gone):
    for start in range(0, len(gone), BATCH):
        tree.delete(gone[start : start + BATCH])


def megabytes(points, gone, kept):
    """What the tree holds when it is full and when it is thinned, and what a fresh one over the rest holds."""
    tracemalloc.start()
    tree = filled(points)
    full = tracemalloc.get_traced_memory()[0]
    thin(tree, gone)
    thinned = tracemalloc.get_traced_memory()[0]
    tree = ea.KDTree(points[kept])
    fresh = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    return " / ".join(f"{size / 1e6:.0f}" for size in (full, thinned, fresh))


def stream(name, points):
    gone, kept = np.array_split(rng.permutation(len(points)), 2)
    queries = points[rng.choice(len(points), 50_000)] + rng.normal(0, 1e-3, (50_000, 3))

    def query_ratio(tree, live):
        times = race({one: partial(one.query, queries, 10) for one in (tree, ea.KDTree(live))}, 3)
        return times.pop(tree) / times.popitem()[1]

    tree = filled(points)
    times = race({"build": partial(ea.KDTree, points), "fill": partial(filled, points)}, 2)
    after_filling = query_ratio(tree, points)
    thinning = seconds(partial(thin, tree, gone))
    ratios = times["fill"] / times["build"], thinning / times["build"], after_filling, query_ratio(tree, points[kept])
    return name, *(f"{ratio:.2f}×" for ratio in ratios), megabytes(points, gone, kept)


def streams():
    points = rng.random((10**6, 3))
    thin(filled(points[:100_000]), np.arange(50_000))  # this may compile
    yield stream("1M uniform", points)
    yield stream("1M uniform, in order of x", points[np.argsort(points[:, 0])])
    if DATA.is_dir():
        yield stream("lone-star.laz, in its own order", ea.read_points(DATA / "lone-star.laz", dtype=np.float64))


def main():
    table(["100,000 rounds", "Time a round", "Over the queries alone"], rounds())
    header = (
        "Inserting / build",
        "Deleting half / build",
        "Queries / fresh",
        "After deleting",
        "MB: full / half / fresh",
    )
    table([f"Points, in batches of {BATCH:,}", *header], streams())


if __name__ == "__main__":
    main()
