"""`exactann check` and `exactann cases`."""

import re
import shlex
import subprocess
import sys
from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest

import exactann as ea
from exactann.cli.main import main
from exactann.testing import check_knn
from tests.brute import ranked

MANUAL = (Path(__file__).parents[2] / "docs" / "testing.md").read_text()
FEW = ["--examples", "2", "--max-points", "12", "--families", "lattice,survey"]

# Exact brute force on text files. Its last argument is an expression for the line to print.
BRUTE = """
import sys
from fractions import Fraction
points, queries = ([[Fraction(float(x)) for x in line.split()] for line in open(path)] for path in sys.argv[1:3])
limit = Fraction(float(sys.argv[3]))
for query in queries:
    ranked = sorted((sum((a - b) ** 2 for a, b in zip(point, query)), i) for i, point in enumerate(points))
    best = ranked[: int(limit)]
    print(*eval(sys.argv[4]))
"""
INDICES = "[i for _, i in best]"


@pytest.fixture(autouse=True)
def in_scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def brute(line, argument="{k}"):
    return ["--", sys.executable, "-IS", "-c", BRUTE, "{points}", "{queries}", argument, line]


def replay(folder):
    return main(shlex.split(Path(folder, "command.txt").read_text())[1:])


def test_the_walk_through_goes_from_failing_to_passing(cc, capfd):
    [source] = re.findall(r"^```c\n(.*?)^```", MANUAL, re.MULTILINE | re.DOTALL)
    [change] = re.findall(r"^```diff\n-(.*)\n\+(.*)\n```", MANUAL, re.MULTILINE)
    [shown] = re.findall(r"^```text\n(.*?)^```", MANUAL, re.MULTILINE | re.DOTALL)
    build, check = map(shlex.split, re.findall(r"^```sh\n(.*?)^```", MANUAL, re.MULTILINE | re.DOTALL)[0].splitlines())

    Path("nearest.c").write_text(source)
    subprocess.run([cc, *build[1:]], check=True)
    assert main(check[1:]) == 1
    printed = capfd.readouterr().out
    assert [line for line in shown.splitlines() if line != "..." and line not in printed] == []
    assert replay("failure") == 1

    Path("nearest.c").write_text(source.replace(*change))
    subprocess.run([cc, *build[1:]], check=True)
    assert replay("failure") == 0
    assert main(check[1:]) == 0


@pytest.mark.parametrize(
    ("options", "program"),
    [
        (["--ties", "index"], brute(INDICES)),
        (["--squared"], brute("[f'{i}:{float(s)!r},' for s, i in best]")),
        (["--dtype", "int32"], brute(INDICES)),
        ([], brute("[i for s, i in ranked if s <= limit**2]", "{radius}")),
        (["--open"], brute("[f'{i}:{float(s) ** 0.5!r}' for s, i in ranked if s < limit**2]", "{radius}")),
    ],
)
def test_a_right_program_passes_and_leaves_no_file(options, program, capfd):
    assert main(["check", *FEW, *options, *program]) == 0
    assert capfd.readouterr().out.startswith("PASSED")
    assert list(Path().iterdir()) == []


@pytest.mark.parametrize(
    ("options", "program", "finding"),
    [
        (["--ties", "index"], brute("[-i for _, i in sorted((s, -i) for s, i in ranked)[: len(best)]]"), "of a tie"),
        ([], brute("[f'{i}:{float(s) + 1}' for s, i in best]"), "wrong distance"),
        ([], brute("[f'{i}:7' for s, i in ranked if s <= limit**2]", "{radius}"), "wrong distance"),
        (["--open"], brute("[i for s, i in ranked if s <= limit**2]", "{radius}"), "wrong neighbour"),
        ([], brute("['nan']"), "'nan' is not an index"),
        ([], brute("[10**19]"), "is not an index"),
        ([], brute("['0\\n0']"), "one line for each query"),
        ([], brute("sys.exit('no memory')"), "exit status 1\nIt printed:\nno memory"),
        (["--format", "npy"], ["--", "sh", "-c", "kill -SEGV $$", "{points}", "{queries}"], "signal 11"),
        (["--format", "fvecs", "--timeout", "0.1"], ["--", "sleep", "60"], "HUNG"),
    ],
)
def test_a_finding_is_saved_with_the_command_that_repeats_it(options, program, finding, capfd, monkeypatch):
    monkeypatch.setattr("exactann.testing.shrinking._MOST_TRIES", 8)
    assert main(["check", *FEW, *options, *program]) == 1
    [folder] = Path().glob("exactann-failure-*")
    assert finding in capfd.readouterr().out == (folder / "report.txt").read_text()
    assert replay(folder) == 1
    assert finding in capfd.readouterr().out


