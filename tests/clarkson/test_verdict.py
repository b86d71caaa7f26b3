import random
from collections import Counter
from fractions import Fraction
from types import SimpleNamespace

import numpy as np
import pytest

from exactann.checker import InvalidCertificate, verify_containment
from exactann.checker.records import Fan
from exactann.clarkson.containment import single_rival
from exactann.clarkson.verdict import check_containment
from tests.checker.parsed import records_of
from tests.clarkson.reference import fails_at, z3_contains


def small_case(seed):
    """Points of a small grid, so that copies, lines and spheres are common. Most lists are nearly enough."""
    r = random.Random(seed)
    d, eps = r.choice([1, 1, 2, 2, 2, 3]), Fraction(r.choice(["0", "1/100", "1/10", "1/2", "1", "3"]))
    step = r.choice([eps / 2, eps / 2, eps / 2, 0, eps, eps + Fraction(1, 4)])
    span = {1: 30, 2: 3, 3: 1}[d]
    site, *others = ([r.randint(-span, span) for _ in range(d)] for _ in range(r.randint(2, 10 if d < 3 else 6)))
    kept = [b for b in others if r.random() < 0.75]
    if r.random() < 0.3:
        kept, others = (
            others,
            [[s + r.choice([2, 3, Fraction(9, 8)]) * (x - s) for x, s in zip(b, site, strict=True)] for b in others],
        )
    elif r.random() < 0.4:
        kept, others = others, [[r.randint(-span, span) * r.choice([1, 2]) for _ in range(d)] for _ in range(3)]
    return site, kept, others[: r.choice([1, 10, 10])], eps, step


def judged(case, path):
    """The verdict's kind, once its certificate or its witness has been tested apart from the prover."""
    site, kept, others, eps, step = case
    verdict = check_containment(*case)
    if not verdict.proved:
        assert verdict.certificate is None
        assert fails_at(verdict.witness, site, kept, others[verdict.better], eps, step), case
        return "witness"
    assert verdict.witness is None
    verdict.certificate.save(path)
    claim = verify_containment(site, kept, others, path)
    assert (claim.eps, claim.step) == (eps, step)
    (proof,) = records_of(path)
    kinds = {"over" if isinstance(single.proof, Fan) else "multipliers" for single in proof.singles}
    return max(kinds, default="fan" if isinstance(proof.cover, Fan) else "listed")


def test_agrees_with_z3_on_degenerate_cases(tmp_path):
    kinds = Counter()
    for case in map(small_case, range(500)):
        kind = judged(case, tmp_path / "proof.json")
        if len(case[0]) < 3:  # z3 can take hours in 3-D, where the checker and the witness must do
            assert (kind != "witness") == z3_contains(*case), case
        kinds[kind] += 1
    assert min(kinds[kind] for kind in ("witness", "fan", "multipliers", "listed")) >= 20 and kinds["over"], kinds


EXAMPLES = {
    "a bare LP would reject it": (([0, 0], [[24, 7], [24, -7]], [[25, 0]], 1, Fraction(1, 2)), "multipliers"),
    "the convex test would reject it": (([0], [[1], [40]], [[10]], Fraction(1, 10), Fraction(1, 20)), "over"),
    "so would it here": (([0], [[1], [4]], [[1], [2], [4]], 1, Fraction(1, 2)), "over"),
    "a fan with an exception": (([0], [[1], [4], [-1]], [[2], [-1], ["1.01"], ["3.9"]], 1, Fraction(1, 2)), "over"),
    "valid only for a walk that moves on ties": (([0], [[1], [5]], [[3]], 1, Fraction(1, 2)), "witness"),
    "a square needs no diagonal": (([0, 0], [[1, 0], [0, 1]], [[1, 1], [2, 2], [1, 2]], 0, 0), "fan"),
    "but a hair inside it does": (([0, 0], [[1, 0], [0, 1]], [[1, 1 - Fraction(1, 10**40)]], 0, 0), "witness"),
    "a step past eps": (([0, 0], [[1, 0]], [[1, 0]], 1, 1 + Fraction(1, 10**30)), "witness"),
    "a step equal to eps": (([0, 0], [[1, 0]], [[1, 0]], 1, 1), "listed"),
    "nothing kept": (([0, 0], [], [[1, 0]], 3, 0), "witness"),
    "nothing else": (([0, 0], [], [], 1, 0), "listed"),
    "only copies": (([2, 2], [[2, 2]], [[2, 2]], 0, 1), "listed"),
}


