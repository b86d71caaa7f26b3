"""Chan's structures: speed beside SciPy and our own kd-tree on one thread, and counted cost beside the theory."""

import math
import sys

import numpy as np
from matplotlib.figure import Figure
from scipy import spatial
from threadpoolctl import threadpool_limits

import exactann as ea
from benchmarks.measure import FIGURES, race, table

EPS = "1/10"
rng = np.random.default_rng(0)


def circle(n):
    angles = rng.random(n) * 2 * math.pi
    return np.c_[np.cos(angles), np.sin(angles)]


def row(work, calls, count):
    """The first call's time for each of `count` items, and its ratio to the second's."""
    (_, ours), (peer, theirs) = race(calls, 3).items()
    times = f"{ours / count * 1e9:,.0f}", f"{theirs / count * 1e9:,.0f} ({peer})"
    return work, *times, f"{ours / theirs:.3g}×"


def beside_the_kdtree(kind, work, points, queries):
    ours, exact = kind(points, EPS), ea.KDTree(points)
    calls = {"ours": lambda: ours.query(queries), "KDTree, eps=0.1": lambda: exact.query(queries, eps=0.1)}
    return row(f"{kind.__name__}, {work}, a query", calls, len(queries))


def bbd_tree():
    points, queries = rng.random((10**6, 3)), rng.random((200_000, 3))
    yield beside_the_kdtree(ea.BBDTree, "300k uniform 3-D points", points[:300_000], queries)
    yield beside_the_kdtree(ea.BBDTree, "1M uniform 3-D points", points, queries)
    ours, scipy = ea.BBDTree(points, EPS), spatial.KDTree(points)
    calls = {"ours": lambda: ours.query(queries), "SciPy, eps=0.1": lambda: scipy.query(queries, eps=0.1)}
    yield row("BBDTree, 1M uniform 3-D points, a query", calls, len(queries))
    calls = {"ours": lambda: ea.BBDTree(points, EPS), "SciPy": lambda: spatial.KDTree(points)}
    yield row("BBDTree, building, a point", calls, len(points))


def cones_on_a_square():
    points, queries = rng.random((100_000, 2)), rng.random((100_000, 2))
    yield beside_the_kdtree(ea.ConeIndex, "50k uniform 2-D points", points[:50_000], queries[:50_000])
    yield beside_the_kdtree(ea.ConeIndex, "100k uniform 2-D points", points, queries)
    ours = ea.ConeIndex(points, EPS)
    calls = {"ours": lambda: ea.ConeIndex(points, EPS), "BBDTree": lambda: ea.BBDTree(points, EPS)}
    work = f"ConeIndex, building {len(ours.axes)} cones in {ours.nbytes / 1e6:.0f} MB, a point"
    yield row(work, calls, len(points))


def planes_in_a_cube():
    points, queries = rng.random((100_000, 3)), rng.random((100_000, 3))
    ours, exact = ea.PlaneIndex(points, "1/2"), ea.KDTree(points)
    calls = {"ours": lambda: ours.query(queries), "KDTree, eps=0.5": lambda: exact.query(queries, eps=0.5)}
    yield row("PlaneIndex at ε = 1/2, 100k uniform 3-D points, a query", calls, len(queries))
    calls = {"ours": lambda: ea.PlaneIndex(points, "1/2"), "KDTree": lambda: ea.KDTree(points).query(queries[:100])}
    work = f"PlaneIndex at ε = 1/2, building {len(ours.axes)} planes in {ours.nbytes / 1e6:.0f} MB, a point"
    yield row(work, calls, len(points))


def cones_on_a_circle():
    points, queries = circle(100_000), circle(500) * rng.random((500, 1)) * 1e-6
    ours, scipy, bbd = ea.ConeIndex(points, EPS), spatial.KDTree(points), ea.BBDTree(points, EPS)
    tree = ea.KDTree(points)
    for peer, call in [
        ("SciPy, exact", lambda: scipy.query(queries)),
        ("SciPy, eps=0.1", lambda: scipy.query(queries, eps=0.1)),
        ("BBDTree", lambda: bbd.query(queries)),
        ("KDTree, eps=0.1", lambda: tree.query(queries, eps=0.1)),
    ]:
        calls = {"ours": lambda: ours.query(queries), peer: call}
        yield row("ConeIndex, 100k points on a circle, a query at its centre", calls, len(queries))


def z_orders():
    for n, d in ((20_000, 2), (20_000, 10), (20_000, 50), (200_000, 50)):
        points, queries = rng.random((n, d)), rng.random((1000, d))
        index = ea.ZOrderIndex(points)
        ratios = index.query(queries)[0] / ea.knn(points, queries, workers=1)[0][:, 0]
        times = race(
            {
                "ours": lambda index=index, queries=queries: index.query(queries),
                "exact": lambda points=points, queries=queries: ea.knn(points, queries, workers=1),
            },
            3,
        )
        factors = math.sqrt(index.squared_factor), ratios.max(), ratios.mean()
        yield (
            f"{n:,}",
            d,
            *(f"{x:.2f}" for x in factors),
            *(f"{time / len(queries) * 1e6:.1f}" for time in times.values()),
        )


