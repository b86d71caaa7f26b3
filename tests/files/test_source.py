"""What every reader offers besides coordinates, and the compressed files and standard input beneath them."""

import bz2
import gzip
import io
import lzma
import tempfile
import zipfile
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from exactann.cli.main import main
from exactann.files.read import open_points, read_points
from tests.brute import rows

BIG = 2**62 + 1
TABLE = b"id,y,x\n7,2,1\n3,4,3\n"
POINTS = [[1, 2], [3, 4]]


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


@pytest.fixture(autouse=True)
def leaves_no_copy(tmp_path, monkeypatch):
    folder = tmp_path / "temporary"
    folder.mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(folder))
    return lambda: not list(folder.iterdir())


@pytest.fixture
def pipe(monkeypatch):
    return lambda contents: monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(contents)))


@pytest.mark.parametrize("name", ["a.csv.gz", "A.CSV.GZ", "a.csv.bz2", "a.tsv.xz", "a.csv.zip"])
def test_what_pandas_compresses_is_read(tmp_path, name, leaves_no_copy):
    pd.DataFrame(POINTS, columns=["x", "y"]).to_csv(tmp_path / name)
    assert read_points(tmp_path / name).tolist() == read_points(tmp_path / name, format="csv").tolist() == POINTS
    assert leaves_no_copy()


@pytest.mark.parametrize(("ending", "module"), [("gz", gzip), ("bz2", bz2), ("xz", lzma)])
def test_complaints_name_the_compressed_file(tmp_path, ending, module):
    path = tmp_path / f"a.csv.{ending}"
    for contents, message in [
        (module.compress(TABLE + b"5,6\n"), ", line 4: 2 cells"),
        (module.compress(TABLE)[:-6], ": the file is cut short"),
        (TABLE, f": .* not .{ending}"),
    ]:
        path.write_bytes(contents)
        with pytest.raises(ValueError, match=path.name + message):
            read_points(path)


def test_an_archive_holds_one_file_of_any_format(tmp_path):
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive, archive.open("folder/b.npy", "w") as file:
        np.save(file, POINTS)
    assert read_points(tmp_path / "a.zip").tolist() == POINTS
    with zipfile.ZipFile(tmp_path / "a.zip", "a") as archive:
        archive.writestr("c.csv", TABLE)
    with pytest.raises(ValueError, match="holds 2 files"):
        read_points(tmp_path / "a.zip")


def test_standard_input(tmp_path, pipe, capfd):
    pipe(gzip.compress(TABLE))
    assert read_points("-", format="csv.gz").tolist() == POINTS
    np.save(tmp_path / "a.npy", [[3.0, 4], [1, 1]])
    pipe(TABLE)
    assert main(["knn", str(tmp_path / "a.npy"), "-", "-k", "1"]) == 0
    out, err = capfd.readouterr()
    assert [line.split(",")[2] for line in out.splitlines()] == ["index", "1", "0"]
    assert "2 queries from standard input" in err
    with pytest.raises(ValueError, match="has been read already"):
        read_points("-")
