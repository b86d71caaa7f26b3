"""The tree on inputs that people really bring, beside its own time on a clean twin of each."""

import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

import exactann as ea
from benchmarks.measure import DATA, race, table

SIZES = (20_000, 200_000)
rng = np.random.default_rng(0)


def read_back(cells):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "points.csv")
        path.write_text("x,y,z\n" + "\n".join(map(",".join, cells.tolist())))
        return ea.read_points(path)


def spelled(points, form):
    return np.frompyfunc(form.__mod__, 1, 1)(points)


def changed(array, cells, value):
    array = array.copy()
    array[cells] = value
    return array


def cases(n):
    """Each is a name, the (sites, queries), those of its twin, and perhaps an eps."""
    points = rng.random((n, 3)) * 100
    cells = spelled(points, "%.3f")
    clean = [read_back(cells)] * 2
    for cell in ("1e30", "-3.4028235e38", "6.123233995736766e-17"):
        yield f"CSV with one cell of {cell}", [read_back(changed(cells, (77, 2), cell))] * 2, clean
    some = rng.random(n) < 0.05
    yield "CSV with z = -3.4028235e38 in 5% of rows", [read_back(changed(cells, (some, 2), "-3.4028235e38"))] * 2, clean
    copies = changed(points, rng.random(n) < 0.9, points[0])
    yield "CSV of 17 digits, 90% copies", *([read_back(spelled(copies, form))] * 2 for form in ("%r", "%.3f"))
    grid = np.indices([round(n ** (1 / 3))] * 3).reshape(3, -1).T * 0.1
    tenths = [read_back(spelled(grid, "%.1f"))] * 2
    yield "Grid times 0.1, by `repr`", [read_back(spelled(grid, "%r"))] * 2, tenths
    saved = [read_back(spelled(grid, "%.18e"))] * 2
    yield "Grid times 0.1, by `savetxt`", saved, tenths
    yield "The same with eps = 1", saved, tenths, 1
    for nodata in (-3.4e38, 1.79e308):
        holed = changed(points, (some, 2), nodata)
        yield f"z = {nodata} in 5% of sites and of queries", (holed, holed), (points, points)
        yield f"z = {nodata} in 5% of queries alone", (points, holed), (points, points)
    stamps = pd.DataFrame(points, columns=list("xyt"))
    stamps["t"] = 1_700_000_000_000_000_000 + rng.integers(100, size=n)
    floats = stamps.assign(t=stamps.t - stamps.t.min()).astype(float)
    yield "A frame of nanosecond stamps beside floats", (stamps, stamps), (floats, floats)
    if DATA.is_dir():
        lidar = ea.read_points(DATA / "lone-star.laz")[:n]
        yield "Lidar asked for its own points as doubles", (lidar, np.asarray(lidar, float)), (lidar, lidar)
        moved = ea.Points(lidar.values - 4000, lidar.scale, tuple(x + 4000 * lidar.scale for x in lidar.offset))
        yield "Lidar asked for its own points at another offset", (lidar, moved), (lidar, lidar)


def ratios(awkward, clean, eps=0):
    def ratio(calls):
        calls[0]()
        times = race(dict(enumerate(calls)), 3)
        return f"{times[0] / times[1]:.1f}"

    pairs = [(ea.KDTree(sites), queries) for sites, queries in (awkward, clean)]
    searches = [ratio([partial(tree.query, queries, k, eps) for tree, queries in pairs]) for k in (1, 10)]
    return " / ".join([ratio([partial(ea.KDTree, sites) for sites, _ in (awkward, clean)]), *searches])


def gathering():
    lidar = ea.read_points(DATA / "autzen_trim.laz")
    indices, doubles = ea.knn(lidar, k=16).indices, np.asarray(lidar, float)
    calls = {
        "`doubles[indices]`, for comparison": lambda: doubles[indices],
        "`points[indices]`": lambda: lidar[indices],
        "`np.asarray(points[indices], float)`": lambda: np.asarray(lidar[indices], float),
        "`np.asarray(points, float)`": lambda: np.asarray(lidar, float),
    }
    return [(name, f"{seconds * 1000:.1f}") for name, seconds in race(calls).items()]


def main():
    columns = [{name: ratios(*case) for name, *case in cases(n)} for n in SIZES]
    rows = [(name, *(column[name] for column in columns)) for name in columns[0]]
    table(["Time over the twin's: build / k = 1 / k = 10", *(f"{n:,} points" for n in SIZES)], rows)
    if DATA.is_dir():
        table(["autzen_trim.laz, k = 16", "Milliseconds"], gathering())


if __name__ == "__main__":
    main()