def test_arguments_reach_the_program_as_they_are():
    words = ["$HOME; *", "{other}", "--", "-o", "n={n} d={d} k={k}"]
    code = "import sys; open('seen', 'w').write(repr(sys.argv[1:]))"
    assert main(["check", "--dimensions", "2", "-o", "out", "--", sys.executable, "-IS", "-c", code, *words]) == 1
    assert Path("seen").read_text() == repr([*words[:-1], "n=1 d=2 k=1"])


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("check", "name a program"),
        ("check -- ./absent", "no such executable"),
        ("check -- ./notes.txt", "Exec format error"),
        ("check -- true {k} {radius}", "not both"),
        ("check --open -- true {k}", "only a radius search"),
        ("check --eps 1 --ties index -- true {k}", "approximate"),
        ("check --timeout 0 -- true", "timeout must be"),
        ("check --families grid -- true", "the families for"),
        ("check --format fvecs --dtype float64 -- true", "hold float32"),
        ("check -o . -- true", "holds other files"),
        ("check --replay . -- true", "case.txt"),
        ("cases -o .", "holds other files"),
        ("cases -o out --dtype real", "--dtype must be"),
    ],
)
def test_bad_input_is_not_blamed_on_the_program(line, message, capfd):
    Path("notes.txt").write_text("mine")
    Path("notes.txt").chmod(0o755)
    assert main(line.split()) == 2
    assert message in capfd.readouterr().err
    assert list(Path().iterdir()) == [Path("notes.txt")]


def rows(path, kind=int):
    return [[kind(word) for word in line.split()] for line in path.read_text().splitlines()]


def test_written_cases_hold_the_answers_of_brute_force():
    assert main(["cases", "-o", "suite", "--examples", "2", "--max-points", "60", "--dimensions", "1,2,5"]) == 0
    folders = [Path("suite", name) for name in Path("suite/cases.txt").read_text().split()]
    assert len(folders) == 40
    passed_k = on_boundary = 0
    for folder in folders:
        facts = dict(rows(folder / "case.txt", str))
        k, limit = int(facts["k"]), Fraction(float(facts["radius"])) ** 2
        points, queries = (np.array(rows(folder / name, float)) for name in ("points.txt", "queries.txt"))
        assert (*points.shape, len(queries)) == tuple(int(facts[name]) for name in "ndm")
        truth = ranked(points, queries)
        assert rows(folder / "nearest.txt") == [[i for _, i in row[:k]] for row in truth]
        assert rows(folder / "within.txt") == [sorted(i for s, i in row if s <= limit) for row in truth]
        assert rows(folder / "boundary.txt") == [[i for s, i in row if s == limit] for row in truth]
        on_boundary += any(rows(folder / "boundary.txt"))
        lines = (folder / "ties.txt").read_text().splitlines()
        for row, line, distances in zip(truth, lines, rows(folder / "distances.txt", float), strict=True):
            sets = [[i for s, i in row if s == square] for square in sorted({s for s, _ in row[:k]})]
            assert line == " | ".join(" ".join(map(str, members)) for members in sets)
            passed_k += sum(map(len, sets)) > k
            for (square, _), distance in zip(row[:k], distances, strict=True):
                assert distance == np.inf or Fraction(distance) ** 2 >= square
                assert distance == 0 or Fraction(np.nextafter(distance, 0)) ** 2 < square
    assert passed_k > 20
    assert on_boundary > 2
    assert main(["check", "--replay", str(folders[0]), "--ties", "index", *brute(INDICES)]) == 0


def test_the_formats_hold_the_same_points():
    for form in ("text", "text", "npy", "fvecs"):  # a suite may be written over
        assert main(["cases", "-o", form, "--format", form, "--dtype", "float32", *FEW]) == 0
    for name in Path("text/cases.txt").read_text().split():
        points = rows(Path("text", name, "points.txt"), float)
        assert np.load(Path("npy", name, "points.npy")).tolist() == points
        assert np.array(ea.read_points(Path("fvecs", name, "points.fvecs"))).tolist() == points


def test_a_program_that_is_told_no_k_is_asked_for_one_neighbour():
    assert main(["check", *FEW, *brute(INDICES, "1")]) == 0
    assert main(["check", *FEW, "-o", "failure", *brute("[ranked[-1][1]]", "1")]) == 1
    assert "k 1" in Path("failure", "case.txt").read_text().splitlines()
    assert replay("failure") == 1


def test_max_k_spares_a_program_what_it_cannot_do():
    at_most_two = brute(f"{INDICES}[:2]")
    assert main(["check", *FEW, "--max-k", "2", *at_most_two]) == 0
    assert main(["check", *FEW, "--max-k", "3", *at_most_two]) == 1


@pytest.mark.parametrize("argument", ["1", "{radius}"])
def test_max_k_needs_a_program_that_takes_k(capfd, argument):
    assert main(["check", "--max-k", "2", *brute(INDICES, argument)]) == 2
    assert "{k}" in capfd.readouterr().err


def test_check_knn_asks_for_at_most_max_k():
    asked = set()

    def search(points, queries, k):
        asked.add(k)
        return [[index for _, index in row[:k]] for row in ranked(points, queries)]

    check_knn(search, max_k=2, families=["lattice", "large_k"], examples=6, max_points=12, dimensions=2)
    assert asked == {1, 2}
    with pytest.raises(ValueError, match="max_k"):
        check_knn(search, max_k=0)
