from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from exactann.files.read import read_points
from tests.brute import rows


@pytest.fixture
def read(tmp_path):
    def read(table, **options):
        pq.write_table(pa.table(table), tmp_path / "a.parquet", row_group_size=1)
        return read_points(tmp_path / "a.parquet", **options)

    return read


@pytest.mark.parametrize(
    ("x", "y"),
    [
        ([0.1, 2.5], [1e300, -0.0]),
        ([2**62 + 1, 3], [0.1, 0.2]),
        ([Decimal("0.1"), Decimal("12345678901234567890.123456789")], [Decimal("1e-9"), Decimal(0)]),
        ([Decimal("0.1"), Decimal(2)], [0.1, 0.2]),
        (["0.1", "1/3"], [1, 2]),
    ],
)
def test_values_are_exact(read, x, y):
    assert rows(read({"name": ["a", None], "y": y, "x": x, "seen": [b"\xff", b""]})) == rows([*zip(x, y, strict=True)])


def test_a_frame_keeps_its_type_and_loses_its_index(tmp_path):
    points = np.random.default_rng(0).random((5, 4), np.float32)
    pd.DataFrame(points, index=list("abcde")).rename(columns=str).to_parquet(tmp_path / "a.parquet")
    found = read_points(tmp_path / "a.parquet")
    assert found.dtype == np.float32 and np.array_equal(found, points)


@pytest.mark.parametrize("kind", [pa.list_(pa.float32()), pa.list_(pa.float32(), 3), pa.large_list(pa.int8())])
def test_a_column_of_lists_is_a_vector_to_a_row(read, kind):
    vectors = [[1, 2, 3], [4, 5, 6]]
    assert read({"id": [7, 3], "embedding": pa.array(vectors, kind)}).tolist() == vectors


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ({"x": [1, None], "y": [1, 2]}, "row 1, column 'x': the cell is empty"),
        ({"x": [1, np.nan], "y": [1, 2]}, "row 1: nan is not finite"),
        ({"x": ["1", "one"], "y": ["1", "2"]}, "row 1, column 'x': 'one' is not a number"),
        ({"x": pd.to_datetime(["2020-01-01"]), "y": [1]}, "column 'x' holds timestamp"),
        ({"town": ["a", "b"], "u": [1, 2], "v": [5, 3]}, "column 'town' holds text.*--columns"),
        ({"X (m)": [1], "Y (ft)": [2]}, "metres, but"),
        ({"lat": [1], "lon": [2], "side": pa.array(["S"]).dictionary_encode()}, "may hold the signs"),
        ({"v": [[1, 2], [3]]}, "row 1: 1 values, but row 0 has 2"),
        ({"score": [0.5, 0.1], "v": [[1, 2], [3, 5]]}, "may hold the whole point"),
        ({"x": pa.array([], "f8"), "y": pa.array([], "f8")}, "no points"),
    ],
)
def test_doubt_is_an_error_that_names_the_place(read, table, message):
    with pytest.raises(ValueError, match=r"a\.parquet.*" + message):
        read(table)


def test_a_damaged_file_is_refused(read, tmp_path):
    read({"x": [1], "y": [2]})
    path = tmp_path / "a.parquet"
    path.write_bytes(path.read_bytes()[:-5])
    with pytest.raises(ValueError, match="damaged or not Parquet"):
        read_points(path)
