"""Reading tables beside NumPy's `loadtxt`, which rounds; writing CSV; and a join beside pandas and pykdtree."""

import io
import os
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

import exactann as ea
from benchmarks.measure import race, table
from exactann.files.write import write_knn

ROWS = 200_000
ODD_CELLS = ("1e30", "-3.4028235e38", "1.7976931348623157e308", "6.123233995736766e-17", f"{-3.4028235e38:f}")
QUERIES, AIRPORTS = 1_000_000, 30_000

# What a careful user would write: chords of the unit sphere stand for arcs.
JOIN_SCRIPT = """
import sys
import numpy as np, pandas as pd
from pykdtree.kdtree import KDTree

def read(path, id):
    columns = [id, "lat", "lon"]
    if path.endswith(".parquet"):
        return pd.read_parquet(path, columns=columns).dropna()
    return pd.read_csv(path, usecols=columns, dtype={id: str}).dropna()

def on_sphere(frame):
    lat, lon = np.radians(frame.lat.to_numpy()), np.radians(frame.lon.to_numpy())
    return np.column_stack([np.cos(lat) * np.cos(lon), np.cos(lat) * np.sin(lon), np.sin(lat)])

earth = 6_371_008.8
airports, customers = read(sys.argv[1], "icao"), read(sys.argv[2], "customer")
bound = 2 * np.sin(50_000 / earth / 2)
chords, indices = KDTree(on_sphere(airports)).query(on_sphere(customers), distance_upper_bound=bound)
found = np.isfinite(chords)
pd.DataFrame({
    "query": customers.index[found], "rank": 0, "index": indices[found],
    "distance": 2 * earth * np.arcsin(chords[found] / 2),
    "id": airports.icao.array[indices[found]], "query_id": customers.customer.array[found],
}).to_csv(sys.argv[3], index=False)
"""

# A child starts with its parent's peak of memory, so a small process stands between.
MEASURER = """
import resource, subprocess, sys, time
began = time.perf_counter()
subprocess.run(sys.argv[1:], check=True)
used = resource.getrusage(resource.RUSAGE_CHILDREN)
print(time.perf_counter() - began, used.ru_utime + used.ru_stime, used.ru_maxrss / 1024)
"""


def tables():
    points = np.random.default_rng(0).random((ROWS, 3)) * 1000

    def spelled(spell):
        return [",".join(map(spell, row)) for row in points.tolist()]

    clean = spelled("{:.3f}".format)
    yield "Three decimals", clean
    for cell in ODD_CELLS:
        name = f"`{cell}`" if len(cell) < 30 else f"{len(cell)} characters"
        yield f"One cell of {name}", [*clean[:1000], f"1.5,2.5,{cell}", *clean[1001:]]
    yield "`repr`", spelled(repr)
    yield "`%.18e`", spelled("{:.18e}".format)


def reading(path):
    clean = None
    for name, lines in tables():
        path.write_text("x,y,z\n" + "\n".join(lines))
        calls = {"ours": partial(ea.read_points, path), "numpy": partial(np.loadtxt, path, delimiter=",", skiprows=1)}
        best = race(calls, rounds=2)
        clean = clean or best["ours"]
        yield name, f"{best['ours']:.2f}", f"{best['ours'] / clean:.1f}×", f"{best['ours'] / best['numpy']:.1f}×"


def writing():
    distances = np.random.default_rng(0).random((ROWS, 1))
    indices = np.arange(ROWS)[:, None]
    rows = np.hstack([indices, 0 * indices, indices, distances])
    best = race(
        {
            "ours": lambda: write_knn(io.BytesIO(), distances, indices, range(ROWS)),
            "numpy": lambda: np.savetxt(io.BytesIO(), rows, "%d,%d,%d,%.17g"),
        },
        rounds=2,
    )
    return f"{ROWS:,} neighbours as CSV", f"{best['ours']:.3f}", f"{best['numpy'] / best['ours']:.1f}×"


def places(n, id, seed):
    """In a region of the size of the United States, so that most queries have an airport within 50 km."""
    rng = np.random.default_rng(seed)
    angles = {"lat": rng.uniform(25, 49, n).round(6), "lon": rng.uniform(-125, -67, n).round(6)}
    return pd.DataFrame({id: [f"{i:07}" for i in range(n)], **angles})


def seconds_and_megabytes(*arguments):
    """Seconds, processor seconds and peak MB of a new Python process."""
    command = [sys.executable, "-c", MEASURER, sys.executable, *map(os.fspath, arguments)]
    return list(map(float, subprocess.run(command, capture_output=True, check=True).stdout.split()))


def joining(folder):
    airports, ours, theirs = (folder / name for name in ("airports.csv", "ours.csv", "theirs.csv"))
    places(AIRPORTS, "icao", 0).to_csv(airports, index=False)
    customers = places(QUERIES, "customer", 1)
    customers.loc[::1000, "lat"] = np.nan
    customers.to_parquet(folder / "customers.parquet")
    customers.to_csv(folder / "customers.csv", index=False)
    options = ["-r", "50km", "--id", "icao", "--query-id", "customer", "--skip-missing", "-o", ours]
    for queries in (folder / "customers.parquet", folder / "customers.csv"):
        command = ["-m", "exactann", "knn", airports, queries, *options]
        script = ["-c", JOIN_SCRIPT, airports, queries, theirs]
        runs = [[seconds_and_megabytes(*words) for words in (command, script)] for _ in range(2)]  # the first compiles
        pairs = [pd.read_csv(path, usecols=["id", "query_id"], dtype=str) for path in (ours, theirs)]
        assert pairs[0].equals(pairs[1])
        best = np.min(runs, axis=0)
        yield f"`{queries.suffix}`", *(f"{a:.3g} against {b:.3g}" for a, b in best.T)


def own_neighbours():
    """Each of 10 million points asks for its 8 nearest others. pykdtree is asked for 9, and leaves the point in."""
    points = "import numpy as np; x = np.random.default_rng(0).random((10**7, 3))"
    jobs = (
        "import exactann as ea; ea.knn(x, k=8)",
        "from pykdtree.kdtree import KDTree; KDTree(x).query(x, 9)",
    )
    seconds_and_megabytes("-c", f"{points}[:100_000]; {jobs[0]}")  # this may compile
    both = np.array([seconds_and_megabytes("-c", f"{points}; {job}") for job in jobs])
    yield "`ea.knn(points, k=8)`", *(f"{a:,.4g} against {b:,.4g}" for a, b in both.T)


def main():
    with tempfile.TemporaryDirectory() as folder:
        header = [f"Reading {ROWS:,} × 3", "Seconds", "Time over the first row's", "Time over `loadtxt`'s"]
        table(header, reading(Path(folder, "points.csv")))
    table(["Writing", "Seconds", "Speed over `savetxt`"], [writing()])
    with tempfile.TemporaryDirectory() as folder:
        table([f"Joining {QUERIES:,} queries", "Seconds", "Processor seconds", "Peak MB"], joining(Path(folder)))
    table(["10M uniform 3-D points", "Seconds", "Processor seconds", "Peak MB"], own_neighbours())


if __name__ == "__main__":
    main()
