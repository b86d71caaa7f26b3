import shutil

import pytest

from exactann.cli.main import main
from tests.checker.cases import FOLDER


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    for short, name in (("walk", "worked-example"), ("one", "hint-tight")):
        shutil.copy(FOLDER / "valid" / f"{name}.points", f"{short}.csv")
        shutil.copy(FOLDER / "valid" / f"{name}.cert", f"{short}.cert")
    for name, text in (
        ("same", "1\n0 2\n1\n"),
        ("more", "1 2\n0 2\n0 1\n"),
        ("less", "1\n0\n1\n"),
        ("bad", "1\n9\n1\n"),
    ):
        (tmp_path / f"{name}.txt").write_text(text)
    return lambda command: (main(["verify", *command.split()]), *capsys.readouterr())


@pytest.mark.parametrize(
    ("arguments", "status", "text"),
    [
        ("walk.csv walk.cert", 0, "proved: for every query and every start"),
        ("walk.csv walk.cert --eps 1 --step 0 --lists same.txt", 0, "eps: 1\nstep: 0\nsites: 3\nlist entries: 4"),
        ("walk.csv walk.cert --eps 1e6 --lists more.txt --workers 1", 0, "proved"),
        ("walk.csv walk.cert --eps 0.99", 1, "another claim: walk.cert: its eps is 1, which is more than 99/100"),
        ("walk.csv walk.cert --step 1/100", 1, "its step is 0, which is less than 1/100"),
        ("walk.csv walk.cert --lists less.txt", 1, "its list for site 1 has point 2, which the given list lacks"),
        ("walk.csv walk.cert --shard 2/2", 0, "shard 2 of 2 holds: 2 sites from 1 on"),
        ("one.csv walk.cert", 1, "invalid: walk.cert: it is for other points"),
        ("one.csv one.cert", 0, "proved, for point 0 alone"),
        ("one.csv one.cert --eps 1", 1, "it proves one site's list, not a walk"),
        ("one.csv one.cert --eps 1 --containment", 0, "proved, for point 0 alone"),
        ("walk.csv one.cert", 1, "another claim: one.cert: it is for other points: a containment certificate needs"),
    ],
)
def test_it_passes_only_the_claim_that_was_asked_for(run, arguments, status, text):
    found, out, _ = run(arguments)
    assert found == status and text in out
    assert ("invalid" in out) == ("invalid" in text)


@pytest.mark.parametrize(
    ("option", "message"),
    [("--eps=-1", "--eps must not be negative"), ("--shard 3/2", "from 1/8 to 8/8"), ("--lists bad.txt", "bad.txt")],
)
def test_a_bad_option_is_no_verdict(run, option, message):
    status, out, error = run(f"walk.csv walk.cert {option}")
    assert (status, out) == (2, "") and message in error
