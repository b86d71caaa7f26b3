import json
from pathlib import Path

import numpy as np
import pytest

from exactann.cli.main import main

SURVEY = Path(__file__).parents[3] / "examples" / "survey.csv"


@pytest.fixture
def run(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("p.csv").write_text("1,0\n2,0\n4,0\n")
    Path("q.csv").write_text("0,0\n5,0\n")
    Path("right.txt").write_text("0 1\n2 1\n")
    Path("wrong.txt").write_text("0 2\n2 1\n")
    return lambda *argv: (main(list(map(str, argv))), *capsys.readouterr())


@pytest.mark.parametrize("name", ["a.csv", "a.npz", "a.ivecs", "a.ibin"])
@pytest.mark.parametrize("k", [3, 20])
def test_our_own_answers_pass_in_every_format(run, name, k):
    run("knn", SURVEY, "-k", k, "-o", name)
    status, out, _ = run("audit", SURVEY, name)
    assert (status, out[:6]) == (0, "PASSED")


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
def test_an_ann_benchmarks_file_is_audited_in_its_own_metric(run, metric):
    np.save("p.npy", np.random.default_rng(0).normal(size=(30, 4)).astype("f4"))
    run("knn", "p.npy", "p.npy", "-k", 3, "--metric", metric, "-o", "set.hdf5")
    status, out, _ = run("audit", "set.hdf5", "set.hdf5", "set.hdf5")
    assert status == 0
    assert metric in out


def test_a_failure_in_text_json_and_html(run):
    status, out, _ = run("audit", "p.csv", "q.csv", "wrong.txt", "--html", "a.html")
    assert status == 1
    assert "query 0, rank 1: wrong neighbour (gross): returned 2 at 4.0; better is 1 at 2.0; ratio 2" in out
    assert "vanish" not in out
    assert Path("a.html").read_text(encoding="utf-8").count("<svg") == 2
    status, out, _ = run("audit", "p.csv", "--json", "q.csv", "wrong.txt")
    report = json.loads(out)
    assert (status, report["ok"], report["exact_recall"], report["faults"][0]["better_exact"]) == (1, False, "3/4", "4")


def test_eps_and_k(run):
    assert run("audit", "p.csv", "q.csv", "wrong.txt", "--eps", "1")[0] == 0
    assert run("audit", "p.csv", "q.csv", "wrong.txt", "--eps", "0.999")[0] == 1
    assert run("audit", "p.csv", "q.csv", "wrong.txt", "-k", 1)[0] == 0
    assert "2 missing" in run("audit", "p.csv", "q.csv", "right.txt", "-k", 3)[1]


def test_squared_distances(run):
    np.savez("a.npz", indices=[[0, 1], [2, 1]], distances=[[1.0, 4], [1, 9]])
    assert "look squared" in run("audit", "p.csv", "q.csv", "a.npz")[1]
    for option in ("--squared", "--ignore-distances"):
        assert run("audit", "p.csv", "q.csv", "a.npz", option)[0] == 0


@pytest.mark.parametrize(
    ("points", "query", "options"),
    [
        ("0.1,0\n0.30000000000000001,0\n", "0.2,0\n", "--as float64"),
        ("1,0\n1.00000001,0\n", "0,0\n", "--as float32"),
        ("1,0\n1,0.00000000001\n", "0,0\n", "--tolerance float64"),
    ],
)
def test_the_command_names_the_options_under_which_the_faults_vanish(run, points, query, options):
    for name, text in {"p.csv": points, "q.csv": query, "a.txt": "1\n"}.items():
        Path(name).write_text(text)
    status, out, _ = run("audit", "p.csv", "q.csv", "a.txt")
    assert status == 1
    assert f"vanish under {options}:" in out
    assert run("audit", "p.csv", "q.csv", "a.txt", *options.split())[0] == 0


def test_radius(run):
    run("radius", "p.csv", "q.csv", "-r", 2, "-o", "a.csv")
    assert run("audit", "p.csv", "q.csv", "a.csv", "-r", 2)[0] == 0
    assert "1 wrong neighbour" in run("audit", "p.csv", "q.csv", "a.csv", "-r", 2, "--open")[1]
    assert "1 missing" in run("audit", "p.csv", "q.csv", "a.csv", "-r", 3)[1]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("p.csv right.txt", "right.txt: it answers 2 queries, but there are 3"),
        ("p.csv q.csv none.txt", "none.txt"),
        ("p.csv q.csv right.txt --eps x", "--eps"),
        ("p.csv q.csv right.txt --open", "needs -r"),
        ("p.csv q.csv right.txt -r 1 --eps 1", "takes no --eps"),
        ("p.csv q.csv right.txt --html right.txt", "overwrite an input"),
    ],
)
def test_bad_input_is_one_line(run, arguments, message):
    status, out, err = run("audit", *arguments.split())
    assert (status, out, err.count("\n")) == (2, "", 1)
    assert message in err


