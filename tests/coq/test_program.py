"""exactann-check as a user meets it, the command that writes its points, and the manual's quotation of its theorem."""

import hashlib
import re
from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest

from exactann.cli.main import main
from tests.checker import handwritten as write

ROOT = Path(__file__).parents[2]
WORKED = ROOT / "tests" / "checker" / "vectors" / "valid" / "worked-example.cert"
POINTS = WORKED.with_suffix(".points")


def test_the_manual_quotes_the_theorems():
    manual = "".join(page.read_text() for page in (ROOT / "docs").glob("*.md"))
    quoted = re.findall(r"```coq\n(.*?)```", manual, re.DOTALL)
    source = ROOT / "proofs" / "coq" / "Checker"
    for name in ("Verify.v", "Answers/Audit.v"):
        [theorem] = re.findall(r"^(Theorem .*?)^Proof", (source / name).read_text(), re.DOTALL | re.MULTILINE)
        assert any(theorem in block for block in quoted)


def test_plain_writes_the_exact_values(tmp_path, capfd):
    (tmp_path / "sites.csv").write_text("x;y\n-0.75;5\n1e-3;0\n")
    assert main(["plain", str(tmp_path / "sites.csv")]) == 0
    assert capfd.readouterr().out == "-3/4,5\n1/1000,0\n"


def test_plain_writes_every_bit_of_every_row(tmp_path):
    array = np.random.default_rng(0).normal(size=(5000, 2)).astype(np.float32)
    np.save(tmp_path / "sites.npy", array)
    assert main(["plain", str(tmp_path / "sites.npy"), "-o", str(tmp_path / "sites.txt")]) == 0
    assert (tmp_path / "sites.txt").read_text() == write.points_text(array.tolist())


def test_plain_keeps_its_input(tmp_path):
    (tmp_path / "sites.txt").write_text("0.5 1\n")
    assert main(["plain", str(tmp_path / "sites.txt"), "-o", str(tmp_path / "sites.txt")]) == 2
    assert (tmp_path / "sites.txt").read_text() == "0.5 1\n"


def test_from_a_users_file_to_a_proof(proved_checker, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("sites.csv").write_text("x,y\n0.1,0.2\n500000.25,3\n-7,1e-3\n0.1,0.2\n4,4\n")
    build = "build sites.csv --method clarkson --eps 1/2 -o sites.index --certificate proof.cert"
    assert main(build.split()) == main(["plain", "sites.csv", "-o", "sites.txt"]) == 0
    assert hashlib.sha256(Path("sites.txt").read_bytes()).hexdigest().encode() in Path("proof.cert").read_bytes()[:88]
    run = proved_checker("sites.txt", "proof.cert")
    assert (run.returncode, run.stdout) == (0, "proved: the walk among 5 points, with eps = 1/2 and step = 1/4\n")


def test_each_site_is_in_just_one_shard(proved_checker, tmp_path):
    points = [[Fraction(1, 3)]] * 7
    (tmp_path / "points").write_text(write.points_text(points))
    for bad in range(1, 7):
        bodies = [write.with_hints(0, [], [0] * 7), *(write.copy_of(s if s == bad else 0) for s in range(1, 7))]
        (tmp_path / "cert").write_bytes(write.certificate(points, bodies, eps=1, step=0))
        runs = [proved_checker(tmp_path / "points", tmp_path / "cert", "--shard", f"{i}/3") for i in (1, 2, 3)]
        assert sorted(run.stdout.split()[0] for run in runs) == ["invalid:", "shard", "shard"]
        assert any(f"site {bad}:" in run.stdout for run in runs)


def test_a_million_records_need_no_stack(proved_checker, tmp_path):
    n = 10**6
    (tmp_path / "points").write_text("5\n" * n)
    start = write.certificate([[5]], [write.with_hints(0, [], bytes(n))], eps=1, step=0, n=n)
    (tmp_path / "cert").write_bytes(start + write.leb128([2, write.copy_of(0)]) * (n - 1))
    assert proved_checker(tmp_path / "points", tmp_path / "cert").returncode == 0


def test_points_may_have_spaces_empty_lines_and_any_denominator(proved_checker, tmp_path):
    (tmp_path / "points").write_bytes(b"-0\r\n\r\n 4/2 \r\n03")
    assert proved_checker(tmp_path / "points", WORKED).returncode == 0


@pytest.mark.parametrize(
    "last", ["3.0", "1/0", "0/0", "-", "3/", "/1", "3/-1", "0x3", "1_0", "3,", "3 3", "inf", "3,3"]
)
def test_other_points_get_no_verdict(proved_checker, tmp_path, last):
    (tmp_path / "points").write_text(f"0\n2\n{last}\n")
    run = proved_checker(tmp_path / "points", WORKED)
    assert (run.returncode, run.stdout) == (2, "")
    assert re.fullmatch("exactann-check: .*(is not a rational|differ in dimension).*\n", run.stderr)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "usage"),
        ([POINTS, "missing.cert"], "missing.cert: No such file"),
        ([POINTS, ROOT / "tests" / "checker" / "version1.json"], "format 2"),
        ([POINTS, WORKED, "--shard", "0/2"], "--shard must be"),
        ([POINTS, WORKED, "--shard", "3/2"], "--shard must be"),
        ([POINTS, WORKED, "--eps", "-1"], "not at least 0"),
        ([POINTS, WORKED, "--eps", "1", "--eps", "2"], "given twice"),
        ([POINTS, WORKED, "--open"], "--open has no place"),
        ([POINTS, POINTS, "-k", "1", "--by-index", "--eps", "1"], "--eps has no place"),
        ([POINTS, POINTS, "-k", "1", "-r", "1"], "-r has no place"),
        ([POINTS, WORKED.with_name("one-point.points"), "-k", "1"], "a line for each of the 3 queries"),
        ([POINTS, WORKED.with_name("one-point.points"), POINTS, "-k", "1"], "differ in dimension"),
    ],
)
def test_a_bad_call_gets_no_verdict(proved_checker, arguments, message):
    run = proved_checker(*arguments)
    assert (run.returncode, run.stdout) == (2, "")
    assert message in run.stderr


