"""Coq accepts the theorem of a proved lemma, and refuses a false one even if our own checker has let it through."""

import shutil
import subprocess
from pathlib import Path

import pytest

from exactann.lemmas import Statement, checker, exact, norm2, otherwise
from exactann.lemmas.checker import IdentityProof, Term
from exactann.lemmas.language import Line, Role
from exactann.lemmas.verdict import derivation
from proofs import replay
from tests.lemmas import test_papers

SOURCES = Path(replay.__file__).parent / "coq" / "Lemmas"

SCRIPT_FAILS = 'has type "true = true"'

needs_coq = pytest.mark.skipif(not shutil.which("coqc"), reason="Coq is not installed")


@pytest.fixture(scope="module")
def coq(tmp_path_factory):
    """Compiles a text against the library, and returns Coq's complaint."""
    folder = tmp_path_factory.mktemp("coq")

    def complaint(name, text):
        (folder / f"{name}.v").write_text(text, encoding="utf-8")
        command = ["coqc", "-q", "-noglob", "-Q", ".", "Exactann.Lemmas", f"{name}.v"]
        run = subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=300)
        return " ".join(run.stderr.split()) if run.returncode else ""

    for name in ("Polynomials", "Identities", "Expressions", "Replay", "Vectors"):
        assert not complaint(name, (SOURCES / f"{name}.v").read_text(encoding="utf-8"))
    return lambda text: complaint("Trial", replay.HEADER + text)


def written(write):
    write(statement := Statement())
    return statement


def theorem(write):
    statement = written(write)
    return replay.theorem(write.__name__, statement, derivation(statement))


def divisors_of_every_sign(p):
    x, y = p.real(x=1, y=-2)
    p.given(x != 0, y < "-1/3")
    p.show([x / x == 1, 1 / (3 * y + 1) < 0, (x / (y / 7)) ** -2 > 0, x**0 != 0])


def awkward_names_and_numbers(p):
    a, b, c, d = (p.variable(name, 1) for name in ("R", "|R|", "abs_R", "1 fun*)"))
    p.given(a >= exact(2.0**-1074) / 3, b == a * exact("-1e40") + 10**40 + 1, c**3 > 0)
    p.show(c > 0, otherwise(c**3 <= 0, -c * c**2))
    p.show([b < 10**40 + 1, -(d**2) - (-a) > -d * d, (d / 3 - a / 5) ** 2 >= 0])


def two_spaces(p):
    v, w = p.vectors(v=(1, 0), w=(1, 1))
    z, t = p.vectors(z=[1]), p.positive(t=2)
    p.cauchy_schwarz(w - v / t, v)
    p.cauchy_schwarz(w / 3 - v / t, v / 3)
    p.show([(v * w) ** 2 <= norm2(v) * norm2(w) + norm2(z), 2 * (v * w) <= t * norm2(v) + norm2(w) / t])


def numbers_alone(p):
    p.show(exact("1/3") < exact("0.34"))


def half(p):
    x = p.positive(x=1)
    p.show(x / (2 * x) < 1)
    p.given(x >= 1)
    p.have(x**2 >= x)
    p.show(x**2 >= 1)


def test_the_theorem_keeps_the_order_of_the_lemma_and_states_its_divisors():
    stated = theorem(half).partition("Theorem half :")[2].partition("Proof.")[0]
    assert " ".join(stated.split()) == (
        r"forall (x' : R), x' > 0 -> 2 * x' <> 0 /\ x' / (2 * x') < 1 /\ (x' >= 1 -> x' ^ 2 >= 1 /\ True)."
    )


@needs_coq
def test_every_part_of_the_language_is_replayed(coq):
    lemmas = [divisors_of_every_sign, awkward_names_and_numbers, two_spaces, numbers_alone, half]
    assert not coq("".join(map(theorem, lemmas)))


@needs_coq
def test_inequalities_with_roots_lengths_and_angles_are_replayed(coq):
    statements = [written(write) for write in test_papers.TRUE.values()]
    assert not coq("".join(replay.theorem(f"paper{i}", one, derivation(one)) for i, one in enumerate(statements)))


@needs_coq
def test_a_script_proves_only_its_own_statement(coq):
    assert "while it is expected" in coq(theorem(half).replace("x' ^ 2 >= 1", "x' ^ 2 > 1"))


def false_by_no_positive_term(facts, goal, hints):
    one = goal.polynomial.ring.one
    return IdentityProof(goal, (), (Term(one, one, (goal.denied(),)), Term(one, one, (facts[0],))))


def false_by_a_wrong_sum(facts, goal, hints):
    one = goal.polynomial.ring.one
    return IdentityProof(goal, (), (Term(one, one, ()),))


@needs_coq
@pytest.mark.parametrize(
    ("finder", "conclusion"),
    [
        (false_by_no_positive_term, lambda x: x > 0),
        (false_by_a_wrong_sum, lambda x: x > 0),
        (false_by_a_wrong_sum, lambda x: x / x > 0),
    ],
)
def test_coq_does_not_trust_our_checker(coq, finder, conclusion, monkeypatch):
    monkeypatch.setattr(checker, "verify", lambda *_: None)
    statement = written(lambda p: p.show(conclusion(p.nonnegative(x=1))))
    assert SCRIPT_FAILS in coq(replay.theorem("wrong", statement, checker.check(statement, finder)))


@needs_coq
@pytest.mark.parametrize("conclusion", [lambda x: 0 / x + x >= 0, lambda x: x - 1 >= 0])
def test_coq_does_not_trust_our_polynomial_for_a_relation(coq, conclusion):
    """Each is passed off with the polynomial and the proof of x ≥ 0."""
    statement = written(lambda p: p.show(p.nonnegative(x=1) >= 0))
    given, shown = derivation(statement)
    line = Line(Role.SHOW, conclusion(statement.variables["x"]))
    assert SCRIPT_FAILS in coq(replay.theorem("wrong", statement, [given, shown._replace(line=line)]))


@needs_coq
def test_coq_does_not_trust_a_recalled_fact(coq):
    statement = Statement()
    v, w = statement.vectors(v=[1], w=[1])
    statement.lines += (Line(Role.KNOWN, v * w >= 0, vectors=(v,)),)
    statement.show(v * w >= 0)
    assert "not a valid ring equation" in coq(replay.theorem("wrong", statement, derivation(statement)))
