"""What every reader offers besides coordinates: a column as text, and absent rows that keep their indices."""

from decimal import Decimal

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from exactann.files.read import open_points
from tests.brute import rows

BIG = 2**62 + 1


def parquet(**columns):
    return lambda path: pq.write_table(pa.table(columns), path)


def text(contents):
    return lambda path: path.write_text(contents)


@pytest.mark.parametrize(
    ("name", "write", "first"),
    [
        ("a.csv", text(f"x,y\n{BIG},2\n,5\n# a note\n\n3,4\nNA,-inf\n"), BIG),
        ("a.xyz", text("4\n\nO 1 2 0\nH nan 0 0\nH 3 4 0\nH 0 inf 0\n"), 1),
        ("a.npy", lambda path: np.save(path, np.float32([[1, 2], [np.nan, 5], [3, 4], [0, -np.inf]])), 1),
        ("a.parquet", parquet(x=[BIG, None, 3, 0], y=[2, 5, 4, np.nan]), BIG),
        ("a.parquet", parquet(x=[Decimal(1), None, Decimal(3), Decimal(0)], y=["2", "5", "4", "NaN"]), 1),
        ("a.parquet", parquet(x=["1", "", "3", "0"], y=[2, 5, 4, np.inf]), 1),
        ("a.parquet", parquet(v=[[1, 2], None, [3, 4], [0, None]]), 1),
    ],
)
def test_a_row_with_a_missing_coordinate_can_keep_its_index(tmp_path, name, write, first):
    write(tmp_path / name)
    file = open_points(tmp_path / name)
    with pytest.raises(ValueError, match=r"(line|row) \d"):
        file.read()
    file.source.skips_missing = True
    points = rows(file.source.points(file.chosen))
    assert file.source.absent.tolist() == [False, True, False, True]
    assert [points[0][:2], points[2][:2]] == [[first, 2], [3, 4]]


@pytest.mark.parametrize(
    ("name", "write", "expected"),
    [
        ("a.csv", text('Sites\nx,y,id\n1,2,007\n\n# 5,6,7\n3,4,"a, b"\n5,6,\n'), ["007", "a, b", ""]),
        ("a.parquet", parquet(x=[1, 3], y=[2, 4], id=[BIG, None]), [str(BIG), ""]),
        ("a.npy", lambda path: np.save(path, [[1, 2, BIG]]), [str(BIG)]),
    ],
)
def test_a_column_is_given_as_text(tmp_path, name, write, expected):
    write(tmp_path / name)
    assert open_points(tmp_path / name).source.labels(2).tolist() == list(map(str.encode, expected))
