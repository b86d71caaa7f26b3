"""A small language for polynomial inequalities, and a checker that proves them. It needs the `proofs` extra."""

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
