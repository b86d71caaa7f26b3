import ast
import copy
import json
import random
import subprocess
import sys
from decimal import Decimal
from fractions import Fraction
from itertools import combinations
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import sympy

import exactann.checker
from exactann.checker import InvalidCertificate, verify
from exactann.checker.geometry import box_tree, fan_vertices, point_below
from exactann.checker.reading import digest, exact_points
from exactann.points.intake import as_points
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
    "a dropped list entry": (lambda c: c["lists"][0].remove(4), "site 0: the proof uses point 4, which is not on"),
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
    "another format": (lambda c: c.update(format="other"), "not an exactann certificate"),
    "a claim about one site": (lambda c: c.update(claim="containment"), "its claim is 'containment'"),
    "a missing key": (lambda c: c.pop("step"), "must have just the keys"),
}


@pytest.mark.parametrize(("spoil", "reason"), DEFECTS.values(), ids=DEFECTS)
def test_an_invalid_certificate_is_rejected_with_its_reason(document, spoil, reason, tmp_path):
    spoil(document)
    with pytest.raises(InvalidCertificate, match=reason):
        checked(document, tmp_path)


TEXTS = {
    "truncation": FIXTURE.read_text()[:-20],
    "an empty file": "",
    "endless nesting": "[" * 10**5,
    "an endless integer": "1" * 10**6,
    "eps stated twice": FIXTURE.read_text().replace('"eps":', '"eps":"1/100","eps":'),
}


@pytest.mark.parametrize("text", TEXTS.values(), ids=TEXTS)
def test_a_broken_file_is_rejected(text, tmp_path):
    with pytest.raises(InvalidCertificate, match="cut short or is not JSON"):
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
    with pytest.raises(InvalidCertificate, match="no proof of its own"):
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


def test_a_fan_that_is_accepted_holds_the_whole_body():
    """Every subset of the bases of random rows is tried, those whose vertices are outside the body too."""
    r, accepted = random.Random(1), 0
    for _ in range(12):
        rows = [[r.randint(-4, 4), r.randint(-3, 3), r.randint(1, 9)] for _ in range(2)]
        rows += [[0, 1, 0], [-2, -1, 9], [3, -1, 9]]
        body = [(q, y) for q in range(-4, 6) for y in range(10) if all(a * q + b * y + c >= 0 for a, b, c in rows)]
        for bases in (x for size in (2, 3, 4, 5) for x in combinations(combinations(range(5), 2), size)):
            try:
                vertices = fan_vertices(rows, bases)
            except InvalidCertificate:
                continue
            accepted += 1
            for u, v in [(r.randint(-9, 9), r.randint(-9, 9)) for _ in range(20)]:
                top = max(u * q + v * y for q, y in body)
                assert any(u * q + v * y >= top * w for q, y, w in vertices)
    assert accepted > 12


@pytest.mark.parametrize("scale", [1, Fraction(1, 3)])
def test_the_tree_finds_what_a_scan_finds(scale):
    r = random.Random(2)
    points = exact_points({(r.randint(-9, 9) * scale, r.randint(-9, 9) * scale) for _ in range(40)})
    tree = box_tree(points)
    for _ in range(200):
        w, c = r.randint(0, 5), [r.randint(-50, 50), r.randint(-50, 50)]
        least = min(w * (x * x + y * y) - 2 * (c[0] * x + c[1] * y) for x, y in points)
        assert point_below(tree, w, c, least, (), scale == 1) is None
        assert point_below(tree, w, c, least + Fraction(1, 100), (), scale == 1) in points


def test_points_mean_what_they_mean_to_the_builders():
    mixed = [[0.1, 2**70 + 1], ["0.1", " -1/3"], [Decimal("1E+3"), sympy.Rational(2, 7)], [np.float32(0.1), "+.5e-2"]]
    frame = pd.DataFrame({"a": [2**60 + 1, 3], "b": np.float32([0.1, 2])})
    for points in (mixed, as_points(mixed), frame, np.float32([[0.1]]), np.longdouble([[1]]) / 3, np.int8([[-3]])):
        assert exact_points(points) == list(map(tuple, as_points(points).rationals()))


@pytest.mark.parametrize(
    "points", [[[0], [np.nan]], [[0], [np.inf]], [[0], ["1/0"]], [[0], "12"], [[0], [1, 2]], [0, 1]]
)
def test_bad_points_are_the_callers_fault(points):
    with pytest.raises(ValueError, match="points") as raised:
        verify(points, FIXTURE)
    assert not isinstance(raised.value, InvalidCertificate)


def test_it_stands_on_gmpy2_and_the_standard_library():
    sources = [path.read_text() for path in Path(exactann.checker.__file__).parent.glob("*.py")]
    assert sum(source.count("\n") for source in sources) < 450
    for node in (node for source in sources for node in ast.walk(ast.parse(source))):
        if isinstance(node, ast.Import | ast.ImportFrom):
            name = node.module if isinstance(node, ast.ImportFrom) else node.names[0].name
            assert name.startswith("exactann.checker") or name.split(".")[0] in {"gmpy2", *sys.stdlib_module_names}
    script = f"import sys, exactann.checker as c; c.verify({POINTS}, sys.argv[1]); print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", script, FIXTURE], capture_output=True, text=True, check=True)
    assert not {"numpy", "numba", "scipy", "exactann.clarkson"} & set(loaded.stdout.split())
