"""A small language for polynomial inequalities, and a checker that proves them. It needs the `proofs` extra."""

from exactann.lemmas.language import Lemma, Statement, Vector, equal, exact, lemma, norm2, within
from exactann.lemmas.verdict import Verdict, prove

__all__ = ["Lemma", "Statement", "Vector", "Verdict", "equal", "exact", "lemma", "norm2", "prove", "within"]
