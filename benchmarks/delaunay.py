"""The time to audit SciPy's Delaunay triangulations, beside SciPy's time to make them. One thread."""

import time

import numpy as np
from scipy.spatial import Delaunay

import exactann as ea
from benchmarks.measure import table
from exactann.oracle.words import spelled_tally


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
    return work, f"{len(simplices):,}", making, auditing, spoiled, spelled_tally(report.kinds) or "none"


def main():
    for d in (2, 3):  # compile first
        row("", np.random.default_rng(1).integers(40, size=(2000, d)))
    header = ["Points", "Simplices", "SciPy, s", "Audit, s", "With 1 in 1,000 removed, s", "SciPy's faults"]
    table(header, (row(*workload) for workload in workloads()))


if __name__ == "__main__":
    main()
