import csv
import io
from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest

import exactann as ea
from exactann.checker import verify
from exactann.cli.main import main
from exactann.cli.parsers import METHODS
from exactann.files.store import KINDS
from tests import brute

STORED = Path(__file__).parents[2] / "stored"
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


@pytest.mark.parametrize("method", METHODS)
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


WRITERS = {
    "index": "build sites.csv -o",
    "built proof": "build sites.csv --method delaunay -o a.index --certificate",
    "proof": "certify sites.csv graph.npz --eps 1/2 -o",
    "page": "audit sites.csv graph.npz --html",
    "points": "plain sites.csv -o",
}


@pytest.mark.parametrize("writer", WRITERS)
def test_an_output_replaces_only_its_own_kind_and_takes_no_other_extension(capsys, writer):
    assert main(["knn", "sites.csv", "-k", "6", "-o", "graph.npz"]) == 0
    Path("notes").write_text("a day's work")
    Path("faiss.index").write_bytes(b"IxF2" + bytes(40))
    Path("settings.json").write_text('{"format":"mine"}')
    Path("link").symlink_to("queries.csv")
    before = {path: path.read_bytes() for path in Path().iterdir()}
    for name in ("queries.csv", "notes", "faiss.index", "settings.json", "link", "new.PLY", "new.npz", "new.csv.gz"):
        capsys.readouterr()
        assert main([*WRITERS[writer].split(), name]) == 2
        assert capsys.readouterr().err.startswith(f"exactann: {name}: ")
    assert {path: path.read_bytes() for path in Path().iterdir()} == before

    Path("result").touch()
    assert [main([*WRITERS[writer].split(), "result"]) for _ in range(2)] == [0, 0]
    other = "index" if writer != "index" else "points"
    assert main([*WRITERS[other].split(), "result"]) == 2


@pytest.mark.parametrize(("writer", "old"), [("index", "stored/1-bbd.index"), ("built proof", "checker/version1.json")])
def test_a_file_of_an_earlier_format_may_be_replaced(writer, old):
    contents, copy = (STORED.parent / old).read_bytes(), Path(Path(old).name)
    copy.write_bytes(contents)
    assert main([*WRITERS[writer].split(), copy.name]) == 0
    assert copy.read_bytes() != contents


@pytest.mark.parametrize("method", [method for method in METHODS if method != "flat"])  # which came later
def test_format_version_1_still_opens(method):
    index = ea.load(STORED / f"1-{method}.index")
    assert f"{type(index).__module__}:{type(index).__name__}" == KINDS[method]
    assert brute.rows(index.data) == brute.rows(SITES)
    assert index.squared_factor == {"kdtree": 1, "delaunay": 1, "zorder": 72}.get(method, Fraction(9, 4))
    assert_within(index.query(QUERIES)[1], index.squared_factor)


@pytest.mark.parametrize("name", ["mesh.csv", "mesh.tsv", "mesh.txt", "mesh.npy", "mesh.ivecs"])
def test_the_audit_reads_what_the_command_writes(tmp_path, name):
    points, mesh = str(tmp_path / "points.npy"), str(tmp_path / name)
    np.save(points, np.indices((4, 4, 4)).reshape(3, -1).T * 0.1)
    assert main(["delaunay", points, "-o", mesh]) == 0
    assert main(["audit-delaunay", points, mesh]) == 0


def test_flat_points_are_bad_input(tmp_path, capfd):
    (tmp_path / "line.csv").write_text("x,y\n0,0\n0.1,0.2\n0.3,0.6\n")
    assert main(["delaunay", str(tmp_path / "line.csv")]) == 2 and "one line" in capfd.readouterr().err
    (tmp_path / "line.csv").write_text("x,y\n0,0\n0.1,0.2\n0.3,0.7\n")
    assert main(["delaunay", str(tmp_path / "line.csv")]) == 0 and capfd.readouterr().out == "0,1,2\n"


def test_a_stored_triangulation_opens_but_is_no_index(tmp_path, capfd):
    stored, queries = Path(__file__).parents[2] / "stored" / "3-triangulation.index", tmp_path / "queries.csv"
    mesh = ea.load(stored)
    assert sorted(map(sorted, mesh.simplices.tolist())) == [[0, 1, 2], [1, 2, 3]] and mesh.coplanar[
        0, ::2
    ].tolist() == [4, 1]
    queries.write_text("x,y\n0,0\n")
    assert main(["query", str(stored), str(queries)]) == 2 and "a triangulation" in capfd.readouterr().err
