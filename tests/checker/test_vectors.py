import re
from fractions import Fraction
from pathlib import Path

import pytest
from gmpy2 import mpq

from exactann.checker import InvalidCertificate, fans, rules, verify
from exactann.checker.records import Copy
from tests.checker.cases import FOLDER, INVALID, VALID
from tests.checker.handwritten import points_text
from tests.checker.parsed import parsed
from tests.clarkson.reference import z3_contains


def checked(kind, name):
    points = [line.split(",") for line in (FOLDER / kind / f"{name}.points").read_text().splitlines()]
    return verify(points, FOLDER / kind / f"{name}.cert", allow_containment=True)


@pytest.mark.parametrize("name", VALID)
def test_a_valid_vector_is_accepted(name):
    claim = checked("valid", name)
    assert len(claim.lists) == len(claim.sites) == (1 if claim.first_rival else len(VALID[name].points))


@pytest.mark.parametrize("name", INVALID)
def test_an_invalid_vector_is_rejected_for_its_defect(name):
    with pytest.raises(InvalidCertificate, match=INVALID[name].reason):
        checked("invalid", name)


@pytest.mark.parametrize("scale", [mpq(1, 10**300), mpq(7, 3)])
def test_no_verdict_depends_on_the_scale(scale, monkeypatch):
    monkeypatch.setattr(rules, "_LONGEST_DENOMINATOR", 0)
    monkeypatch.setattr(rules, "_FINENESS", scale)
    for name in VALID.keys() - {"no-points", "no-points-in-no-dimensions"}:
        checked("valid", name)
    for name, vector in INVALID.items():
        with pytest.raises(InvalidCertificate, match=vector.reason):
            checked("invalid", name)


def test_a_rounded_ball_holds_the_true_one(monkeypatch):
    monkeypatch.setattr(rules, "_FINENESS", 1)
    with pytest.raises(InvalidCertificate, match="outside H"):
        checked("invalid", "fan-rival-at-the-edge-of-one-ball-false")


def test_the_rows_are_those_of_the_manual(monkeypatch):
    seen, vertices = [], fans.vertices
    monkeypatch.setattr(rules, "_FINENESS", 1)
    monkeypatch.setattr(fans, "vertices", lambda rows, bases: seen.append(rows) or vertices(rows, bases))
    for name in ("worked-example", "negative-exponents", "fan-with-a-direction"):
        checked("valid", name)
    assert seen[0] == seen[1] == [(-4, 0, 4), (0, 1, 0), (8, 1, 16), (0, -1, 64)]
    assert seen[2][-1] == (0, 0, 1)


def test_the_folder_holds_just_these_vectors():
    expected = {}
    for kind, vectors in (("valid", VALID), ("invalid", INVALID)):
        for name, (points, data, _) in vectors.items():
            expected[FOLDER / kind / f"{name}.points"] = points_text(points).encode()
            expected[FOLDER / kind / f"{name}.cert"] = data
    assert {path: path.read_bytes() for path in FOLDER.glob("*/*")} == expected


def is_true(kind, name, points):
    """What z3 says of the claim that a vector makes."""
    header, records = parsed(FOLDER / kind / f"{name}.cert")
    lists = []
    for record in records:
        lists.append(lists[record.original] if isinstance(record, Copy) else record.members)
    if header.first:
        lists = [range(1, header.first)]
    factors = Fraction(str(header.eps)), Fraction(str(header.step))
    rivals = points[header.first :]
    return all(z3_contains(points[s], [points[t] for t in row], rivals, *factors) for s, row in enumerate(lists))


def test_z3_agrees_on_which_claims_are_true():
    for name, (points, _, _) in VALID.items():
        assert (points and len(points[0]) > 3) or is_true("valid", name, points), name
    for name, (points, _, _) in INVALID.items():
        assert "false" not in name or len(points[0]) > 3 or not is_true("invalid", name, points), name


def test_the_manual_shows_the_worked_vector():
    manual = (Path(__file__).parents[2] / "docs" / "certificates.md").read_text()
    block = manual.split("the file is these bytes:\n\n```text\n")[1].split("```")[0]
    shown = "".join(re.match(r"(?: *[0-9A-F]{2}\b)+", line)[0] for line in block.splitlines())
    assert bytes.fromhex(shown) == VALID["worked-example"].data[88:]
