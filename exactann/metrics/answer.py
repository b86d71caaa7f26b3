"""The answer to a search for the k nearest."""

import math
from typing import NamedTuple

import numpy as np

MAX_ANSWER = 2**31


class Answer(NamedTuple):
    """Each query's neighbours, nearest first, in two arrays of shape (m, k). It unpacks as `distances, indices`.

    Attributes
    ----------
    distances : ndarray of float64
        The true values rounded up. A missing neighbour is at infinity.
    indices : ndarray of intp
        The rows of the points. A missing neighbour has the index n.
    """

    distances: np.ndarray
    indices: np.ndarray


def blank_answer(m: int, k: int, n: int, missing: float = math.inf, short: bool = False) -> Answer:
    """Room for k of n sites for m queries. If a row may come up `short`, or k > n, it is filled with (missing, n)."""
    if m * k > MAX_ANSWER:
        raise ValueError(f"{m:,} queries with k = {k:,} are past the limit of {MAX_ANSWER:,} neighbours in one answer")
    if short or k > n:
        return Answer(np.full((m, k), missing), np.full((m, k), n, np.intp))
    return Answer(np.empty((m, k)), np.empty((m, k), np.intp))


def leave_out_selves(answer: Answer) -> Answer:
    """From the k + 1 nearest of each site, the k nearest others."""
    m, k = answer.indices.shape
    result = Answer(answer.distances[:, 1:].copy(), answer.indices[:, 1:].copy())
    rows = np.flatnonzero(answer.indices[:, 0] != np.arange(m))  # a copy, or something better still, came first
    others = answer.indices[rows] != rows[:, None]
    others[others.all(axis=1), -1] = False
    for kept, found in zip(result, answer, strict=True):
        kept[rows] = found[rows][others].reshape(len(rows), k - 1)
    return result