def nodata(sizes=(20_000, 200_000)):
    """The worst time with nodata over the clean time. One row in 100 has a mark, of either sign, in z or in all."""

    def marked(rows, mark):
        rows = rows.copy()
        rows[::200, -1], rows[100::400], rows[300::400] = -mark, mark, -mark
        return rows

    def seconds(build, points, queries):
        index = build(points)
        return race({"build": lambda: build(points), "query": lambda: index.query(queries)}, 2)

    for name, build, d in [
        ("ZOrderIndex", ea.ZOrderIndex, 3),
        ("BBDTree", lambda p: ea.BBDTree(p, EPS), 3),
        ("ConeIndex", lambda p: ea.ConeIndex(p, 1), 2),
    ]:
        for n in sizes:
            points, queries = rng.random((n, d)), rng.random((10_000, d))
            clean = seconds(build, points, queries)
            times = [
                seconds(build, *inputs)
                for mark in (3.4e38, sys.float_info.max)
                for inputs in (
                    (marked(points, mark), queries),
                    (points, marked(queries, mark)),
                    (marked(points, mark), marked(queries, mark)),
                )
            ]
            yield name, f"{n:,}", *(f"{max(t[work] for t in times) / clean[work]:.1f}×" for work in ("build", "query"))


def cost(build, n, d, samples):
    index = build(rng.random((n, d)))
    return np.mean([index.trace(q).cost for q in rng.random((samples, d))])


def save(figure, name):
    FIGURES.mkdir(exist_ok=True)
    figure.savefig(FIGURES / name, dpi=80)


def against_n():
    figure, large = Figure(figsize=(10, 2.8), layout="constrained"), 4 ** np.arange(3, 9)
    for plot, (name, build, d, sizes, power) in zip(
        figure.subplots(1, 4),
        [
            ("BBDTree", lambda p: ea.BBDTree(p, EPS), 3, large, 1),
            ("ConeIndex", lambda p: ea.ConeIndex(p, EPS), 2, large, 1),
            ("PlaneIndex", lambda p: ea.PlaneIndex(p, EPS), 3, large, 2),
            ("ZOrderIndex", ea.ZOrderIndex, 10, large, 1),
        ],
        strict=True,
    ):
        costs, logs = [cost(build, n, d, 25) for n in sizes], np.log2(sizes) ** power
        slope, base = np.polyfit(logs, costs, 1)
        theory = "log n" if power == 1 else "log² n"
        plot.semilogx(sizes, costs, "o", label="counted")
        plot.semilogx(sizes, base + slope * logs, "--", color="grey", label=f"a + b·{theory}")
        plot.set(title=f"{name}, d = {d}", xlabel="n", ylim=(0, 1.15 * max(costs)))
        plot.legend(loc="lower right")
        yield name, d, *(f"{costs[i]:.0f} at n = {sizes[i]:,}" for i in (0, -1)), theory
    figure.axes[0].set_ylabel("nodes and sites a query")
    save(figure, "chan-cost-n.png")


def against_eps():
    figure = Figure(figsize=(8, 3.2), layout="constrained")
    for plot, (kind, lost, n) in zip(
        figure.subplots(1, 2), [(ea.ConeIndex, 1, 1000), (ea.PlaneIndex, 2, 1000)], strict=True
    ):
        for d, finest in ((lost + 1, 10), (lost + 2, 6)):
            inverse, theory = 2.0 ** np.arange(2, finest), (d - lost) / 2
            costs = [cost(lambda p, x=x, kind=kind: kind(p, 1 / x), n, d, 5) for x in inverse]
            slope = np.polyfit(np.log(inverse), np.log(costs), 1)[0]
            plot.loglog(inverse, costs, "o", label=f"d = {d}: slope {slope:.2f}, theory {theory:g}")
            plot.loglog(inverse, costs[-1] * (inverse / inverse[-1]) ** theory, "--", color="grey")
            yield kind.__name__, d, f"{slope:.2f}", theory
        plot.set(title=f"{kind.__name__}, n = {n:,}", xlabel="1/ε", ylim=(30, None))
        plot.legend(loc="lower right")
    figure.axes[0].set_ylabel("nodes and sites a query")
    save(figure, "chan-cost-eps.png")


def main():
    with threadpool_limits(1):
        rows = (row for work in (bbd_tree, cones_on_a_square, cones_on_a_circle, planes_in_a_cube) for row in work())
        table(["Work, at ε = 1/10", "Ours, ns", "Peer, ns", "Our time over theirs"], rows)
        header = ["ZOrderIndex on uniform points", "d", "Proved factor", "Worst seen", "Mean"]
        table([*header, "Ours, µs", "Exact knn, µs"], z_orders())
        table(["With nodata rows", "Points", "Build", "Query"], nodata())
        table(["Counted cost", "d", "From", "To", "Theory"], against_n())
        table(["Slope of cost against 1/ε", "d", "Fitted", "Theory"], against_eps())


if __name__ == "__main__":
    main()
