import bz2
import gzip
import io
import lzma
import tempfile
import zipfile

import numpy as np
import pandas as pd
import pytest

from exactann.cli.main import main
from exactann.files.read import read_points

TABLE = b"id,y,x\n7,2,1\n3,4,3\n"
POINTS = [[1, 2], [3, 4]]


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
