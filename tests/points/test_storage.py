"""Numbers of several kinds are stored side by side with no value changed, and with no Python number for each."""

from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
from gmpy2 import mpq

import exactann as ea
from exactann.points.convert import as_batch, as_points
from exactann.points.pointset import Points
from exactann.points.storage import Decimals, joined
from tests import brute

COLUMNS = {
    "stamp": np.array([1_700_000_000_000_000_001, -(2**63), 2**63 - 1, 0, -1]),
    "count": np.array([2**64 - 1, 0, 1, 2**53 + 1, 5], np.uint64),
    "double": np.array([0.1, -0.0, 5e-324, -1.7976931348623157e308, 3.0]),
    "single": np.array([0.1, -2.5, 0, 1e-45, 3e38], np.float32),
    "small": np.array([-128, 127, 0, 1, -1], np.int8),
    "flag": np.array([True, False, True, True, False]),
}
TRUTH = [[Fraction(column[i].item()) for column in COLUMNS.values()] for i in range(5)]


@pytest.mark.interpreted
def test_stamps_beside_floats_keep_every_digit():
    records = np.rec.fromarrays(COLUMNS.values(), names=list(COLUMNS))
    for table in (pd.DataFrame(COLUMNS), records):
        for points in (as_points(table), as_batch(table)[0]):
            assert type(points) is Decimals and points.meaning.names == tuple(COLUMNS)
            assert np.asarray(points).tolist() == TRUTH
    assert np.asarray(as_batch(records[0])[0]).tolist() == TRUTH[:1]
    with pytest.raises(ValueError, match=r"row 1.*finite"):
        as_points(pd.DataFrame({"stamp": [2**60, 2**60], "x": [0.0, np.nan]}))


@pytest.mark.parametrize("suffix", [".npy", ".parquet"])
def test_a_file_of_stamps_beside_floats_keeps_every_digit(suffix, tmp_path):
    frame, path = pd.DataFrame({"x": COLUMNS["stamp"], "y": COLUMNS["double"]}), tmp_path / f"table{suffix}"
    if suffix == ".npy":
        np.save(path, frame.to_records(index=False))
    else:
        frame.to_parquet(path)
    points = ea.read_points(path)
    assert np.asarray(points).tolist() == [[row[0], row[2]] for row in TRUTH] and points.meaning.names == ("x", "y")
    assert ea.read_points(path, dtype=float).tolist() == frame.to_numpy().tolist()


def test_stamps_a_nanosecond_apart_are_told_apart_beside_floats():
    rng = np.random.default_rng(0)
    stamps = 1_700_000_000_000_000_000 + rng.integers(0, 3, 60) * 10**17 + rng.integers(0, 4, 60)
    frame = pd.DataFrame({"t": stamps, "x": rng.integers(0, 9, 60) * 0.3})
    rows = [[int(t), x] for t, x in zip(stamps, frame.x, strict=True)]
    brute.assert_neighbours(ea.knn(frame, frame[:9], 4), brute.ranked(rows, rows[:9]), 4, 60)


@pytest.mark.interpreted
@pytest.mark.parametrize("dtype", [np.int32, np.int64, np.uint64, np.longdouble])
def test_rows_of_more_lattices_than_there_are_kinds_keep_their_values(dtype):
    values = np.arange(40).reshape(20, 2) + (0 if dtype is np.int32 else 2**60)
    parts = [Points(values.astype(dtype), mpq(1, 100), (mpq(1, 3), mpq(0))), Points(np.array([[0.1, -1e300]]))]
    parts += [Points(np.array([[1, i]]), mpq(1, 7 * i), (mpq(i), mpq(1))) for i in range(1, 12)]
    points, truth = parts[0], [row for part in parts for row in np.asarray(part).tolist()]
    for part in parts[1:]:
        points = joined(points, part)
    assert np.asarray(points).tolist() == truth and np.asarray(points[20:23]).tolist() == truth[20:23]
    assert points.astype(float).tolist() == [[float(x) for x in row] for row in truth]


def test_a_row_of_a_lattice_is_of_fractions():
    points = Points(np.array([[3, -(2**31)], [0, 7]], np.int32), mpq(1, 100), (mpq(7, 1000), mpq(-1)))
    assert points[-1].tolist() == points[np.intp(1)].tolist() == [Fraction(7, 1000), Fraction(-93, 100)]
    assert (points + 1)[0].tolist() == [Fraction(1037, 1000), Fraction(-(2**31), 100)]
    with pytest.raises(IndexError):
        points[2]
