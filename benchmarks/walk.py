"""The walks against `KDTree` at the same ε, on one thread: natively, and in a new process that is held to AVX2."""

import os
import pickle
import platform
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from scipy.spatial.transform import Rotation

import exactann as ea
from benchmarks.measure import DATA, race, table

AVX2 = {"NUMBA_CPU_NAME": "haswell", "NUMBA_CPU_FEATURES": "+avx,+avx2,+bmi,+bmi2,+fma,+lzcnt,+popcnt"}
SCATTERED = 200_000


def centred(name, d=3):
    points = ea.read_points(DATA / name).astype(float)[:, :d]
    return np.unique(points - points.mean(axis=0), axis=0)


def circle(n):
    angles = np.arange(n) * 2 * np.pi / n
    return np.column_stack([np.cos(angles), np.sin(angles)])


def scattered(points, scale=1):
    low, high = points.min(axis=0), points.max(axis=0)
    return (low + high) / 2 + scale * (high - low) * np.random.default_rng(0).uniform(-0.5, 0.5, (SCATTERED, len(low)))


def field(points, side):
    axes = np.linspace(points.min(axis=0), points.max(axis=0), side).T
    return np.stack(np.meshgrid(*axes, indexing="ij"), axis=-1).reshape(-1, len(axes))


def near(points, noise):
    rng = np.random.default_rng(1)
    return rng.choice(points, SCATTERED) + rng.normal(0, noise, (SCATTERED, points.shape[1]))


# A job is its name, its queries, and the queries whose answers are its starts, or None.


def scan_jobs(points):
    def turned(degrees):
        return Rotation.from_rotvec(np.radians(degrees) * np.array([0.6, 0, 0.8])).apply(points)

    for degrees in (1, 10, 30):
        yield f"turned by {degrees}°, from the last round", turned(degrees), turned(degrees * 1.05)
    yield "turned by 10°", turned(10), None
    yield "distance field, 100³", field(points, 100), None
    yield "scattered", scattered(points), None


def plane_jobs(points):
    yield "raster, 1000²", field(points, 1000), None
    yield "scattered", scattered(points), None


def one_job(name, make, *arguments):
    return lambda points: [(name, make(points, *arguments), None)]


def cases():
    """For each table: its title, and for each set of sites their name, points, ε and jobs."""
    rng = np.random.default_rng(2)
    uniform = rng.random((100_000, 2))
    clusters = rng.random((20, 3)).repeat(5000, axis=0) + rng.normal(0, 1e-3, (100_000, 3))
    exact = [("100,000 uniform, 2-D", uniform, 0, plane_jobs)]
    rough = [("20,000 on a circle", circle(20_000), "1/1000", one_job("near the centre", near_centre))]
    others = [("100,000 uniform, 3-D", rng.random((100_000, 3)), 0, one_job("scattered", scattered))]
    hard = [
        ("100,000 in 20 clusters, 3-D", clusters, 0, one_job("near the sites", near, 1e-4)),
        ("100,000 uniform, 2-D", uniform, 0, one_job("in a box 1,000 times as wide", scattered, 1000)),
        ("300² lattice", np.indices((300, 300)).reshape(2, -1).T, 0, one_job("ties, at half steps", field, 599)),
    ]
    if DATA.is_dir():
        bunny, chip = centred("bun000.ply"), centred("pla85900.txt", 2)
        exact[:0] = [
            ("`bun000.ply`", bunny, 0, scan_jobs),
            ("`autzen_trim.laz`", centred("autzen_trim.laz"), 0, scan_jobs),
            ("`pla85900.txt`", chip, 0, plane_jobs),
        ]
        rough[:0] = [("`pla85900.txt`", chip, "1/2", plane_jobs), ("¼ of `bun000.ply`", bunny[::4], "1/2", scan_jobs)]
        others += [
            ("`lone-star.laz`", centred("lone-star.laz"), 0, one_job("near the sites", near, 0.05)),
            ("`kitten.xyz`", centred("kitten.xyz"), 0, one_job("scattered", scattered)),
            ("`pla7397.txt`", centred("pla7397.txt", 2), "1/10", one_job("scattered", scattered)),
        ]
    return {
        "DelaunayWalk": exact,
        "ClarksonIndex": rough,
        "Inputs that the walk was not tuned on": others,
        "Hard inputs": hard,
    }


