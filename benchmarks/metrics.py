"""Other norms and boxes, beside SciPy: the same float64 arrays, one thread each."""

import math
import sys
from functools import partial

import numpy as np
from scipy import spatial
from threadpoolctl import threadpool_limits

import exactann as ea
from benchmarks.measure import DATA, race, table

K = 10
TRIALS = 10_000
QUERIES = 50_000


def compared(ours, theirs, count, rounds=3):
    """Our nanoseconds a query, and our speed over theirs. The first run may compile."""
    ours()
    times = race({"ours": ours, "theirs": theirs}, rounds, collect=True)
    return f"{times['ours'] / count * 1e9:,.0f}", f"{times['theirs'] / times['ours']:.1f}×"


def norms(name, points, queries):
    """The radius is the median distance to the 20th neighbour."""
    for boxsize, powers in ((None, (1, math.inf, 3, 1.5)), (np.nextafter(points.max(axis=0), math.inf), (2,))):
        trees = ea.KDTree(points, boxsize=boxsize), spatial.KDTree(points, boxsize=boxsize)
        for p in powers:
            asked = queries if p in (1, 2, math.inf) else queries[: len(queries) // 4]
            radius = np.median(trees[0].query(asked[::50], [2 * K], p=p)[0])
            nearest = compared(*(partial(tree.query, asked, K, p=p) for tree in trees), len(asked))
            balls = compared(*(partial(tree.query_ball_point, asked, radius, p=p) for tree in trees), len(asked))
            yield name, f"p = {p}" if boxsize is None else "periodic", *nearest, *balls


def uniform():
    rng = np.random.default_rng(0)
    yield from norms("1M uniform 3-D", rng.random((10**6, 3)), rng.random((QUERIES, 3)))


def lidar():
    points = np.array(ea.read_points(DATA / "lone-star.laz", dtype=np.float64))
    points -= points.min(axis=0)
    yield from norms("lone-star.laz", points[::2].copy(), points[1::2][:QUERIES].copy())


def missed_by_own_radius():
    """How often the ball, whose radius is a tree's own reported nearest distance, lacks that neighbour."""
    rng = np.random.default_rng(0)
    points, queries = rng.random((1000, 3)), rng.random((TRIALS, 3))
    for name, build in (("SciPy", spatial.KDTree), ("exactann", ea.KDTree)):
        tree = build(points)
        distances, indices = tree.query(queries)
        balls = tree.query_ball_point(queries, distances)
        yield name, f"{sum(i not in ball for i, ball in zip(indices, balls, strict=True)):,}"


def main(parts=()):
    of_norms = ["Points", "Metric", f"k = {K}, ns a query", "Speed", "Ball, ns a query", "Speed"]
    tables = {missed_by_own_radius: ["Tree", f"Misses in {TRIALS:,} trials"], uniform: of_norms}
    if DATA.is_dir():
        tables[lidar] = of_norms
    with threadpool_limits(1):
        for rows, header in tables.items():
            if not parts or rows.__name__ in parts:
                table(header, rows())


if __name__ == "__main__":
    main(sys.argv[1:])
