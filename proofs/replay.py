"""Writes each lemma as a Coq theorem, with a script that proofs/coq/Lemmas/Replay.v checks.

Only `_Theorem.statement` and the spelling of expressions need be trusted: they say what is proved. A wrong script
makes Coq fail. Usage: python -m proofs.replay FOLDER
"""

import math
import re
import sys
import unicodedata
from collections.abc import Iterable, Sequence
from fractions import Fraction
from itertools import combinations
from pathlib import Path
from typing import Any

from exactann.lemmas import Expression, Lemma, Relation, Statement, Vector
from exactann.lemmas.checker import Checked, Divisor, Fact, IdentityProof, Polynomial, Term, facts_of
from exactann.lemmas.expressions import fold, formatted
from exactann.lemmas.language import Line, Role
from exactann.lemmas.verdict import derivation
from proofs.runner import contents, topics, words

HEADER = """(* Written by proofs/replay.py. *)
From Coq Require Import Reals List.
From Exactann.Lemmas Require Import Polynomials Identities Expressions Replay Vectors.
Import ListNotations.
Open Scope R_scope.
"""

_SIGNS = {"<": "Less", "<=": "AtMost", "==": "Equal", "!=": "Unequal", ">=": "AtLeast", ">": "Greater"}
_COQ_SIGNS = {"==": "=", "!=": "<>"}
_OPERATIONS = {"+": "Add", "-": "Sub", "*": "Mul", "/": "Div", "negative": "Neg"}
_SHORT = 10**9  # a fraction with smaller parts is written as it is


def _twos(n: int) -> int:
    """How often 2 divides an integer; 0 for 0."""
    return max((n & -n).bit_length() - 1, 0)


def _odd(n: int) -> int:
    return n >> _twos(n)


def _integer(n: int) -> str:
    text = str(n) if abs(n) < _SHORT else hex(n)
    return f"({text})" if n < 0 else text


def _dyadic(value: Any) -> str:
    """m and e, for a value m·2ᵉ."""
    top, bottom = int(value.numerator), int(value.denominator)
    return f"{_integer(_odd(top))} {_integer(_twos(top) - _twos(bottom))}"


def _list(items: Iterable[Any], separator: str = "; ") -> str:
    return f"[{separator.join(map(str, items))}]"


def _number(value: Fraction) -> tuple[str, str]:
    """As a real number, and as the expression that evaluates to just that text."""
    if max(abs(value.numerator), value.denominator) < _SHORT:
        divisor = value.denominator
        real, tree = str(value.numerator), f"(Int {_integer(value.numerator)})"
    else:
        divisor = _odd(value.denominator)
        mantissa, exponent = _dyadic(value * divisor).split()
        real, tree = f"{mantissa} * 2 ^^ {exponent}", f"(Scaled {mantissa} {exponent})"
    if divisor == 1:
        return real, tree
    return f"{real} / {_integer(divisor)}", f"(Div {tree} (Int {_integer(divisor)}))"


class _Script:
    """The identities of a derivation. Coq's coefficients are dyadic, so each fact there is `_scale` times ours."""

    def __init__(self, statement: Statement) -> None:
        self.positions = {name: position for position, name in enumerate(statement.point, 1)}
        self.known: list[Fact] = []

    def entry(self, entry: Divisor | Checked) -> str:
        return self._divisor(entry) if isinstance(entry, Divisor) else self._line(entry)

    def _divisor(self, divisor: Divisor) -> str:
        factors = [proof.goal.polynomial for proof in divisor.proofs]
        multiplier = divisor.multiplier * math.prod(map(_scale, factors))
        return (
            f"Nonzero {self._tree(divisor.expression)} {_scaled(multiplier)} {_integer(_scale(multiplier))} "
            f"{_list(map(_scaled, factors))} {self._proofs(divisor.proofs)}"
        )

    def _line(self, checked: Checked) -> str:
        relation, role = checked.line.relation, checked.line.role
        gap, bases = checked.gap.numerator, list(checked.gap.denominator.elements())
        ages = _ages(self.known, [Fact(base, True) for base in bases])
        head = (
            f"{role.name.title()} (Relation {self._tree(relation.left)} {_SIGNS[relation.sign]} "
            f"{self._tree(relation.right)} {_scaled(gap)} {_integer(_scale(gap))} {ages} "
            f"{_integer(math.prod(map(_scale, bases)))})"
        )
        if role in (Role.GIVEN, Role.KNOWN):
            self.known += facts_of(relation.sign, gap)
            return head
        return f"{head} {self._proofs(checked.proofs)}"

    def _proofs(self, proofs: Sequence[IdentityProof]) -> str:
        texts = []
        for proof in proofs:
            texts.append(_refutation(self.known, proof))
            self.known.append(proof.goal)
        return _list(texts)

    def _tree(self, expression: Expression) -> str:
        def combine(node: Expression, *parts: str) -> str:
            if node.is_number:
                return _number(node.value)[1]
            if node.kind == "variable":
                return f"(Var {self.positions[node.value]})"
            if node.kind == "power":
                return f"(Pow {parts[0]} {node.value})"
            return f"({_OPERATIONS[node.kind]} {' '.join(parts)})"

        return fold(expression, combine)


