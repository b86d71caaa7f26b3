"""Clarkson's structure: building, checking and querying, on uniform and real sites; and its growth beside the theory.

python -m benchmarks.clarkson [uniform] [real] [hard] [reweighting] [plots]
"""

import os
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from gmpy2 import mpq
from joblib import Parallel, delayed

import exactann as ea
from benchmarks.measure import DATA, FIGURES, race, table
from exactann.checker import verify
from exactann.clarkson.prover import Prover
from exactann.clarkson.reweight import reweight
from exactann.clarkson.sites import Sites
from exactann.points.intake import as_points

EPS = "1/2"


def uniform(n, d):
    return np.random.default_rng(n + d).random((n, d))


def centre_of(others, eps=EPS):
    """The origin as a site among others."""
    points = as_points(np.vstack([np.zeros(others.shape[1]), others]))
    return Prover(Sites(points, np.arange(len(points))), mpq(eps), mpq(eps) / 2)


def circle(n):
    angles = np.arange(n) * 2 * np.pi / n
    return np.column_stack([np.cos(angles), np.sin(angles)])


def sphere(n):
    """Evenly spread, along a spiral."""
    heights, angles = (2 * np.arange(n) + 1) / n - 1, np.arange(n) * np.pi * (3 - 5**0.5)
    return np.column_stack([np.sqrt(1 - heights**2) * [np.cos(angles), np.sin(angles)][k] for k in (0, 1)] + [heights])


def check_seconds(points, path):
    began = time.process_time()
    verify(points, path)
    return time.process_time() - began


def certified(cases):
    """Build each on all cores, and time its queries; then check the certificates, each on one core."""
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        paths = [Path(folder, f"{i}.json") for i in range(len(cases))]
        for (name, points), path in zip(cases.items(), paths, strict=True):
            began, used = time.perf_counter(), sum(os.times()[:4])
            index = ea.ClarksonIndex(points, EPS)
            index.certificate().save(path)
            build, cpu = time.perf_counter() - began, sum(os.times()[:4]) - used
            tree, floats = ea.KDTree(points), points.astype(float)
            queries = np.random.default_rng(0).uniform(floats.min(axis=0), floats.max(axis=0), (100_000, index.m))
            times = race(
                {"walk": lambda i=index, q=queries: i.query(q), "tree": lambda t=tree, q=queries: t.query(q)}, 3
            )
            size, megabytes = np.mean([len(members) for members in index.lists]), path.stat().st_size / 1e6
            rows.append(
                (name, build, f"{cpu:.1f}", f"{size:.1f}", f"{megabytes:.1f}", f"{times['walk'] / times['tree']:.1f}×")
            )
            print(f"built {name} in {build:.1f} s ({cpu:.1f} s of CPU)", file=sys.stderr, flush=True)
        checks = Parallel(-1)(delayed(check_seconds)(*job) for job in zip(cases.values(), paths, strict=True))
    table(
        [
            "sites",
            "build and certify, s",
            "its CPU, s",
            "mean list",
            "certificate, MB",
            "queries / KDTree",
            "check, s",
            "check / build",
        ],
        [
            (name, f"{build:.1f}", *rest, f"{check:.1f}", f"{check / build:.1f}×")
            for (name, build, *rest), check in zip(rows, checks, strict=True)
        ],
    )
    return {name: build for name, build, *_ in rows}


def uniform_cases():
    return {f"{n:,} uniform, {d}-D": uniform(n, d) for n, d in ((1000, 3), (2000, 2), (200, 2))}


def hard_cases():
    rng = np.random.default_rng(0)
    spread = {d: rng.normal(size=(40, d)) * 10 ** rng.uniform(0, 12, (40, 1)) for d in (2, 3)}
    return {"60 uniform, 4-D": uniform(60, 4)} | {f"40 of spread 1e12, {d}-D": spread[d] for d in spread}


def real_cases():
    if not DATA.is_dir():
        print("The real sites are skipped: they are not in ../shared/data.\n")
        return {}
    return {
        "bun000.ply, first 2,000": ea.read_points(DATA / "bun000.ply")[:2000],
        "pla7397.txt": ea.read_points(DATA / "pla7397.txt"),
    }


def reweighting():
    n = 20_000
    proof, guesses = reweight(centre_of(uniform(n, 2) - 0.5), 0, np.random.default_rng(0))
    print(f"Reweighting for one site among {n:,} uniform ones in 2-D ends with a list of {len(proof.kept)}.\n")
    table(["guess c", "sample", "rounds", "doublings", "bound on doublings"], guesses)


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
    rings = [np.vstack([circle(64) * 2.0**k for k in range(top + 1)]) for top in doublings]
    sizes = [len(centre_of(others).grow(0).kept) for others in rings]
    draw(
        "spread",
        "spread ρ",
        "list size",
        [("centre of rings, ε = 1/2", 2.0**doublings, sizes, "log(ρ/ε)", doublings + 1)],
    )

    counts, queries = 4 ** np.arange(2, 6), uniform(300, 2)
    indexes = [ea.ClarksonIndex(uniform(n, 2), EPS) for n in counts]
    traces = [[index.trace(q) for q in queries] for index in indexes]
    scans = [round(float(np.mean([len(trace.steps) for trace in row])), 1) for row in traces]
    costs = [round(float(np.mean([trace.cost for trace in row])), 1) for row in traces]
    curves = [
        ("lists scanned × 10", counts, [10 * x for x in scans], "log n", np.log(counts)),
        ("cost: lists and sites tested", counts, costs, "log n · log ρ, with ρ about n", np.log(counts) ** 2),
    ]
    draw("cost", "n", "mean per query", curves)


def main(parts=("uniform", "real", "hard", "reweighting", "plots")):
    for d in (2, 3, 4):  # compile first
        ea.ClarksonIndex(uniform(10, d), EPS).query([0] * d)
    kinds = {"real": real_cases, "uniform": uniform_cases, "hard": hard_cases}
    cases = {name: points for kind in kinds if kind in parts for name, points in kinds[kind]().items()}
    builds = certified(cases) if cases else {}
    if "uniform" in parts:
        print(
            f"Ten times the sites take {builds['2,000 uniform, 2-D'] / builds['200 uniform, 2-D']:.1f} times as long.\n"
        )
    if "reweighting" in parts:
        reweighting()
    if "plots" in parts:
        plots()


if __name__ == "__main__":
    main(*[sys.argv[1:]] if sys.argv[1:] else [])
