import math
import os
import subprocess
import sys
from fractions import Fraction

import numpy as np

from exactann.files.tables.decimals import format_distances


def spelled(values):
    return [bytes(row[row != 0]).decode() for row in format_distances(np.array(values, float))]


def test_a_distance_reads_back_and_is_never_spelled_too_small():
    rng = np.random.default_rng(0)
    edges = [math.nextafter(base**e, to) for base in (2.0, 10.0) for e in range(-20, 55) for to in (0, base**e, 1e99)]
    values = [*(10 ** rng.uniform(-7, 17, 3000)), *(10 ** rng.uniform(-323, 308, 300)), *edges, 5e-324, -0.1, -0.3]
    for value, text in zip(values, spelled(values), strict=True):
        assert float(text) == value
        assert Fraction(text) >= Fraction(value)


def test_short_distances_stay_short():
    expected = ["0.0", "5.0", "0.5", "1200.0", "0.3", "0.10000000000000001", "0.0009765625", "inf"]
    assert spelled([0, 5, 0.5, 1200, 0.3, 0.1, 2**-10, math.inf]) == expected


def test_a_small_table_is_read_and_its_answer_written_without_compiling(tmp_path):
    (tmp_path / "a.csv").write_text("x,y\n0.1,2\n3,4.5\n")
    program = f"""
import sys, numpy as np
from numba.core import event
from exactann.files import read, write
with event.install_recorder("numba:compile") as recorder:
    points = read.read_points({str(tmp_path / "a.csv")!r})
    write.write_knn(sys.stdout.buffer, np.array([[0.1]]), np.array([[1]]), points)
sys.exit(len(recorder.buffer))
"""
    empty_cache = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}
    done = subprocess.run([sys.executable, "-c", program], env=empty_cache, capture_output=True, text=True)
    assert (done.returncode, done.stdout.split()[1:]) == (0, ["0,0,1,0.10000000000000001"])