def _scale(polynomial: Polynomial) -> int:
    """The least odd number that makes its coefficients dyadic."""
    return math.lcm(*(_odd(int(coefficient.denominator)) for coefficient in polynomial.values()))


def _monomials(polynomial: Polynomial) -> str:
    def variables(monomial: tuple[int, ...]) -> str:
        return _list(position for position, power in enumerate(monomial, 1) for _ in range(power))

    return _list(f"M {_dyadic(x)} {variables(monomial)}%positive" for monomial, x in polynomial.items())


def _scaled(polynomial: Polynomial) -> str:
    return _monomials(polynomial * _scale(polynomial))


def _ages(known: list[Fact], facts: Iterable[Fact]) -> str:
    return _list(known[::-1].index(fact) for fact in facts) + "%N"


def _refutation(facts: list[Fact], proof: IdentityProof) -> str:
    known, steps = [*facts, proof.goal.denied()], []
    for step in proof.steps:
        strict = "true" if step.goal.strict else "false"
        steps.append(f"(Step {_scaled(step.goal.polynomial)} {strict} {_refutation(known, step)} ")
        known.append(step.goal)
    terms = [_rescaled(known, term) for term in proof.terms]
    common = math.lcm(*(_scale(term.weight) for term in terms))
    texts = (_term(known, term._replace(weight=term.weight * common)) for term in terms)
    return f"{''.join(steps)}(Identity {_list(texts)}){')' * len(steps)}"


def _is_positive_number(weight: Polynomial) -> bool:
    return weight.is_ground and weight.LC > 0


def _rescaled(known: list[Fact], term: Term) -> Term:
    """The same term over Coq's facts. A free weight takes in all but one factor, which is 0."""
    weight, root, factors = term
    if not _is_positive_number(weight):
        zero = next(factor for factor in factors if Fact(-factor.polynomial, False) in known)
        others = list(factors)
        others.remove(zero)
        weight = math.prod((factor.polynomial for factor in others), start=weight * root * root)
        root, factors = root.ring.one, (zero,)
    elif root.is_ground:
        weight, root = weight * root * root, root.ring.one
    scales = _scale(root) ** 2 * math.prod(_scale(factor.polynomial) for factor in factors)
    return Term(weight.quo_ground(scales), root, factors)


def _term(known: list[Fact], term: Term) -> str:
    weight, root, factors = term
    if weight and not _is_positive_number(weight):
        up, down = (known[::-1].index(fact) for fact in (factors[0], Fact(-factors[0].polynomial, False)))
        return f"Multiple {_monomials(weight)} {up} {down}"
    if root == 1:
        return f"Product {_dyadic(weight.LC)} {_ages(known, factors)}"
    return f"Square {_dyadic(weight.LC)} {_scaled(root)} {_ages(known, factors)}"


