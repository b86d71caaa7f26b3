"""A small language for polynomial inequalities, and a checker that proves them. It needs the `proofs` extra."""

from exactann.lemmas.expressions import Expression, LemmaError, Relation, exact
from exactann.lemmas.language import Lemma, Statement, equal, lemma, otherwise, within
from exactann.lemmas.vectors import Vector, norm2
from exactann.lemmas.verdict import Verdict, prove

__all__ = [
    "Expression",
    "Lemma",
    "LemmaError",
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
