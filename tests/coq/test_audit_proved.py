"""`audit` and `audit_radius` with `proved=True`, and their command."""

import json
import math
import sys
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
from scipy.spatial import KDTree

import exactann as ea
from exactann.cli.main import main
from exactann.testing import generate

LINE = [[1], [2], [-2], [5]]


def assert_same_verdict(audit, *arguments, **options):
    """The ordinary audit shares no code with the proved checker."""
    expected, report = audit(*arguments, **options), audit(*arguments, **options, proved=True)
    assert (report.ok, report.proved, report.kinds) == (expected.ok, expected.ok, expected.kinds), (arguments, options)
    assert not expected.proved and expected.checker is None
    return report.ok


def test_the_report_says_what_checked_it(checker):
    right, wrong = (ea.audit(LINE, [[9], [0]], [[3, 1], [0, i]], proved=True) for i in (2, 3))
    assert (right.ok, right.proved, right.checker) == (True, True, checker)
    assert (wrong.ok, wrong.proved, wrong.kinds) == (False, False, {"wrong neighbour": 1})
    assert str(right).endswith(f"Proved right by {checker}.")
    assert str(wrong).endswith(f"Not proved: {checker} refuses the answer to query 1.")
    assert [report.to_dict()["proved"] for report in (right, wrong)] == [True, False]


def test_neighbours_get_the_ordinary_verdict(checker):
    rng, verdicts = np.random.default_rng(0), Counter()
    for _ in range(150):
        n, k = rng.choice([1, 3, 30]), rng.choice([1, 2, 5])
        points, queries = rng.integers(0, 5, (n, 2)) / 10, rng.integers(0, 9, (3, 2)) / 20
        queries = None if rng.random() < 0.3 else queries
        indices = ea.knn(points, queries, k)[1].astype(np.int64)
        indices[indices == n] = rng.choice([n, -1, 2**32 - 1])
        if rng.random() < 0.7:
            indices[rng.integers(len(indices)), rng.integers(k)] = rng.integers(-2, n + 2)
        verdicts[assert_same_verdict(ea.audit, points, queries, indices, eps=rng.choice(["0", "0", "1/2", "3"]))] += 1
    assert min(verdicts[True], verdicts[False]) > 30, verdicts


@pytest.mark.parametrize(
    ("radius", "results", "options", "expected"),
    [
        (2, [[2, 0, 1]], {}, True),
        (2, [[0, 1]], {}, False),
        (2, [[0]], {"closed": False}, True),
        (2, [[0, 1, 2]], {"closed": False}, False),
        (4, [[0, 1, 2]], {"squared": True}, True),
        ("3.99", [[0, 1, 2]], {"squared": True}, False),
        ([math.inf], [[0, 1, 2, 3]], {}, True),
        (math.inf, [[0, 1, 2]], {}, False),
        (1, np.array([[-1, 0, 4]]), {}, True),
        (1, [[0, 4]], {}, False),
        (1, [[0, 0]], {}, False),
        (1, [0], {"starts": [0, 1]}, True),
        (0, [[]], {}, True),
    ],
)
def test_balls_get_the_ordinary_verdict(checker, radius, results, options, expected):
    assert assert_same_verdict(ea.audit_radius, LINE, [[0]], radius, results, **options) == expected


def test_each_point_asks_with_its_own_radius(checker):
    assert assert_same_verdict(ea.audit_radius, LINE, None, [1, 3, 0, math.inf], [[1], [0, 3], [], [0, 1, 2]])
    assert not assert_same_verdict(ea.audit_radius, LINE, None, 1, [[0, 1], [0], [], []])


def test_empty_inputs(checker):
    assert assert_same_verdict(ea.audit, LINE, np.zeros((0, 1)), np.zeros((0, 2), int))
    assert assert_same_verdict(ea.audit, np.zeros((0, 1)), [[1]], [[-1]], distances=[[math.inf]])
    assert assert_same_verdict(ea.audit_radius, LINE, np.zeros((0, 1)), 1, [])


@pytest.mark.parametrize("family", ["uniform", "duplicates", "overflow", "underflow"])
def test_distances_get_the_ordinary_verdict(checker, family):
    points, queries = generate(family, 12, 3, m=3)
    distances, indices = ea.knn(points, queries, 2)
    assert assert_same_verdict(ea.audit, points, queries, indices, distances=distances)
    verdicts = set()
    with np.errstate(all="ignore"):
        for dtype in (np.float64, np.float32):
            for last_bits in (-40, -5, -3, -1, 1, 2, 4, 40):
                for squared in (False, True):
                    given = (distances ** (1 + squared)).astype(dtype)
                    given += last_bits * np.spacing(np.minimum(given, np.finfo(dtype).max / 2))
                    verdicts.add(
                        assert_same_verdict(ea.audit, points, queries, indices, distances=given, squared=squared)
                    )
    assert True in verdicts or family == "underflow"
    for odd in (math.nan, -1, -math.inf):
        assert not assert_same_verdict(ea.audit, points, queries, indices, distances=np.full((3, 2), odd))


def test_scipys_answers_are_proved_with_their_distances(checker):
    points, queries = generate("uniform", 300, 5, m=50)
    distances, indices = KDTree(points).query(queries, 4)
    assert ea.audit(points, queries, indices, distances=distances, proved=True).proved


def test_the_verdict_does_not_rest_on_our_search(checker, monkeypatch):
    """The search misses the point 0, as does the first answer."""
    monkeypatch.setattr(sys.modules[ea.audit.__module__], "knn", lambda *_, **__: (np.array([[2.0]]), np.array([[1]])))
    assert ea.audit(LINE, [[0]], [[1]]).ok
    report = ea.audit(LINE, [[0]], [[1]], proved=True)
    assert not report and not report.proved
    assert str(report).startswith("FAILED: the proved checker refuses") and "a bug in exactann" in report.to_html()
    assert ea.audit(LINE, [[0]], [[0]], proved=True).proved


@pytest.mark.parametrize("options", [{"metric": "manhattan"}, {"p": 3}, {"boxsize": 20}, {"tolerance": "float64"}])
def test_what_it_cannot_prove_is_refused(options):
    with pytest.raises(ValueError, match="a proved audit"):
        ea.audit(LINE, [[0]], [[0]], proved=True, **options)
    with pytest.raises(ValueError, match="a proved audit"):
        ea.audit_radius(LINE, [[0]], 1, [[0]], proved=True, **options)


def test_the_command(checker, tmp_path, monkeypatch, capfd):
    monkeypatch.chdir(tmp_path)
    Path("sites.csv").write_text("x,y\n0.1,0\n,1\n0.2,0\n0.5,0\n")
    for search, options in (("knn -k 2", ""), ("radius -r 0.3", "-r 0.3")):
        assert main(f"{search} sites.csv --skip-missing -o found.csv".split()) == 0
        capfd.readouterr()
        assert main(f"audit sites.csv found.csv --skip-missing --proved --json {options}".split()) == 0
        assert json.loads(capfd.readouterr().out)["checker"] == checker
    words = ["audit", "sites.csv", "found.csv", "--skip-missing", "--proved", "-r", "0.3"]
    assert main([*words, "--open"]) == 1
    assert "refuses the answer to query 2" in capfd.readouterr().out
    assert main([*words, "--tolerance", "float32"]) == 2
