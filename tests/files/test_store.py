import errno
import os
import subprocess
import sys
from decimal import Decimal
from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest
from gmpy2 import mpq

import exactann as ea
from exactann.files.store import VERSION
from tests import brute

POINTS = {
    "floats": np.array([[0.1, 1e300], [5e-324, -2]]),
    "tiny floats": np.array([[1e-300, 0], [3e-301, 1e-299]]),
    "int64": np.array([[2**63 - 1, 0], [-(2**63), 2**53 + 1]]),
    "long doubles": np.array([[1, 2], [3, 4]], np.longdouble) / 3,
    "decimals": [[Decimal("0.1"), Decimal("-2.25")], [Decimal("1e-30"), 7]],
    "fractions": [[Fraction(-1, 3**200), 10**5000], [Fraction(2, 7), 0]],
    "a lattice": ea.Points(np.array([[1, 2], [3, 5]], np.int32), mpq(0.01), (mpq(-515400.1), mpq(0))),
    "none": np.empty((0, 2)),
}


@pytest.fixture
def stored(tmp_path):
    ea.save(ea.KDTree([[0, "1/3"], [2, 5]]), tmp_path / "a.index")
    return tmp_path / "a.index"


@pytest.mark.parametrize("name", POINTS)
def test_exact_values_survive(tmp_path, name):
    ea.save(ea.KDTree(POINTS[name]), tmp_path / "a.index")
    tree = ea.load(tmp_path / "a.index")
    assert type(tree) is ea.KDTree
    assert brute.rows(tree.data) == brute.rows(POINTS[name])
    brute.assert_neighbours(tree.query([[1, 1]], 2), brute.ranked(POINTS[name], [[1, 1]]), 2, tree.n)


def test_format_version_2_keeps_the_metric_and_the_gaps():
    """It holds (0, 0), (1/3, 1), (9, 9) and (5, 5) in a box of 10 by 7.5, with the first and the last deleted."""
    tree = ea.load(Path(__file__).parents[1] / "stored" / "2-kdtree.index")
    assert (tree.metric, tree.boxsize.tolist()) == ("manhattan", [10, 7.5])
    assert tree.deleted.tolist() == [True, False, False, True]
    assert brute.rows(tree.data[1:3]) == [[Fraction(1, 3), 1], [9, 9]]
    assert tree.insert([0, 0]) == 4


@pytest.mark.parametrize("indices", [[1, 1], [2, 1], [-1, 0], [0, 4], [0], [0.0, 1.0]])
def test_stored_indices_must_rise_below_n(indices):
    with pytest.raises(ValueError, match="indices"):
        ea.KDTree._restore(ea.Points(np.eye(2)), {"n": 4, "indices": np.array(indices)})


def test_every_cut_and_every_altered_byte_is_refused(stored):
    whole = stored.read_bytes()
    cuts = [whole[:size] for size in range(len(whole))]
    flips = [whole[:i] + bytes([whole[i] ^ 1]) + whole[i + 1 :] for i in range(len(whole))]
    for damaged in (*cuts, *flips, whole + b"\n"):
        stored.write_bytes(damaged)
        with pytest.raises(ValueError, match=r"a\.index: .*(empty|not a stored index|cut short or altered|newer)"):
            ea.load(stored)


def test_a_newer_file_asks_for_an_upgrade(stored):
    stored.write_bytes(stored.read_bytes().replace(b"index %d" % VERSION, b"index %d" % (VERSION + 1), 1))
    with pytest.raises(ValueError, match=r"newer.*upgrade"):
        ea.load(stored)


def test_a_full_disk_leaves_the_old_file_whole(stored, monkeypatch):
    def full(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    before = stored.read_bytes()
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(OSError, match=r"a\.index"):
        ea.save(ea.KDTree([[9, 9]]), stored)
    assert stored.read_bytes() == before
    assert list(stored.parent.iterdir()) == [stored]


def test_a_kill_leaves_the_old_file_whole(stored):
    before = stored.read_bytes()
    program = f"""
import os, numpy, exactann
numpy.lib.format.write_array = lambda *_, **__: os._exit(9)
exactann.save(exactann.KDTree([[9, 9]]), {str(stored)!r})"""
    assert subprocess.run([sys.executable, "-c", program]).returncode == 9
    assert stored.read_bytes() == before
