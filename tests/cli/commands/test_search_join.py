"""A join: the nearest within a radius, with ids from both files, and rows that lack a coordinate."""

import csv
import gzip
import io
import lzma
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from exactann.cli.main import main

AIRPORTS = "icao,lat,lon\nLFPO,48.72,2.38\n007,,\nEGLL,51.47,-0.46\nENGM,60.19,11.1\n"
CUSTOMERS = {
    "customer": ["007", "blank", "Smith, J.", "at sea", "0042"],
    "lon": [2.35, None, -0.13, -30, 10.75],
    "lat": [48.86, 3, 51.51, 40, 59.91],
}
JOINED = [("0", "0", "LFPO", "007"), ("2", "2", "EGLL", "Smith, J."), ("4", "3", "ENGM", "0042")]
OPTIONS = "-r 50km --id icao --query-id customer --skip-missing"


@pytest.fixture
def run(tmp_path, monkeypatch, capfd):
    monkeypatch.chdir(tmp_path)
    Path("airports.csv").write_text(AIRPORTS)
    pd.DataFrame(CUSTOMERS).to_parquet("customers.parquet")
    pd.DataFrame(CUSTOMERS).to_csv("customers.csv.gz", index=False)

    def run(command, status=0):
        assert main(command.split()) == status
        out, err = capfd.readouterr()
        return err if status else list(csv.DictReader(io.StringIO(out, newline="")))

    return run


def columns(table, *names):
    return [tuple(row[name] for name in names) for row in table]


@pytest.mark.parametrize("command", ["knn -k 1", "knn -k 3", "radius"])
@pytest.mark.parametrize("queries", ["customers.parquet", "customers.csv.gz"])
def test_the_table_needs_no_further_work(run, command, queries):
    table = run(f"{command} airports.csv {queries} {OPTIONS}")
    assert columns(table, "query", "index", "id", "query_id") == JOINED
    assert float(table[0]["distance"]) == pytest.approx(15_722, abs=2)  # 0.14° north, and 0.03° west at 48.8°


def test_a_stored_index_keeps_its_ids(run):
    run("build airports.csv --id icao --skip-missing -o a.index")
    table = run("query a.index customers.parquet --id icao --query-id customer --skip-missing")
    assert [row for row in columns(table, "query", "index", "id", "query_id") if row[0] != "3"] == JOINED
    assert "build it with --id name" in run("query a.index customers.parquet --id name --skip-missing", 2)


def test_an_id_stays_text_and_is_no_formula(run):
    ids = ["=1+1", "+A1", "-2+3", "@SUM(A1)", " \t=x", "-5", "1e3", 'a "b"\nc', "Zürich;=1", ""]
    pd.DataFrame({"tag": ids, "x": range(10), "y": 0}).to_parquet("a.parquet")
    table = run("knn a.parquet a.parquet --id tag --query-id tag")
    expected = ["'" + text for text in ids[:5]] + ids[5:]
    assert columns(table, "id", "query_id") == list(zip(expected, expected, strict=True))


def test_the_id_column_is_no_coordinate_and_names_the_queries_of_a_self_join(run):
    Path("a.txt").write_text("007 0 0\n008 1 0\n009 5 0\n")
    expected = [("007", "008", "1.0"), ("008", "007", "1.0"), ("009", "008", "4.0")]
    assert columns(run("knn a.txt --id 0"), "query_id", "id", "distance") == expected


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.csv", "x,y\n,\n0,0\n\n,\n3,4\n"),
        ("a.csv", "NaN,NaN\n0,0\n1,inf\n3,4\n"),
        ("a.pcd", "FIELDS x y\nPOINTS 4\nDATA ascii\nnan nan\n0 0\n1 nan\n3 4\n"),
    ],
)
def test_a_row_that_lacks_a_coordinate_keeps_its_index(run, name, text):
    Path(name).write_text(text)
    assert columns(run(f"knn {name} --skip-missing"), "query", "index") == [("1", "3"), ("3", "1")]


def test_many_queries_are_searched_in_parts_and_a_bad_one_keeps_its_row(run, monkeypatch):
    monkeypatch.setattr("exactann.cli.commands.search._QUERIES_AT_ONCE", 4)
    many = pd.DataFrame(CUSTOMERS).iloc[list(range(5)) * 5]
    many.to_csv("many.csv", index=False)
    table = run(f"knn airports.csv many.csv {OPTIONS}")
    assert columns(table, "index", "id", "query_id") == [row[1:] for row in JOINED] * 5
    many.assign(lat=[0] * 24 + [91]).to_csv("many.csv", index=False)
    assert "many.csv, row 24" in run(f"knn airports.csv many.csv {OPTIONS}", 2)


@pytest.mark.parametrize(("name", "module"), [("out.csv.gz", gzip), ("OUT.CSV.XZ", lzma)])
def test_compressed_answers_are_written_and_audited(run, name, module):
    search = "airports.csv customers.parquet --skip-missing"
    run(f"knn {search} --id icao --query-id customer -o {name}")
    assert module.decompress(Path(name).read_bytes()).startswith(b"query,rank,index,distance,id,query_id\n0,0,0,")
    run(f"audit {search} {name}")


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("knn airports.csv", "line 3, column 'lat': the cell is empty; --skip-missing"),
        ("knn customers.parquet", "row 1, column 'lon': the cell is empty; --skip-missing"),
        ("knn airports.csv --id iata", "there is no column 'iata'"),
        ("knn airports.csv --id icao -o a.npz", "end the output's name in .csv"),
        ("knn airports.csv --skip-missing -r 50", "needs a unit"),
        ("knn airports.csv --skip-missing -o a.npz.gz", "must end in one of"),
        ("knn latin.csv --id name", "is not UTF-8"),
        ("knn long.csv --id name", "is over 256 bytes long"),
        ("knn nan.npy", "nan.npy, row 1: nan is not finite"),
    ],
)
def test_a_refusal_says_what_to_do(run, command, message):
    Path("latin.csv").write_bytes("name,x,y\ncafé,1,2\n".encode("latin-1"))
    Path("long.csv").write_text(f"name,x,y\n{'a' * 257},1,2\n")
    np.save("nan.npy", [[0, 0], [np.nan, 1]])
    assert message in run(command, 2)