@pytest.mark.parametrize(("case", "kind"), EXAMPLES.values(), ids=EXAMPLES)
def test_examples(case, kind, tmp_path):
    assert judged(case, tmp_path / "proof.json") == kind
    assert z3_contains(*case) == (kind != "witness")


def test_a_ball_that_touches_is_covered_and_one_that_crosses_is_not(tmp_path):
    """t = 1 is an improvement for 3/5 < q < 3, and b beats the site twice over for 2b/3 < q < 2b."""
    hair = Fraction(1, 10**50)
    for b, covered in (("3/2", True), (Fraction(3, 2) + hair, False), ("9/10", True), (Fraction(9, 10) - hair, False)):
        for more in ([], [["1.1"], ["1.2"], ["1.3"]]):
            assert (judged(([0], [[1]], [[b], *more], 1, Fraction(1, 2)), tmp_path / "p") != "witness") == covered


def test_many_dimensions(tmp_path):
    axes = np.eye(30, dtype=int)
    kept = (10 * axes).tolist()
    assert judged(([0] * 30, kept, [(10 * axes[0] + 10 * axes[1]).tolist()], 0, 0), tmp_path / "p") == "multipliers"
    assert judged(([0] * 30, kept, [(10 * axes[0] - 10 * axes[1]).tolist()], 1, 0), tmp_path / "p") == "witness"


def _raises(*_, **__):
    raise RuntimeError("the solver gave up")


def saboteur(kind):
    """A stand-in for linprog."""
    linprog, noise = single_rival.linprog, np.random.default_rng(0)

    def false_linprog(*args, **options):
        found, count = linprog(*args, **options), len(options["b_ub"])
        duals = {"returns NaN": np.full(count, np.nan), "lies": noise.normal(size=count)}.get(kind, np.zeros(count))
        return SimpleNamespace(fun=0.0, x=found.x, ineqlin=SimpleNamespace(marginals=duals))

    return _raises if kind == "raises" else false_linprog


@pytest.fixture(scope="module")
def honest_verdicts():
    cases = [*map(small_case, range(1000, 1030)), *(case for case, _ in EXAMPLES.values())]
    return [(case, check_containment(*case).proved) for case in cases]


@pytest.mark.parametrize("kind", ["raises", "lies", "returns NaN", "says all is well"])
def test_no_proposer_changes_a_verdict(kind, honest_verdicts, monkeypatch, tmp_path):
    monkeypatch.setattr(single_rival, "linprog", saboteur(kind))
    for case, proved in honest_verdicts:
        assert (judged(case, tmp_path / "proof.json") != "witness") == proved


def test_honest_proposals_are_accepted(monkeypatch):
    """With the exact solvers taken away, HiGHS and the compiled polytope still prove these, a grid among them."""
    monkeypatch.setattr("exactann.clarkson.containment.prover.RationalClipper", _raises)
    monkeypatch.setattr("exactann.clarkson.containment.single_rival.onto_cone", _raises)
    grid = np.indices((5, 5, 5)).reshape(3, -1).T - 2
    assert check_containment([0, 0], [[24, 7], [24, -7]], [[25, 0]], 1).proved
    assert check_containment([0, 0, 0], grid[np.abs(grid).sum(axis=1) == 1], grid, "1/2", 0).proved


def test_a_certificate_is_for_its_own_split_of_the_points(tmp_path):
    check_containment([0], [[1], [40]], [[10]], "1/10").certificate.save(tmp_path / "p")
    with pytest.raises(InvalidCertificate, match="not the kept points"):
        verify_containment([0], [[1]], [[40], [10]], tmp_path / "p")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (([[0, 0]], [], [], 1), "site must be one point"),
        (([0, 0], [[1]], [], 1), "kept must have 2 coordinates"),
        (([0, 0], [1, 1], [], 1), r"kept must have shape \(n, 2\)"),
        (([0], [], [[1], [np.nan]], 1), "others, row 1"),
        (([0], [], [], -1), "eps must not be negative"),
        (([0], [], [], 1, np.inf), "step: inf is not finite"),
        (([0], [], [], "1e-900"), "limited to 700 characters"),
    ],
)
def test_bad_input(arguments, message):
    with pytest.raises(ValueError, match=message):
        check_containment(*arguments)
