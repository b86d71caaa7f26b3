"""Clarkson's structure: building and checking, on uniform and real sites; and its growth beside the theory.

python -m benchmarks.clarkson [certified] [degenerate] [judging] [slices] [pruning] [reweighting] [methods] [plots]
python -m benchmarks.clarkson --full FOLDER [--verify]    whole files and a million sites; it takes many minutes
"""

import argparse
import resource
import tempfile
import time
from pathlib import Path

import numpy as np
from gmpy2 import mpq

import exactann as ea
from benchmarks.measure import DATA, FIGURES, race, seconds, table
from exactann.checker import verify
from exactann.clarkson.certify import GivenLists, Judge
from exactann.clarkson.containment.prover import Prover
from exactann.clarkson.containment.sites import Sites
from exactann.clarkson.lists import slices as dudley
from exactann.clarkson.lists.reweight import reweight
from exactann.points.convert import as_points
from exactann.points.ragged import Ragged
from exactann.runtime.executor import Executor
from exactann.runtime.progress import shown

EPS = "1/2"


def uniform(n, d):
    return np.random.default_rng(n + d).random((n, d))


def prover_of(points, eps=EPS):
    return Prover(Sites(as_points(points), np.arange(len(points))), mpq(eps), mpq(eps) / 2)


def centre_of(others, eps=EPS):
    """The origin is site 0, among others."""
    return prover_of(np.vstack([np.zeros(others.shape[1]), others]), eps)


def rings(count, doublings):
    return np.vstack([circle(count) * 2.0**k for k in range(doublings + 1)])


def circle(n):
    angles = np.arange(n) * 2 * np.pi / n
    return np.column_stack([np.cos(angles), np.sin(angles)])


def sphere(n):
    """Evenly spread, along a spiral."""
    heights, angles = (2 * np.arange(n) + 1) / n - 1, np.arange(n) * np.pi * (3 - 5**0.5)
    return np.column_stack([np.sqrt(1 - heights**2) * [np.cos(angles), np.sin(angles)][k] for k in (0, 1)] + [heights])


def real(*names):
    if not DATA.is_dir():
        print("The real sites are skipped: they are not in ../shared/data.\n")
        return {}
    return {name: ea.read_points(DATA / name) for name in names}


def certified(cases=None, folder=None, check=True):
    """Build each and write its certificate, and check the file, on every core."""

    def row(name, points):
        path, began = Path(folder or temporary, f"{Path(name).stem}.cert"), time.perf_counter()
        index = ea.ClarksonIndex(points, EPS)
        index.certificate().save(path)
        build, peak = time.perf_counter() - began, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
        graph = index._walk.graph
        return (
            name,
            f"{build:.1f}",
            f"{peak:.2f}",
            f"{graph.lists.sizes[graph.nodes[graph.heights > 0]].mean():.1f}",
            f"{path.stat().st_size / len(points) / 1000:.2f}",
            f"{seconds(lambda: verify(points, path, workers=-1)):.1f}" if check and len(points) < 10**6 else "",
        )

    cases = cases or {f"{n:,} uniform, {d}-D": uniform(n, d) for n, d in ((2000, 2), (1000, 3), (60, 4))}
    header = "sites", "build and write, s", "peak so far, GiB", "mean list", "KB a site", "check, s"
    with tempfile.TemporaryDirectory() as temporary:
        table(header, (row(*case) for case in cases.items()))


def degenerate():
    """One core's time for each basis of a sample of the sites, over that on uniform sites."""

    def each_basis(points, count):
        prover, bases = prover_of(np.unique(points, axis=0)), []
        sample = np.random.default_rng(0).integers(0, len(prover.sites), count).tolist()
        return race({"": lambda: bases.append(sum(len(prover.grow(s).fan.bases) for s in sample))}, 2)[""] / bases[0]

    columns = []
    for d, side, count in ((2, 100, 200), (3, 20, 30), (4, 7, 4)):
        random, even = np.random.default_rng(d), uniform(side**d, d)
        grid, directions = np.indices((side,) * d).reshape(d, -1).T, random.normal(size=even.shape)
        directions /= np.linalg.norm(directions, axis=1, keepdims=True)
        plane = random.integers(0, 10**6, (len(even), d - 1))
        cases = {
            "grid": grid,
            "grid × 0.1 in doubles": grid * 0.1,
            "the same, moved by 4.9e6": grid * 0.1 + 4.9e6,
            "sphere": directions,
            "tilted plane": np.column_stack([plane, plane.sum(axis=1)]),
            "spread of 1e12": directions * 10 ** random.uniform(0, 12, (len(even), 1)),
        }
        unit = each_basis(even, count)
        columns.append([f"{unit * 1e6:.1f} µs", *(f"{each_basis(case, count) / unit:.1f}×" for case in cases.values())])
    table(["sites", "2-D", "3-D", "4-D"], zip(["uniform", *cases], *columns, strict=True))


def judging():
    points = uniform(100_000, 2)
    graph, job = GivenLists(as_points(points), Ragged.of(ea.knn(points, k=6)[1])), (mpq(1, 10), mpq(0), Executor())
    found = []
    judge, repair = (
        seconds(lambda: found.extend(Judge(graph, *job).failures())),
        seconds(lambda: Judge(graph, *job).additions()),
    )
    print(f"The 6 nearest of 100,000 sites, at ε = 1/10 and step 0: {len(found):,} fail.")
    print(f"Finding them takes {judge:.1f} s, and repairing them {repair:.1f} s.\n")