def test_the_published_bigann_truth_passes(run, data):
    files = (data / f"bigann10k_{name}" for name in ("base.u8bin", "query.u8bin", "groundtruth.ibin"))
    assert run("audit", *files)[0] == 0


@pytest.fixture
def vectors():
    """Points and queries in float32, with their directions as float32 arithmetic gives them."""
    points, queries = np.random.default_rng(0).normal(size=(2, 60, 24)).astype("f4")
    np.save("p.npy", points)
    np.save("q.npy", queries)
    return points, queries, *(x / np.linalg.norm(x, axis=1, keepdims=True) for x in (points, queries))


@pytest.mark.parametrize("metric", ["euclidean", "angular"])
def test_ann_benchmarks_keeps_float32_arithmetic_in_a_float64_dataset(run, vectors, metric):
    h5py = pytest.importorskip("h5py")
    points, queries, sites, asking = vectors
    values = np.linalg.norm(queries[:, None] - points, axis=2)
    if metric == "angular":
        values = 1 - (asking @ sites.T).astype("f8")
    for error, status in ((1, 0), (1.001, 1)):
        with h5py.File("set.hdf5", "w") as file:
            file.attrs["distance"] = metric
            file["train"], file["test"], file["neighbors"] = points, queries, np.argsort(values)[:, :5]
            file["distances"] = np.sort(values)[:, :5].astype("f8") * error
        assert run("audit", "set.hdf5", "set.hdf5", "set.hdf5")[0] == status


@pytest.mark.parametrize(("factor", "status"), [(1, 0), (0.5, 0), (1.01, 1), (np.repeat([[1], [0.5]], 30, axis=0), 1)])
def test_diskanns_cosine_truth_holds_squared_chords(run, vectors, factor, status):
    _, _, sites, asking = vectors
    chords = ((asking[:, None] - sites) ** 2).sum(axis=2)
    arrays = np.array([60, 5], "<i4"), np.argsort(chords)[:, :5].astype("<i4"), (np.sort(chords)[:, :5] * factor)
    Path("truth.bin").write_bytes(arrays[0].tobytes() + arrays[1].tobytes() + arrays[2].astype("<f4").tobytes())
    assert run("audit", "p.npy", "q.npy", "truth.bin", "--metric", "cosine")[0] == status


def test_big_anns_range_truth_with_its_squared_radius(run):
    counts, indices, squares = np.array([2, 3, 2, 1], "<i4"), np.array([0, 1, 2], "<i4"), np.array([1, 4, 1], "<f4")
    Path("truth.rangeres").write_bytes(counts.tobytes() + indices.tobytes() + squares.tobytes())
    assert run("audit", "p.csv", "q.csv", "truth.rangeres", "-r", 5, "--squared")[0] == 0
    assert "3 missing" in run("audit", "p.csv", "q.csv", "truth.rangeres", "-r", 5)[1]


def test_skip_zeros(run):
    Path("a.txt").write_text("2\n0\n")
    arguments = "audit", "p.csv", "q.csv", "a.txt", "--metric", "cosine"
    assert "q.csv, row 0: a zero vector" in run(*arguments)[2]
    assert run(*arguments, "--skip-zeros")[0] == 0
