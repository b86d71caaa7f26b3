import copy
import json
import random
from fractions import Fraction
from pathlib import Path

import pytest

from exactann.checker import InvalidCertificate, verify, verify_containment
from exactann.checker.points import digest, exact_points
from tests.clarkson.reference import z3_contains

FIXTURE = Path(__file__).with_name("version1.json")
POINTS = [["0"], ["1/2"], ["1"], ["2"], ["-1/2"], ["0"], ["11/20"], ["-3/5"]]
"""Site 0 has a fan, and a fan of its own for point 2. Site 1 has multipliers, and site 5 is a copy of site 0."""


def checked(document, folder, points=POINTS):
    (folder / "proof.json").write_text(document if isinstance(document, str) else json.dumps(document))
    return verify(points, folder / "proof.json")


@pytest.fixture
def document():
    return json.loads(FIXTURE.read_text())


def test_format_version_1_opens():
    claim = verify(POINTS, FIXTURE)
    assert (claim.eps, claim.step, claim.lists[0]) == (1, Fraction(1, 2), [1, 3, 4, 7])
    assert type(claim.eps) is Fraction
    for site, members in zip(POINTS, claim.lists, strict=True):
        assert z3_contains(site, [POINTS[t] for t in members], POINTS, claim.eps, claim.step)


def fan(c):
    return c["proofs"][0]["fan"]


def over(c):
    return c["proofs"][0]["singles"][0]


def multipliers(c):
    return c["proofs"][1]["singles"][0]["multipliers"]


def with_multiplier(text):
    return lambda c: multipliers(c)[0].__setitem__(1, text)


DEFECTS = {
    "a site left out": (lambda c: c["proofs"].pop(), "proofs must have 8 entries, not 7"),
    "a site and its list left out": (lambda c: (c["proofs"].pop(), c["lists"].pop()), "lists must have 8"),
    "a dropped list entry": (
        lambda c: [c["lists"][s].remove(4) for s in (0, 5)],
        "site 0: the proof uses point 4, which is not on",
    ),
    "a dropped entry of a full list": (lambda c: c["lists"][2].remove(3), "site 2: there is no fan, and point 3"),
    "a list entry out of range": (lambda c: c["lists"][0].append(8), "from 0 to 7"),
    "a negative list entry": (lambda c: c["lists"][0].append(-1), "from 0 to 7"),
    "true for an index": (lambda c: c["lists"][0].append(True), "whole numbers"),
    "a smaller eps": (lambda c: c.update(eps="3/4"), "site 1: the multipliers do not cover point 7"),
    "eps 0 under a cap": (lambda c: c.update(eps="0"), "the cap is too low"),
    "a negative eps": (lambda c: c.update(eps="-3"), "must not be negative"),
    "a step of -1": (lambda c: c.update(step="-1"), "must not be negative"),
    "a larger step": (lambda c: c.update(step="1"), "site 0: the fan for point 2 is not over Ψ"),
    "a float for eps": (lambda c: c.update(eps=1.0), "eps must be a rational in a string"),
    "an exponent": (lambda c: c.update(eps="1e999999999"), "eps must be a rational in a string"),
    "an endless eps": (lambda c: c.update(eps="1" * 10**6), "past the limit"),
    "other points": (lambda c: c.update(points="0" * 64), "other points"),
    "a hole in the fan": (lambda c: fan(c)["bases"].pop(), "the fan has a hole"),
    "one basis twice": (lambda c: fan(c).update(bases=[b := fan(c)["bases"][0], b[::-1]]), "the fan has a hole"),
    "an empty fan": (lambda c: fan(c).update(bases=[]), "the fan is empty"),
    "no fan": (lambda c: c["proofs"][0].update(fan=None), "there is no fan, and point"),
    "a singular basis": (lambda c: fan(c)["bases"].append([0, 0]), "do not meet in one point"),
    "a short basis": (lambda c: fan(c)["bases"].append([0]), "a basis must have 2 entries"),
    "a row that does not exist": (lambda c: fan(c)["bases"].append([0, 99]), "a basis must hold whole numbers"),
    "a low cap": (lambda c: fan(c).update(cap="28"), "the cap is too low"),
    "a negative cap": (lambda c: fan(c).update(cap="-1000"), "the cap is too low"),
    "a tangent of another dimension": (lambda c: fan(c)["tangents"].append(["1", "1"]), "a tangent must have 1"),
    "an endless tangent": (lambda c: fan(c)["tangents"].append(["1" * 10**4]), "past the limit"),
    "an exception without its proof": (lambda c: c["proofs"][0].update(singles=[]), "outside H.b. for point 2"),
    "a proof for the wrong point": (lambda c: over(c).update(site=4), "site 0: "),
    "an empty fan for one point": (lambda c: over(c)["fan"].update(bases=[]), "the fan is empty"),
    "a negative multiplier": (with_multiplier("-1/2"), "site 1: a multiplier for point . is negative"),
    "a multiplier too large": (with_multiplier("1000"), "do not cover"),
    "no multipliers": (lambda c: multipliers(c).clear(), "do not cover"),
    "endless multipliers": (lambda c: multipliers(c).extend(multipliers(c) * 9), "more than d . 2"),
    "a multiplier off the list": (lambda c: multipliers(c).append([7, "0"]), "point 7, which is not on the list"),
    "a zero denominator": (with_multiplier("1/0"), "zero denominator"),
    "a proof borrowed from another place": (lambda c: c["proofs"].__setitem__(3, 2), "site 3: it borrows"),
    "a proof borrowed from itself": (lambda c: c["proofs"].__setitem__(0, 0), "site 0: it borrows"),
    "two copies that borrow from each other": (lambda c: c["proofs"].__setitem__(0, 5), "site 0: it borrows"),
    "a copy with a shorter list": (lambda c: c["lists"][5].pop(), "site 5: it borrows"),
    "a later version": (lambda c: c.update(version=2), "format version 2 is unknown"),
    "another format": (lambda c: c.update(format="other"), "not a certificate"),
    "a claim about one site": (lambda c: c.update(claim="containment"), "lists must have 1 entries"),
    "an unknown claim": (lambda c: c.update(claim="other"), "the claim 'other' is unknown"),
    "true for the version": (lambda c: c.update(version=True), "format version True is unknown"),
    "an eps just under 0": (lambda c: c.update(eps="-1/2"), "must not be negative"),
    "a proof borrowed from the end": (
        lambda c: c["proofs"].__setitem__(7, -1),
        "site 7: it borrows",
    ),
    "a row for H in a site's own fan": (lambda c: fan(c)["bases"].append([0, 8]), "from 0 to 7"),
    "a row past H": (lambda c: over(c)["fan"]["bases"].append([0, 4]), "from 0 to 3"),
    "a number for a single": (lambda c: c["proofs"][0].update(singles=[3]), "a single must have just the keys"),
    "an object for an array": (lambda c: c["proofs"][2].update(singles={}), "singles must be an array"),
    "one multiplier too many": (lambda c: multipliers(c).extend([[0, "0"]] * 2), "more than d . 2"),
    "a missing key": (lambda c: c.pop("step"), "must have just the keys"),
}


