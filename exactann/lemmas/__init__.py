"""A small language for polynomial inequalities, and a checker that proves them. It needs the `proofs` extra.

A lemma is written in `language`, over `expressions` and `vectors`, and `verdict.prove` judges it. `finder` proposes a
proof, with `guesses`, `roots` and `simplex`, and `checker` verifies it. `solver` asks z3 for a second opinion. Where no
proof is found, `counterexamples` looks for values that break the lemma.
"""

from exactann.lemmas.expressions import Expression, LemmaError, Relation, exact
from exactann.lemmas.language import Lemma, Statement, equal, lemma, otherwise, within
from exactann.lemmas.vectors import Vector, norm2
from exactann.lemmas.verdict import LemmaVerdict, prove

Verdict = LemmaVerdict
"""Its name within this package. `exactann.Verdict` is the verdict on a neighbour graph."""

__all__ = [
    "Expression",
    "Lemma",
    "LemmaError",
    "LemmaVerdict",
    "Relation",
    "Statement",
    "Vector",
    "Verdict",
    "equal",
    "exact",
    "lemma",
    "norm2",
    "otherwise",
    "prove",
    "within",
]
