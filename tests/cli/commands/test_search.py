import signal
import subprocess
import sys
from pathlib import Path
from unittest.mock import Mock

import h5py
import numpy as np
import pytest

from exactann.cli.commands import search as handlers
from exactann.cli.main import main
from exactann.files.answers import read_answers
from tests.brute import is_rounded_up, ranked

SURVEY = Path(__file__).parents[3] / "examples" / "survey.csv"
MARKS = [line.split(",")[2:] for line in SURVEY.read_text().splitlines()[1:]]
OTHERS = [[pair for pair in row if pair[1] != i] for i, row in enumerate(ranked(MARKS, MARKS))]


@pytest.fixture
def run(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return lambda *argv: (main(list(map(str, argv))), *capsys.readouterr())


def assert_csv(text, expected):
    header, *lines = text.splitlines()
    wanted = [(f"{q},{rank},{i}", square) for q, row in enumerate(expected) for rank, (square, i) in enumerate(row)]
    assert header == "query,rank,index,distance"
    for line, (start, square) in zip(lines, wanted, strict=True):
        assert line.rpartition(",")[0] == start
        assert is_rounded_up(line.rpartition(",")[2], square)


@pytest.mark.parametrize("k", [3, 10**12])
def test_knn_of_the_example(run, k):
    status, out, _ = run("knn", SURVEY, "-k", k)
    assert status == 0
    assert OTHERS[0][0][0] == OTHERS[0][2][0]
    assert_csv(out, [row[:k] for row in OTHERS])


def test_the_ball_is_closed(run):
    assert_csv(run("radius", SURVEY, "-r", "0.5")[1], [[pair for pair in row if 4 * pair[0] <= 1] for row in OTHERS])


def test_as_rounds_first(run):
    doubles = [list(map(float, mark)) for mark in MARKS]
    out = run("knn", SURVEY, "-k", 4, SURVEY, "--as", "float64", "--workers", 1)[1]
    assert_csv(out, [row[:4] for row in ranked(doubles, doubles)])


def test_columns_of_queries_are_matched_by_name(run):
    Path("p.csv").write_text("east,north\n1,50\n50,1\n")
    Path("q.csv").write_text("Northing,Easting\n1,50\n")
    assert run("knn", "p.csv", "q.csv")[1].endswith("\n0,0,1,0.0\n")
    assert run("knn", "p.csv", "q.csv", "--query-columns", "0,1")[1].endswith("\n0,0,0,0.0\n")


def test_an_angular_file_is_searched_by_cosine(run, monkeypatch):
    search = Mock(return_value=(np.zeros((1, 1)), np.ones((1, 1), int)))
    monkeypatch.setattr(handlers, "knn", search)
    with h5py.File("a.hdf5", "w") as file:
        file["train"], file["test"] = np.float32([[1, 1], [9, 0]]), np.float32([[1, 0]])
        file.attrs["distance"] = "angular"
    assert run("knn", "a.hdf5", "a.hdf5", "-o", "b.hdf5")[:2] == (0, "")
    assert (search.call_args.args[1].values.tolist(), search.call_args.kwargs["metric"].name) == ([[1, 0]], "cosine")
    assert read_answers("b.hdf5")[0].tolist() == [[1]]


@pytest.mark.parametrize(
    ("argv", "message"),
    [
        ("knn none.csv", "none.csv: No such file"),
        ("knn bad.csv", "bad.csv, line 2, column 1: 'nan' is not finite"),
        ("knn p.csv q.csv", "q.csv: the queries have 3 coordinates, but the points in p.csv have 2"),
        ("knn bad.csv -o ./bad.csv", "would overwrite an input"),
        ("knn bad.csv -o a.xlsx", "a.xlsx: the output's name must end in"),
        ("knn bad.csv -o no/a.csv", "no/a.csv: cannot write"),
        ("knn p.csv -o a.hdf5", "needs queries"),
        ("knn p.csv -k 0", "at least 1"),
        ("knn p.csv --workers 0", "at least 1"),
        ("radius p.csv", "required"),
        ("radius p.csv -r -1", "-r must not be negative"),
        ("radius p.csv -r 1 -o a.ivecs", ".csv, .npz"),
    ],
)
def test_bad_input_is_one_line_and_status_2(run, argv, message):
    files = {"p.csv": "1,2\n5,3\n", "q.csv": "1,2,3\n", "bad.csv": "1,2\n3,nan\n"}
    for name, text in files.items():
        Path(name).write_text(text)
    status, out, err = run(*argv.split())
    assert (status, out, err.count("\n")) == (2, "", 1)
    assert message in err
    assert {path.name: path.read_text() for path in Path().iterdir()} == files


def test_ctrl_c(run, monkeypatch):
    monkeypatch.setattr(handlers, "run_knn", lambda _: signal.default_int_handler(signal.SIGINT, None))
    assert run("knn", SURVEY) == (130, "", "exactann: interrupted\n")


def test_a_closed_pipe_is_quiet(run):
    np.save("a.npy", np.random.default_rng(0).random((5000, 3)))
    command = [sys.executable, "-m", "exactann", "knn", "a.npy", "-k", "5"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        assert process.stdout.readline().startswith("query")
        process.stdout.close()
        assert "Error" not in process.stderr.read()
    assert process.returncode == 141


@pytest.mark.parametrize("command", [[], ["knn"], ["radius"]])
def test_help_has_examples_and_loads_nothing_heavy(command):
    argv = [sys.executable, "-X", "importtime", "-m", "exactann", *command, "--help"]
    done = subprocess.run(argv, capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "examples:" in done.stdout
    assert imported & {"argparse", "numpy", "numba"} == {"argparse"}


def test_the_ann_sample_gives_its_saved_answers(run, data):
    saved = [line.split() for line in (data / "ann_sample.save").read_text().splitlines() if line.startswith("\t0")]
    found = [line.split(",") for line in run("knn", data / "ann_data.pts", data / "ann_query.pts")[1].splitlines()[1:]]
    assert len(found) == 10
    assert [[index, f"{float(distance):g}"] for *_, index, distance in found] == [row[1:] for row in saved]
