"""`verify(..., proved=True)` and its command, with the program and without."""

import gc
import sys
from pathlib import Path

import numpy as np
import pytest

from exactann.checker import ClaimMismatch, InvalidCertificate, claims, proved, rules, verify, verify_containment
from exactann.cli.main import main
from tests.checker.cases import FOLDER, INVALID, path_graph
from tests.checker.handwritten import certificate, copy_of, with_hints
from tests.checker.test_format1 import POINTS as OLD_POINTS
from tests.checker.test_verify import LISTS, POINTS, STORED


def test_the_claim_says_what_checked_it(checker):
    claim = verify(POINTS, STORED, eps=1, step=0, lists=LISTS, proved=True)
    assert (claim.proved, claim.checker, claim.lists, str(claim.eps)) == (True, checker, LISTS, "1/2")
    assert not verify(POINTS, STORED).proved
    assert verify_containment([0], [[2]], [[4]], FOLDER / "valid" / "hint-tight.cert", proved=True).checker == checker


@pytest.mark.parametrize("start", [b"", b" \r\n\t" * 9])
def test_format_1_goes_to_the_python(checker, tmp_path, start):
    (tmp_path / "old").write_bytes(start + STORED.with_name("version1.json").read_bytes())
    assert verify(OLD_POINTS, tmp_path / "old", proved=True).checker == proved.PYTHON


def test_a_refusal_has_its_reason(checker):
    for name, (points, _, reason) in INVALID.items():
        with pytest.raises(InvalidCertificate, match=reason):
            verify(points, FOLDER / "invalid" / f"{name}.cert", allow_containment=True, proved=True)
    with pytest.raises(ClaimMismatch, match="site 8 has point 7"):
        verify(POINTS, STORED, lists=[*LISTS[:8], [-1, 0, 5]], proved=True)
    with pytest.raises(ValueError, match="no scheduler"):
        verify(POINTS, STORED, scheduler=object(), proved=True)
    with pytest.raises(ValueError, match="must be a plain file"):
        verify(POINTS, FOLDER, proved=True)


def test_the_verdict_does_not_rest_on_the_hand_written_rules(checker, monkeypatch):
    monkeypatch.setattr(rules, "check", lambda *_: None)
    points, path = [[3], [0], [-3]], FOLDER / "invalid" / "false-by-shared-vertex.cert"
    assert verify(points, path)
    with pytest.raises(InvalidCertificate, match="the proved checker does not accept it"):
        verify(points, path, proved=True)


def test_processes_share_a_shard_and_miss_no_site(checker, monkeypatch, tmp_path):
    monkeypatch.setattr(claims, "SHARD_BYTES", 1)
    for wrong in (1, 5, 6, 7, 11):
        points, data = path_graph(14, wrong=[wrong])
        (tmp_path / "proof").write_bytes(data)
        here, other = ((1, 2), (2, 2)) if wrong < 7 else ((2, 2), (1, 2))
        assert verify(points, tmp_path / "proof", shard=other, workers=2, proved=True).checker == checker
        with pytest.raises(InvalidCertificate, match=f"site {wrong}:"):
            verify(points, tmp_path / "proof", shard=here, workers=2, proved=True)


def test_deep_inputs_do_not_overflow_the_stack(checker, tmp_path):
    limit, n = sys.getrecursionlimit(), 50_000
    long_list = [with_hints(0, [1] * n, [0, 1]), with_hints(1, [0], [1, 0])]
    many_records = [with_hints(0, [], bytes(n)), *[copy_of(0)] * (n - 1)]
    for points, bodies in (([[0], [1]], long_list), ([[5]] * n, many_records), ([[1] * n], [with_hints(0, [], [0])])):
        (tmp_path / "proof").write_bytes(certificate(points, bodies, eps=0, step=0))
        assert verify(points, tmp_path / "proof", workers=1, proved=True).checker == checker
    assert sys.getrecursionlimit() == limit and gc.isenabled()


@pytest.mark.parametrize("script", ["exit 0", "exit 1", "echo proved:; exit 2"])
def test_a_program_that_gives_no_verdict_is_passed_over(script, tmp_path, monkeypatch):
    (tmp_path / proved.PROGRAM).write_text(f"#!/bin/sh\n{script}\n")
    (tmp_path / proved.PROGRAM).chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    assert verify(POINTS, STORED, proved=True).checker == proved.PYTHON


def test_the_command(checker, tmp_path, capfd):
    Path(tmp_path, "sites.csv").write_text("0\n2\n3\n")
    words = ["verify", str(tmp_path / "sites.csv"), str(FOLDER / "valid" / "worked-example.cert"), "--proved"]
    assert main(words) == 0
    assert capfd.readouterr().out.endswith(f"checked by {checker}\n")
    assert main([*words, "--eps", "1/2"]) == 1
    for last, status in ((1, 0), (0, 1)):
        np.save(tmp_path / "graph.npy", [[1, 2], [0, 2], [0, last]])
        assert main([*words, "--lists", str(tmp_path / "graph.npy")]) == status


def test_padding_is_dropped_from_the_lists_and_point_0_is_not(checker):
    assert verify(POINTS, STORED, lists=[[*row, -1] for row in LISTS], proved=True).proved
    with pytest.raises(ClaimMismatch):
        verify(POINTS, STORED, lists=[[t for t in row if t] for row in LISTS], proved=True)


def test_only_a_proved_check_needs_a_plain_file(tmp_path):
    with pytest.raises(FileNotFoundError):
        verify(POINTS, tmp_path / "absent", proved=True)
    with pytest.raises(IsADirectoryError):
        verify(POINTS, FOLDER)
    assert not verify_containment([0], [[2]], [[4]], FOLDER / "valid" / "hint-tight.cert").proved
