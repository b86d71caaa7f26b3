from fractions import Fraction

import pytest

from exactann.cli.main import main
from tests.clarkson.reference import fails_at

SITES = [["0", "0"], ["0.1", "0"], ["0", "0.1"], ["0.1", "0.1"], ["0.3", "0.2"], ["0.7", "0.1"]]


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "sites.csv").write_text("x,y\n" + "".join(",".join(site) + "\n" for site in SITES))
    return lambda command: (main(command.split()), *capsys.readouterr())


def test_a_graph_from_knn_is_certified_and_verified(run):
    assert run("knn sites.csv -k 5 -o graph.csv")[0] == 0
    status, proved, _ = run("certify sites.csv graph.csv --eps 0.1 --step 0 -o proof.json")
    assert status == 0 and proved.splitlines()[1:] == ["eps: 1/10", "step: 0", "sites: 6", "list entries: 30"]
    assert run("verify sites.csv proof.json")[:2] == (0, proved)
    status, out, _ = run("verify sites.csv proof.json --as float32")
    assert status == 1 and out.startswith("invalid: proof.json: it is for other points")


@pytest.mark.parametrize("method", ["clarkson --eps 1/2", "delaunay"])
def test_a_built_index_has_a_certificate(run, tmp_path, method):
    assert run(f"build sites.csv --method {method} -o sites.index --certificate proof.json")[0] == 0
    assert run("verify sites.csv proof.json")[0] == 0
    (tmp_path / "proof.json").write_bytes((tmp_path / "proof.json").read_bytes()[:-9])
    status, out, _ = run("verify sites.csv proof.json")
    assert status == 1 and "cut short" in out


def test_a_stuck_query_is_printed_exactly(run, tmp_path):
    lists = [[1, 2], [0, 3], [0, 3], [1, 2], [3], [4]]
    (tmp_path / "graph.txt").write_text("".join(" ".join(map(str, row)) + "\n" for row in lists))
    status, out, _ = run("certify sites.csv graph.txt --eps 1/2 -o proof.json")
    query, site, better = (line.split(": ")[1] for line in out.splitlines()[1:])
    kept = [SITES[t] for t in lists[int(site)]]
    assert fails_at(list(map(Fraction, query.split(","))), SITES[int(site)], kept, SITES[int(better)], "1/2", "1/4")
    assert status == 1 and not (tmp_path / "proof.json").exists()


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("certify sites.csv graph.txt --eps=-1", "--eps must not be negative"),
        ("certify sites.csv graph.txt --eps 1 -o sites.csv", "would overwrite an input"),
        ("certify sites.csv graph.txt --eps 1 --max-seconds 0", "--max-seconds"),
        ("certify sites.csv wrong.txt --eps 1", "wrong.txt: list 0: 9 is neither an index"),
        ("verify sites.csv absent.json", "absent.json: No such file"),
    ],
)
def test_bad_input_is_one_line(run, tmp_path, command, message):
    (tmp_path / "graph.txt").write_text("0 1 2 3 4 5\n" * 6)
    (tmp_path / "wrong.txt").write_text("0 9\n" * 6)
    status, out, error = run(command)
    assert (status, out) == (2, "") and message in error.splitlines()[-1]
