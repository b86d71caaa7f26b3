"""The proved checker beside the Python checker, in CPU seconds on one core.

python -m benchmarks.proved                           builds some small certificates, and checks them
python -m benchmarks.proved POINTS CERTIFICATE [K]    checks yours; with K, only the middle one of K shards

The Python checker is given its points in memory. The proved checker's time includes reading them, and parsing every
record even for one shard. So a small shard understates its speed.
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

import exactann as ea
from benchmarks.measure import DATA, table
from exactann.checker import verify
from exactann.points.intake import as_points

PROGRAM = Path(__file__).parents[1] / "proofs" / "coq" / "_build" / "exactann-check"
HEADER = ["Points", "Sites checked", "File, MB", "Python, s", "Proved, s", "Ratio"]


def cpu_seconds(call):
    """Of this process and its children."""
    began = sum(os.times()[:4])
    call()
    return sum(os.times()[:4]) - began


def row(name, points, certificate, folder, shards=1):
    exact, plain, part = as_points(points).rationals(), Path(folder, "points.txt"), (shards + 1) // 2
    plain.write_text("".join(",".join(map(str, point)) + "\n" for point in exact))
    command = [PROGRAM, plain, certificate, "--shard", f"{part}/{shards}"]
    python = cpu_seconds(lambda: verify(exact, certificate, shard=(part, shards), workers=1))
    proved = cpu_seconds(lambda: subprocess.run(command, check=True, stdout=subprocess.DEVNULL))
    sites = len(exact) * part // shards - len(exact) * (part - 1) // shards
    megabytes = os.path.getsize(certificate) / 1e6
    return name, f"{sites:,}", f"{megabytes:.1f}", f"{python:.2f}", f"{proved:.2f}", f"{python / proved:.1f}"


def built(folder):
    rng = np.random.default_rng(0)
    cases = {f"uniform {d}-D": rng.random((n, d)) for d, n in ((2, 3000), (3, 400), (4, 40))}
    if DATA.is_dir():
        cases["pla85900.txt, first 3,000"] = ea.read_points(DATA / "pla85900.txt")[:3000]
        cases["bun000.ply, first 500"] = ea.read_points(DATA / "bun000.ply")[:500]
    certificate = Path(folder, "proof.cert")
    for name, points in cases.items():
        ea.ClarksonIndex(points, "1/2").certificate().save(certificate)
        yield row(name, points, certificate, folder)


def main(points=None, certificate=None, shards=1):
    if not PROGRAM.exists():
        print("Skipped: exactann-check is not built. It needs Coq, and `make -C proofs/coq`.\n")
        return
    with tempfile.TemporaryDirectory() as folder:
        if points is None:
            table(HEADER, built(folder))
        else:
            table(HEADER, [row(Path(points).name, ea.read_points(points), certificate, folder, int(shards))])


if __name__ == "__main__":
    main(*sys.argv[1:])
