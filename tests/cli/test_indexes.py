"""`exactann build` and `exactann query`, and the files that earlier releases stored."""

import csv
import io
from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest

import exactann as ea
from exactann.checker import verify
from exactann.cli.main import main
from exactann.files.store import KINDS
from tests import brute

STORED = Path(__file__).parents[1] / "stored"
SITES = [["0", "0"], ["1/3", "0.1"], ["2", "5"], ["2", "5"], ["-7.25", "1"], ["9007199254740993", "3"], ["1", "1"]]
QUERIES = [["0.2", "0"], ["2", "4"], ["-100", "1/7"], ["9007199254740992", "0"]]


@pytest.fixture(autouse=True)
def tables(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("sites.csv").write_text("east,north\n" + "".join(f"{x},{y}\n" for x, y in SITES))
    Path("queries.csv").write_text("north,east\n" + "".join(f"{y},{x}\n" for x, y in QUERIES))


def assert_within(indices, squared_factor):
    for found, row in zip(indices, brute.ranked(SITES, QUERIES), strict=True):
        assert {i: square for square, i in row}[found] <= squared_factor * row[0][0]


@pytest.mark.parametrize("method", KINDS)
def test_build_then_query_with_the_columns_in_another_order(capfd, method):
    assert main(["build", "sites.csv", "--method", method, "--eps", "1/2", "-o", "a.index", "--workers", "1"]) == 0
    assert main(["query", "a.index", "queries.csv"]) == 0
    rows = list(csv.DictReader(io.StringIO(capfd.readouterr().out)))
    assert_within([int(row["index"]) for row in rows], ea.load("a.index").squared_factor)


def test_a_kdtree_gives_k_neighbours():
    assert main(["build", "sites.csv", "-o", "a.index"]) == 0
    assert main(["query", "a.index", "queries.csv", "-k", "3", "-o", "near.npz"]) == 0
    near = np.load("near.npz")
    brute.assert_neighbours((near["distances"], near["indices"]), brute.ranked(SITES, QUERIES), 3, len(SITES))


def test_the_certificate_of_a_build_is_for_its_lists():
    build = "build sites.csv --method clarkson --eps 0.5 --lists slices -o a.index --certificate proof.json"
    assert main(build.split()) == 0
    claim = verify(SITES, "proof.json")
    assert claim.eps == Fraction(1, 2)
    assert list(map(list, claim.lists)) == ea.load("a.index").lists


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("build sites.csv --method bbd -o b.index", "needs --eps"),
        ("build sites.csv --method bbd --eps x -o b.index", "--eps"),
        ("build sites.csv -o b.index --certificate c.json", "no certificate"),
        ("build sites.csv --method clarkson --eps 1 -o b.index --certificate b.index", "different files"),
        ("build sites.csv --method cones --eps 0.1 --max-bytes 9 -o b.index", "18 cones"),
        ("build sites.csv -o sites.csv", "overwrite"),
        ("query sites.csv queries.csv", "not a stored index"),
        (f"query {STORED}/1-bbd.index queries.csv -k 2", "one neighbour"),
        (f"query {STORED}/1-bbd.index queries.csv --columns east", "1 coordinates"),
    ],
)
def test_bad_requests_name_their_cause_and_write_nothing(capsys, command, cause):
    assert main(command.split()) == 2
    assert cause in capsys.readouterr().err
    assert sorted(path.name for path in Path().iterdir()) == ["queries.csv", "sites.csv"]


@pytest.mark.parametrize("method", KINDS)
def test_format_version_1_still_opens(method):
    index = ea.load(STORED / f"1-{method}.index")
    assert f"{type(index).__module__}:{type(index).__name__}" == KINDS[method]
    assert brute.rows(index.data) == brute.rows(SITES)
    assert index.squared_factor == {"kdtree": 1, "delaunay": 1, "zorder": 72}.get(method, Fraction(9, 4))
    assert_within(index.query(QUERIES)[1], index.squared_factor)