@pytest.mark.parametrize(("spoil", "reason"), DEFECTS.values(), ids=DEFECTS)
def test_an_invalid_certificate_is_rejected_with_its_reason(document, spoil, reason, tmp_path):
    spoil(document)
    with pytest.raises(InvalidCertificate, match=reason):
        checked(document, tmp_path)


def test_a_containment_and_its_longest_step(document, tmp_path):
    proof = {"fan": None, "singles": [{"site": 2, "multipliers": [[1, "1"]]}]}
    document |= {"claim": "containment", "lists": [[1]], "proofs": [proof], "step": "0" * 700}
    (tmp_path / "p").write_text(json.dumps(document | {"points": digest(exact_points([[0], [2], [3]]))}))
    assert verify_containment([0], [[2]], [[3]], tmp_path / "p").step == 0


def test_one_point(document, tmp_path):
    document |= {"points": digest(exact_points([[7]])), "lists": [[]], "proofs": [{"fan": None, "singles": []}]}
    assert checked(document, tmp_path, [[7]]).lists == [[]]


TEXTS = {
    "an array": " " * 30 + "[]",
    "truncation": FIXTURE.read_text()[:-20],
    "an empty file": "",
    "endless nesting": "[" * 10**5,
    "an endless integer": "1" * 10**6,
    "eps stated twice": FIXTURE.read_text().replace('"eps":', '"eps":"1/100","eps":'),
}


@pytest.mark.parametrize("text", TEXTS.values(), ids=TEXTS)
def test_a_broken_file_is_rejected(text, tmp_path):
    with pytest.raises(InvalidCertificate, match="cut short or is not a certificate"):
        checked(text, tmp_path)


def test_the_proofs_are_bound_to_the_points_and_not_just_the_digest(document, tmp_path):
    moved = [*POINTS[:2], ["-40"], *POINTS[3:]]
    with pytest.raises(InvalidCertificate, match="other points"):
        checked(document, tmp_path, moved)
    with pytest.raises(InvalidCertificate, match="site 0: "):
        checked(document | {"points": digest(exact_points(moved))}, tmp_path, moved)


def test_a_full_list_proves_nothing_if_the_step_is_past_eps(document, tmp_path):
    document |= {"lists": [list(range(8))] * 8, "proofs": [{"fan": None, "singles": []}] * 8, "step": "1"}
    assert checked(document, tmp_path).step == 1
    with pytest.raises(InvalidCertificate, match="one multiplier does not cover"):
        checked(document | {"step": "101/100"}, tmp_path)


def test_whatever_survives_a_random_edit_is_true(document, tmp_path):
    """Any other exception is a crash."""
    r, survivors = random.Random(0), {}
    values = [None, True, 0, 1, 2, 3, 7, -1, 2**70, 0.5, "0", "1/3", "9/10", "3/5", "-2", "5", "", [], [[]], {}, [0, 1]]
    for _ in range(800):
        edited = copy.deepcopy(document)
        node, key = edited, r.choice(["eps", "step", "lists", "proofs", "proofs", "proofs"])
        while isinstance(child := node[key], list | dict) and child and r.random() < 0.9:
            node, key = child, r.choice(list(child) if isinstance(child, dict) else [0, r.randrange(len(child))])
        node.pop(key) if r.random() < 0.2 else node.__setitem__(key, r.choice(values))
        try:
            claim = checked(edited, tmp_path)
        except InvalidCertificate:
            continue
        survivors |= {(s, tuple(members), claim.eps, claim.step): 0 for s, members in enumerate(claim.lists)}
    assert len(survivors) > len(POINTS)
    for s, members, eps, step in survivors:
        assert z3_contains(POINTS[s], [POINTS[t] for t in members], POINTS, eps, step)