def near_centre(_points):
    return np.random.default_rng(3).normal(0, 1e-3, (2000, 2))


def built(points, eps):
    """The index, and the seconds that it takes to be ready, on every core."""
    began = time.perf_counter()
    index = ea.ClarksonIndex(points, eps) if eps else ea.DelaunayWalk(points)
    index.query(points[:1000])  # the first large query packs the lists and fills the grid
    return index, time.perf_counter() - began


def times(index, points, jobs):
    """For each job, the seconds for one query by the walk and by the tree."""
    tree, found = ea.KDTree(points), {}
    for name, queries, earlier in jobs(points):
        start = None if earlier is None else index.query(earlier)[1]
        calls = {
            "walk": lambda q=queries, start=start: index.query(q, start=start),
            "tree": lambda q=queries: tree.query(q, eps=index.eps),
        }
        best = race(calls, rounds=3 if len(queries) > 100_000 else 7)
        found[name] = best["walk"] / len(queries), best["tree"] / len(queries)
    return found


def one_at_a_time(index, points):
    """Each query of a slow track starts at the answer before it."""
    tree, track = ea.KDTree(points), list(np.linspace(points.min(axis=0), points.max(axis=0), 5000))

    def walk():
        start = 0
        for q in track:
            start = index.query(q, start=start)[1]

    best = race({"walk": walk, "tree": lambda: [tree.query(q)[1] for q in track]})
    return best["walk"] / len(track), best["tree"] / len(track)


def measure(indexes):
    """Each row's times, by its table, its sites and its job."""
    rows = {}
    for title, sets in cases().items():
        for name, points, _, jobs in sets:
            index = indexes[title, name]
            rows |= {(title, name, job): both for job, both in times(index, points, jobs).items()}
            if title == "DelaunayWalk":
                rows["One query a call", name, "a track, with `start`"] = one_at_a_time(index, points)
    return rows


def measure_with_avx2(indexes):
    if platform.machine() != "x86_64":
        return {}
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "indexes.pickle")
        path.write_bytes(pickle.dumps(indexes))
        subprocess.run([sys.executable, "-m", "benchmarks.walk", path], env=os.environ | AVX2, check=True)
        return pickle.loads(path.read_bytes())


def main():
    for d in (2, 3):  # compile first
        for eps in (0, 1):
            built(np.random.default_rng(0).random((1000 if not eps else 70, d)), eps)
    indexes, builds = {}, {}
    for title, sets in cases().items():
        for name, points, eps, _ in sets:
            indexes[title, name], builds[title, name] = built(points, eps)
    native, avx2 = measure(indexes), measure_with_avx2(indexes)

    def speed(rows, key):
        return f"{rows[key][1] / rows[key][0]:.1f}×" if rows else ""

    def row(key):
        title, name, job = key
        index, (walk, tree) = indexes.get((title, name)), native[key]
        cells = [name, job, f"{walk * 1e9:,.0f}", speed(native, key), speed(avx2, key)]
        if index is None:
            return cells
        repaid = f"{builds[title, name] / index.n / (tree - walk):,.0f}" if tree > walk else "never"
        return [*cells, index.eps, f"{builds[title, name] / index.n * 1e6:,.1f}", repaid]

    for title in dict.fromkeys(key[0] for key in native):
        keys = [key for key in native if key[0] == title]
        header = ["Sites", "Queries", "ns", "Speed over `KDTree`", "With AVX2", "ε", "Build, µs a site"]
        print(f"{title}:\n")
        table([*header, "Repaid after, queries a site"][: len(row(keys[0]))], map(row, keys))
        means = [
            statistics.geometric_mean(rows[key][1] / rows[key][0] for key in keys) for rows in (native, avx2) if rows
        ]
        print("Geometric mean: " + ", and with AVX2 ".join(f"{mean:.2f}×" for mean in means) + ".\n")


if __name__ == "__main__":
    if len(sys.argv) > 1:  # the process that is held to AVX2: it replaces the file of indexes with its times
        path = Path(sys.argv[1])
        path.write_bytes(pickle.dumps(measure(pickle.loads(path.read_bytes()))))
    else:
        main()