class _Theorem:
    """One statement in Coq's real numbers. Every name gets a prime, so that none is one of Coq's own."""

    def __init__(self, statement: Statement, record: Sequence[Divisor | Checked]) -> None:
        self.source, self.record = statement, record
        self.identifiers: list[str] = []
        self.binders: list[str] = []
        self.reals: dict[str, str] = {}  # the text of each variable
        self.vectors: dict[str, str] = {}
        self.dimensions = {space: f"dimension{i or ''}" for i, space in enumerate(statement.spaces)}
        for space, dimension in self.dimensions.items():
            self.binders.append(f"({dimension} : nat)")
            self.identifiers.append(dimension)
            self.vectors |= self._bind(space.coordinates, "vector")
            for (v, w), product in space.products.items():
                self.reals.setdefault(product.value, f"dot {dimension} {self.vectors[v]} {self.vectors[w]}")
        self.reals |= self._bind([name for name in statement.point if name not in self.reals], "R")

    def _bind(self, names: Iterable[str], kind: str) -> dict[str, str]:
        bound = {}
        for name in names:
            plain = unicodedata.normalize("NFKC", re.sub(r"^\|(.*)\|$", r"abs_\1", name))
            identifier = re.sub(r"[^A-Za-z0-9α-ωΑ-Ω]|^(?=\d)", "_", plain) + "'"
            while identifier in self.identifiers:
                identifier += "'"
            self.identifiers.append(identifier)
            bound[name] = identifier
        if bound:
            self.binders.append(f"({' '.join(bound.values())} : {kind})")
        return bound

    def _real(self, expression: Expression) -> str:
        return formatted(
            expression, lambda leaf: self.reals[leaf] if isinstance(leaf, str) else _number(leaf)[0], " ^ "
        )

    def _relation(self, relation: Relation) -> str:
        sign = _COQ_SIGNS.get(relation.sign, relation.sign)
        return f"{self._real(relation.left)} {sign} {self._real(relation.right)}"

    def statement(self) -> str:
        """The hypotheses and conclusions in their order, and that each divisor is not 0."""
        rows, open_brackets = [f"forall {' '.join(self.binders)},"] if self.binders else [], 0
        for entry in self.record:
            if isinstance(entry, Divisor):
                rows.append(f"{self._real(entry.expression)} <> 0 /\\")
            elif entry.line.role is Role.SHOW:
                rows.append(f"{self._relation(entry.line.relation)} /\\")
            elif entry.line.role is Role.GIVEN:
                bracket = bool(rows) and rows[-1].endswith("/\\")
                rows.append(f"{'(' * bracket}{self._relation(entry.line.relation)} ->")
                open_brackets += bracket
        return "\n  ".join([*rows, "True" + ")" * open_brackets])

    def _vector(self, vector: Vector) -> str:
        parts = [f"(vscale ({self._real(weight)}) {self.vectors[name]})" for name, weight in vector.weights]
        return "".join(f"(vadd {part} " for part in parts[:-1]) + parts[-1] + ")" * (len(parts) - 1)

    def _recalled(self, line: Line) -> str:
        """The tactic that proves a fact about vectors, by bilinearity."""
        space = line.vectors[0].space
        dimension, vectors = self.dimensions[space], " ".join(map(self._vector, line.vectors))
        theorem = "squared_length" if len(line.vectors) == 1 else "cauchy_schwarz"
        pairs = combinations((self.vectors[name] for name in space.coordinates), 2)
        swaps = [f"rewrite ?(dot_comm {dimension} {w} {v}); " for v, w in pairs]
        return (
            f"  split. {{ change ({self._relation(line.relation)}).\n"
            f"    apply ({theorem} {dimension} {vectors}); expand_products; {''.join(swaps)}same_polynomial. }}\n"
        )

    def proof(self, script: str) -> str:
        point = _list(self.reals[name] for name in self.source.point)
        lines = [entry.line for entry in self.record if isinstance(entry, Checked)]
        return (
            f"  intros {' '.join(self.identifiers)}.\n" * bool(self.identifiers)
            + f"  refine (replay_sound {point} {script} _ _). {{ vm_cast_no_check (eq_refl true). }}\n"
            + "".join(self._recalled(line) for line in lines if line.role is Role.KNOWN)
            + "  exact I.\n"
        )


def theorem(name: str, statement: Statement, record: Sequence[Divisor | Checked]) -> str:
    """The script and the theorem for one statement and its derivation."""
    script, text = _Script(statement), _Theorem(statement, record)
    entries = _list(map(script.entry, record), ";\n  ")
    return (
        f"Local Definition script_{name} :=\n {entries}.\n\n"
        f"Theorem {name} :\n  {text.statement()}.\nProof.\n{text.proof(f'script_{name}')}Qed.\n"
    )


def theorems(name: str, item: Lemma) -> str:
    """One for each case."""
    comment = words(item).replace("(*", "( *").replace("*)", "* )").replace('"', "'")
    texts = [f"(** {comment} *)"]
    for case, statement in enumerate(item.statements(), 1):
        texts.append(theorem(f"{name}_{case}" if item.cases else name, statement, derivation(statement)))
    return "\n".join(texts)


def main(folder: Path) -> None:
    """One file for each topic. A file whose text is the same is left alone, so that Coq does not check it again."""
    folder.mkdir(parents=True, exist_ok=True)
    for topic in topics():
        lemmas = {name: item for name, item in contents(topic).items() if isinstance(item, Lemma)}
        texts = [HEADER]
        for name, item in lemmas.items():
            try:
                texts.append(theorems(name, item))
            except Exception as error:
                sys.exit(f"the lemma {name} has failed: {error}")
        path, text = folder / f"{topic.__name__.rpartition('.')[2]}.v", "\n".join(texts)
        if not path.exists() or path.read_text(encoding="utf-8") != text:
            path.write_text(text, encoding="utf-8")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
