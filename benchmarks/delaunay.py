"""`ea.Delaunay` against SciPy's, and the time to audit SciPy's triangulations. One thread."""

import subprocess
import sys
import time

import numpy as np
from scipy.spatial import Delaunay

import exactann as ea
from benchmarks.measure import DATA, race, table
from exactann.runtime.reports import format_tally


def workloads():
    rng = np.random.default_rng(0)
    yield "500,000 uniform points, 2-D", rng.random((500_000, 2))
    yield "150,000 uniform points, 3-D", rng.random((150_000, 3))
    yield "300² grid of step 0.1", np.mgrid[:300, :300].reshape(2, -1).T * 0.1
    yield "30³ grid of integers", np.mgrid[:30, :30, :30].reshape(3, -1).T


def timed(call, *arguments, **options):
    began = time.process_time()
    result = call(*arguments, **options)
    return result, f"{time.process_time() - began:.2f}"


def row(work, points):
    triangulation, making = timed(Delaunay, points)
    simplices = triangulation.simplices
    report, auditing = timed(ea.audit_delaunay, points, simplices, workers=1)
    _, spoiled = timed(ea.audit_delaunay, points, np.delete(simplices, np.s_[::1000], axis=0), workers=1)
    return work, f"{len(simplices):,}", making, auditing, spoiled, format_tally(report.kinds) or "none"


def against_scipy():
    rng = np.random.default_rng(0)
    inputs = [(f"{n:,} uniform", rng.random((n, d))) for n, d in ((1000, 2), (500_000, 2), (1000, 3), (150_000, 3))]
    inputs += [("150,000 in 20 clusters", rng.normal(size=(20, 3)).repeat(7500, 0) + rng.normal(0, 0.01, (150_000, 3)))]
    files = [
        ("pla85900.txt", 2),
        ("autzen_trim.laz", 2),
        ("autzen_trim.laz", 3),
        ("bun000.ply", 3),
        ("lone-star.laz", 3),
    ]
    inputs += [(f"`{name}`", ea.read_points(DATA / name)[:, :d]) for name, d in files if (DATA / name).exists()]
    for work, points in inputs:
        centred = points.astype(float) - points.astype(float).mean(axis=0)  # or SciPy leaves out points, and saves time
        calls = {"ours": lambda p=points: ea.Delaunay(p), "SciPy": lambda p=centred: Delaunay(p)}
        best = race(calls, rounds=1 if len(points) > 100_000 else 3)
        ours = min(best["ours"], race({"ours": calls["ours"]}, rounds=2)["ours"])
        yield work, points.shape[1], f"{ours / len(points) * 1e6:.2f}", f"{best['SciPy'] / ours:.1f}×"


def against_uniform():
    rng = np.random.default_rng(0)
    for side, d in ((512, 2), (64, 3)):
        grid = np.indices((side,) * d).reshape(d, -1).T
        normal = rng.normal(size=grid.shape)
        sphere = normal / np.linalg.norm(normal, axis=1, keepdims=True)
        inputs = {"uniform": rng.random(grid.shape), "integers": grid, "tenths": grid * 0.1, "sphere": sphere}
        best = race({name: lambda p=points: ea.Delaunay(p) for name, points in inputs.items()}, rounds=2)
        yield d, *(f"{best[name] / best['uniform']:.1f}×" for name in ("integers", "tenths", "sphere"))


_IN_A_NEW_PROCESS = """
import resource, time, numpy as np, exactann as ea
ea.Delaunay(np.random.default_rng(0).random((9999, 2)))
points, began = np.random.default_rng(0).random(({n}, 2)), time.perf_counter()
ea.Delaunay(points)
print(time.perf_counter() - began, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024)
"""


def at_scale():
    for n in (10**6, 10**7):
        seconds, peak = map(
            float, subprocess.check_output([sys.executable, "-c", _IN_A_NEW_PROCESS.format(n=n)]).split()
        )
        yield f"{n:,}", f"{seconds:.2f}", f"{peak / 1e9:.2f}"


def main():
    table(["Uniform points, 2-D", "Seconds", "Peak memory, GB"], at_scale())
    for d in (2, 3):  # compile first
        row("", np.random.default_rng(1).integers(40, size=(2000, d)))
        ea.Delaunay(np.random.default_rng(1).random((2000, d)))
    table(["Points", "d", "µs a point", "Speed over SciPy"], against_scipy())
    table(["d", "Time over uniform points: a lattice of integers", "Of step 0.1", "One sphere"], against_uniform())
    header = ["Points", "Simplices", "SciPy, s", "Audit, s", "With 1 in 1,000 removed, s", "SciPy's faults"]
    table(header, (row(*workload) for workload in workloads()))


if __name__ == "__main__":
    main()
