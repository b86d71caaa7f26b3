import math
import os
import subprocess
import sys
from fractions import Fraction

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from exactann.arithmetic.numbers import rational
from exactann.files.decimals import Numbers, format_distances, scan
from tests.brute import rows


@given(st.lists(st.from_regex(r"[+-]?[0-9]{1,21}(\.[0-9]{0,21})?([eE][+-]?[0-9]{1,2})?", fullmatch=True), min_size=1))
def test_decimals_are_what_fraction_makes_of_them(cells):
    numbers = Numbers()
    numbers.extend(cells, str)
    assert rows(numbers.points(1)) == [[Fraction(cell)] for cell in cells]


@given(st.lists(st.text("0019+-.eE \0é", max_size=7), min_size=1))
def test_the_scan_takes_only_numbers(cells):
    for cell, negative, digits, exponent, done in zip(cells, *scan(cells), strict=True):
        if done:
            assert rational(cell) == (-1 if negative else 1) * int(digits) * Fraction(10) ** int(exponent)


def formatted(values):
    return [bytes(row[row != 0]).decode() for row in format_distances(np.array(values, float))]


def test_a_distance_reads_back_and_is_never_written_too_small():
    rng = np.random.default_rng(0)
    edges = [math.nextafter(base**e, to) for base in (2.0, 10.0) for e in range(-20, 55) for to in (0, base**e, 1e99)]
    values = [*(10 ** rng.uniform(-7, 17, 3000)), *(10 ** rng.uniform(-323, 308, 300)), *edges, 5e-324, -0.1, -0.3]
    for value, text in zip(values, formatted(values), strict=True):
        assert float(text) == value
        assert Fraction(text) >= Fraction(value)


def test_short_distances_stay_short():
    expected = ["0.0", "5.0", "0.5", "1200.0", "0.3", "0.10000000000000001", "0.0009765625", "inf"]
    assert formatted([0, 5, 0.5, 1200, 0.3, 0.1, 2**-10, math.inf]) == expected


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