def slices():
    def row(name, points):
        index, queries = ea.ClarksonIndex(points, EPS, method="slices"), points[:: len(points) // 60] * 1.2 + 0.01
        tested = max(step.tested for q in queries for step in index.trace(q).steps)
        return name, f"{np.mean(list(map(len, index.lists))):.1f}", max(map(len, index.lists)), tested

    cases = {f"rings of 6, spread 2^{k}": rings(6, k) for k in (10, 20, 40)}
    table(["sites", "mean list", "longest list", "most tested in a scan"], (row(*case) for case in cases.items()))


def pruning():
    prover, sample = prover_of(uniform(2000, 2)), range(8)
    unions = [len(dudley.proposed_union(prover.site(s))) for s in sample]
    pruned, greedy = ([len(choose(prover, s).kept) for s in sample] for choose in (dudley.sliced, Prover.grow))
    print(f"Among 2,000 uniform sites in 2-D, the slices of 8 hold {np.mean(unions):.0f} each on average,")
    print(f"and {np.mean(pruned):.0f} once pruned. Their greedy lists hold {np.mean(greedy):.0f}.\n")


def reweighting():
    n = 20_000
    proof, guesses = reweight(centre_of(uniform(n, 2) - 0.5), 0, np.random.default_rng(0))
    print(f"Reweighting for one site among {n:,} uniform ones in 2-D ends with a list of {len(proof.kept)}.\n")
    table(["guess c", "sample", "rounds", "doublings", "bound on doublings"], guesses)


def methods():
    """One core's time to build by each method."""
    for name, points in (real("pla7397.txt") or {"3,000 uniform, 2-D": uniform(3000, 2)}).items():
        rows, greedy = [], None
        for method in ("greedy", "slices", "reweight"):
            ea.ClarksonIndex(uniform(300, 2), EPS, method=method, workers=1)  # compile first
            began = time.process_time()
            index = ea.ClarksonIndex(points, "1/10", method=method, workers=1)
            spent = time.process_time() - began
            greedy = greedy or spent
            rows.append((method, f"{spent:.1f}", f"{spent / greedy:.0f}×", f"{np.mean([*map(len, index.lists)]):.1f}"))
        table([f"{name}, ε = 1/10", "build, s", "over greedy", "mean list"], rows)


def plots():
    from matplotlib.figure import Figure

    def draw(name, xlabel, ylabel, curves, logarithmic=False):
        """A curve is (label, x, y, the theory's label, its shape). The shape is scaled to meet the last point."""
        figure = Figure((5.2, 3.6), layout="constrained")
        axis = figure.subplots()
        for label, x, y, law, shape in curves:
            (line,) = axis.plot(x, y, "o-", label=label)
            axis.plot(x, shape / shape[-1] * y[-1], "--", color=line.get_color(), alpha=0.6, label=law)
            fitted = f"; fitted exponent {np.polyfit(np.log(x), np.log(y), 1)[0]:.2f}" if logarithmic else ""
            print(f"{ylabel} against {xlabel}, {label}: {dict(zip(x.tolist(), y, strict=True))}{fitted}\n")
        axis.set(xlabel=xlabel, ylabel=ylabel, xscale="log", yscale="log" if logarithmic else "linear")
        axis.legend(frameon=False, fontsize=8)
        FIGURES.mkdir(exist_ok=True)
        figure.savefig(FIGURES / f"clarkson-{name}.png", dpi=100)

    curves = []
    for label, others, inverses in (
        ("centre of a circle", circle(2000), 4 ** np.arange(1, 6)),
        ("centre of a sphere", sphere(6000), 2 ** np.arange(2, 6)),
    ):
        sizes = [len(centre_of(others, mpq(1, int(k))).grow(0).kept) for k in inverses]
        power = (others.shape[1] - 1) / 2
        curves.append((label, inverses, sizes, f"slope (d−1)/2 = {power:g}", inverses**power))
    draw("eps", "1/ε", "list size", curves, logarithmic=True)

    doublings = np.array([2, 5, 10, 20, 30, 40])
    sizes = [len(centre_of(rings(64, top)).grow(0).kept) for top in doublings]
    draw(
        "spread",
        "spread ρ",
        "list size",
        [("centre of rings, ε = 1/2", 2.0**doublings, sizes, "log(ρ/ε)", doublings + 1)],
    )

    counts, queries = 4 ** np.arange(2, 8), uniform(100, 2)
    indexes = [ea.ClarksonIndex(uniform(n, 2), EPS) for n in counts]
    for index in indexes:
        index._walk._has_grid = False  # so that each walk descends the whole skip list, which is what the bound is for
    traces = [[index.trace(q) for q in queries] for index in indexes]
    scans = [round(float(np.mean([len(trace.steps) for trace in row])), 1) for row in traces]
    costs = [round(float(np.mean([trace.cost for trace in row])), 1) for row in traces]
    curves = [
        ("lists scanned × 10", counts, [10 * x for x in scans], "log n", np.log(counts)),
        ("cost: lists and sites tested", counts, costs, "log n · log ρ, with ρ about n", np.log(counts) ** 2),
    ]
    draw("cost", "n", "mean per query", curves)


PARTS = {part.__name__: part for part in (certified, degenerate, judging, slices, pruning, reweighting, methods, plots)}


def main(parts=PARTS, full=None, check=False):
    for d in (2, 3, 4):  # compile first
        ea.ClarksonIndex(uniform(10, d), EPS).query(uniform(10_000, d))
    if full:
        with shown():
            certified(real("pla85900.txt", "bun000.ply") | {"1,000,000 uniform, 2-D": uniform(10**6, 2)}, full, check)
        return
    for name in parts:
        PARTS[name]()


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("parts", nargs="*", help=", ".join(PARTS))
    parser.add_argument("--full", metavar="FOLDER", help="build the large sets, and keep their certificates here")
    parser.add_argument("--verify", action="store_true", help="with --full: check those of the two files too")
    arguments = parser.parse_args()
    main(arguments.parts or PARTS, arguments.full, arguments.verify)
