"""Reading tables that people really bring, beside a clean twin and NumPy's `loadtxt`, which rounds; and writing CSV."""

import io
import tempfile
from functools import partial
from pathlib import Path

import numpy as np

import exactann as ea
from benchmarks.measure import race, table
from exactann.files.write import write_knn

ROWS = 200_000
ODD_CELLS = ("1e30", "-3.4028235e38", "1.7976931348623157e308", "6.123233995736766e-17", f"{-3.4028235e38:f}")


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


def main():
    with tempfile.TemporaryDirectory() as folder:
        header = [f"Reading {ROWS:,} × 3", "Seconds", "Time over the first row's", "Time over `loadtxt`'s"]
        table(header, reading(Path(folder, "points.csv")))
    table(["Writing", "Seconds", "Speed over `savetxt`"], [writing()])


if __name__ == "__main__":
    main()