def test_the_program_proves_the_claim_that_is_asked_for(proved_checker, tmp_path):
    (tmp_path / "enough").write_text("1 2\n0,2\n1\n")
    (tmp_path / "too few").write_text("1\n\n1\n")
    run = proved_checker(POINTS, WORKED, "--eps", "1.5", "--step", "0", "--lists", tmp_path / "enough")
    assert (run.returncode, run.stdout) == (0, "proved: the walk among 3 points, with eps = 3/2 and step = 0\n")
    for options, reason in [
        (["--eps", "0.999"], "it is for the walk among 3 points, with eps = 1 and step = 0"),
        (["--step", "1/100"], "it is for the walk"),
        (["--lists", tmp_path / "too few"], "site 1: its list is not within"),
    ]:
        run = proved_checker(POINTS, WORKED, *options)
        assert run.returncode == 1 and run.stdout.startswith(f"another claim: {reason}")


def test_the_program_takes_a_containment_only_if_told_to(proved_checker):
    vector = WORKED.with_name("containment-with-no-rivals.cert")
    run = proved_checker(vector.with_suffix(".points"), vector)
    assert run.returncode == 1 and run.stdout.startswith("another claim: it is for the list of point 0 alone")
    assert "against 0 rivals" in proved_checker(vector.with_suffix(".points"), vector, "--containment").stdout


def test_the_program_judges_answers_as_numpy_saves_them(proved_checker, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("points").write_text("0,0\n1,1\n-1,1\n")
    Path("queries").write_text("0,1/2\n1,1\n")
    np.savetxt("found", [[0, 2, 1, 3], [1, 0, 2, -1]], fmt="%d")
    np.savetxt("apart", [[0.5, 1.118033988749895, 1.118033988749895, np.inf], [0, 1.4142135623730951, 2, np.inf]])
    Path("balls").write_text("\n1\n")
    for words, status, start in [
        ("queries found -k 4 --distances apart", 0, "proved: the answers to 2 queries among 3 points: the 4 nearest"),
        ("queries found -k 4 --by-index", 1, "wrong: query 0"),
        ("queries found -k 4 --by-index --shard 2/2", 0, "shard 2 of 2 holds: the answers to 1 queries"),
        ("queries found -k 2", 1, "wrong: query 0"),
        ("queries balls -r 0.5 --open", 0, "proved"),
        ("queries balls -r 0.5", 1, "wrong: query 0"),
        ("queries balls -r 0.24 --squared", 0, "proved"),
    ]:
        run = proved_checker("points", *words.split())
        assert run.returncode == status and run.stdout.startswith(start), (words, run.stdout + run.stderr)
